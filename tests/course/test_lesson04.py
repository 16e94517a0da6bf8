"""What lesson 04's task asks of a port beyond what lesson 03's does."""

from dataclasses import replace

import nbformat
import pytest
from records import make_run, open_task
from test_port_task import LINE, RANK, REFERENCE, SCALED, UNSCALED, find_topic, make_trainer

from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.checks.result import Grade
from labutils.run.record import Scaler


@pytest.fixture
def task(tmp_path):
    return open_task(tmp_path, "port_to_ascend", "npu")


@pytest.mark.parametrize(
    ("dtype", "scaling", "topic"),
    [
        ("float16", SCALED, None),
        ("bfloat16", UNSCALED, "dtype"),
        ("float32", UNSCALED, "autocast"),
        ("float16", UNSCALED, "float16"),
        ("float16", replace(SCALED, first_loss=2.3), "float16"),
        ("float16", replace(SCALED, scalers=[]), "float16"),
        ("float16", replace(SCALED, scalers=[Scaler(LINE, is_vendors=False)]), "float16"),
    ],
)
def test_a_chip_without_bfloat16_needs_huaweis_scaler(task, dtype, scaling, topic):
    trainer = make_trainer(dtype, replace(scaling, has_bfloat16=False))
    assert find_topic(task.require_precision, trainer, REFERENCE) == topic


def test_renaming_every_cuda_leaves_float16_on_a_chip_with_bfloat16(task):
    assert find_topic(task.require_precision, make_trainer("float16", SCALED), REFERENCE) == "dtype"


@pytest.mark.parametrize(("second", "topic"), [("npu:1", None), ("npu:0", "index")])
def test_each_process_has_its_own_card(task, second, topic):
    ranks = [replace(RANK, devices=[device]) for device in ("npu:0", second)]
    assert find_topic(task.require_ranks, make_run(ranks, target="npu")) == topic


def test_the_stub_of_visible_devices_is_unsolved_and_not_wrong():
    cells = nbformat.read(lessons.get("04").path, 4).cells
    stub = next(cell.source for cell in cells if cell.source.startswith("def visible_devices"))
    names = {}
    exec(stub.rpartition("\n")[0], names)
    result = registry.get_exercise("visible_devices").evaluate(names["visible_devices"])
    assert result.grade is Grade.UNSOLVED
