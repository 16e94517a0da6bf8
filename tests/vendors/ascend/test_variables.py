"""The rehearsal and the doctor read ASCEND_RT_VISIBLE_DEVICES with one function."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.doctor.diagnosis import diagnose
from labutils.doctor.synthetic import SyntheticMachine
from labutils.vendors.ascend.variables import count_visible


@pytest.mark.parametrize(
    ("setting", "count"),
    [("", 0), ("0,1", 2), ("0, 1", 1), ("1,0", 0), ("2,2", 0), ("7,8", 1), ("a", 0)],
)
def test_visible_ascends(setting, count):
    assert count_visible(setting, 8)[0] == count


@given(st.sets(st.integers(0, 7), min_size=1), st.text())
def test_visible_ascends_stop_at_the_first_stray_character(ids, tail):
    setting = ",".join(map(str, sorted(ids)))
    assert 0 <= count_visible(tail, 8)[0] <= 8
    assert count_visible(setting + re.sub("^[0-9,]+", "", tail), 8)[0] == len(ids)


def test_the_doctor_says_that_ids_out_of_order_hide_every_device(tmp_path):
    case = {"target": "npu", "variables": {"ASCEND_RT_VISIBLE_DEVICES": "1,0"}}
    machine = SyntheticMachine(
        tmp_path, {**case, "stage": "count", "error": "is_available() is False"}
    )
    failed = diagnose(machine, ["npu"])["npu"].failed
    assert failed.name == "visibility" and "hides every device" in failed.detail
