"""The judges of lesson 08's tasks."""

import math
from dataclasses import replace

import pytest
from records import CURVE, find_fault, open_task

from labutils.course.lessons.lesson08_profile.checks import judge_speed_up


@pytest.mark.parametrize(
    ("change", "is_met", "topic"),
    [
        ({}, True, None),
        ({}, False, "reads"),
        ({"accuracy": 0.0}, True, "reports"),
        ({"losses": [1.0]}, True, "differs"),
        ({"losses": [1.0, math.nan]}, True, "differs"),
    ],
)
def test_a_faster_script_must_report_the_same(change, is_met, topic):
    assert (
        find_fault(
            judge_speed_up, replace(CURVE, **change), CURVE, {"loader": True, "reads": is_met}
        )
        == topic
    )


@pytest.mark.parametrize("case", [1, 2, 3, 4])
def test_a_trace_has_one_clear_cause_and_its_solution_names_it(tmp_path, case):
    task = open_task(tmp_path, "diagnose_a_trace", "cpu", case)
    (cause, most), (_, second), *_ = task.measure_costs_ms().items()
    assert most > 2.5 * second
    assert cause in task.explain_solution()[0].replace("-", " ")
