"""docs/rules.md is what the rules do today."""

import runpy
from pathlib import Path

import pytest

from labutils.porting.catalogue import list_rule_names


@pytest.fixture(scope="module")
def catalogue():
    return runpy.run_path(str(Path(__file__).parents[2] / "tools/rule_catalogue.py"))


def test_every_rule_has_an_example(catalogue):
    shown = [
        example.rule for section in catalogue["read_sections"]().values() for example in section
    ]
    assert sorted(shown) == sorted(list_rule_names())


def test_the_page_is_what_the_rules_do_now(catalogue):
    stored = catalogue["PAGE"].read_text(encoding="utf-8")
    assert stored == catalogue["format_page"](), "Run `python tools/rule_catalogue.py`."
