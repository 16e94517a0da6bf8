"""The vendors' variables.yaml, whose schemas are dataclasses and so ignore unknown keys."""

import msgspec
import pytest

from labutils import targets, variables


@pytest.mark.parametrize("name", targets.REHEARSABLE)
def test_no_key_is_misspelt_and_every_conversion_exists(name):
    card = targets.get(name)
    raw = card.load_facts("variables", dict)
    known = msgspec.to_builtins(variables.load_variable_table(card))
    assert raw.keys() <= known.keys()
    for key, row in raw["counterparts"].items():
        assert row.keys() <= known["counterparts"][key].keys()
        assert "convert" not in row or hasattr(card.load_code("variables"), row["convert"])
    for row, loaded in zip(raw["own"], known["own"], strict=True):
        assert row.keys() <= loaded.keys()


def test_with_several_counterparts_each_note_names_its_own():
    found = variables.find_counterparts(variables.VISIBLE, ["hpu", "npu"])
    note = variables.make_message_fields(variables.VISIBLE, found)["note"]
    assert "HABANA_VISIBLE_MODULES takes" in note and "ASCEND_RT_VISIBLE_DEVICES takes" in note
