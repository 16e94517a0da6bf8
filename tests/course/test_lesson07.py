"""The judge of lesson 07's task, and its launch builder."""

import math
from dataclasses import replace

import numpy as np
import pytest
from records import ALONE, find_fault, make_run, open_task

from labutils import targets
from labutils.course.checks.result import Wrong
from labutils.course.lab import Lab
from labutils.course.lessons.lesson07_launch_distributed import checks as lesson07
from labutils.course.views import launch_builder
from labutils.targets import Mode

RANK_0 = replace(ALONE, rows=256, backend="nccl")


def make_ranks(**change):
    ranks = [RANK_0, replace(RANK_0, rank=1, devices=["cuda:1"])]
    return [replace(notes, **change) for notes in ranks]


@pytest.mark.parametrize(
    ("change", "topic"),
    [({"backend": "gloo"}, "backend"), ({"backend": None}, "group"), ({"devices": ["cpu"]}, "cpu")],
)
def test_ranks_that_are_not_one_group_on_the_cards(change, topic):
    with pytest.raises(Wrong) as caught:
        lesson07.require_two_ranks(make_run(make_ranks(**change)), targets.get("cuda"))
    assert caught.value.result.topic == topic


@pytest.mark.parametrize(
    ("change", "printed", "weights", "topic"),
    [
        ({}, "", [1.0], None),
        ({"rows": 512}, "", [1.0], "share"),
        ({"steps": {"cuda": 4}}, "", [1.0], "batch"),
        ({}, "saved the weights\n" * 2, [1.0], "saves"),
        ({}, "", [math.nan], "differs"),
        ({}, "", [1.0, 1.0], "differs"),
        ({}, "", None, "saves"),
    ],
)
def test_two_ranks_beside_one_card(change, printed, weights, topic):
    run = make_run(make_ranks(**change), printed)
    ranks = lesson07.WeightsRun(run, weights and np.array(weights))
    alone = lesson07.WeightsRun(make_run([ALONE]), np.ones(1))
    assert find_fault(lesson07.judge_two_ranks, ranks, alone, "cuda", Mode.HARDWARE) == topic


def test_a_file_that_holds_no_weights(tmp_path):
    (tmp_path / "out.json").write_text('{"format": 1, "weights": {"w": "text"}}')
    assert open_task(tmp_path, "two_ranks", "cpu").read_weights("out.json") is None


def test_the_launch_builder_serves_the_readers_card_when_the_ranks_are_on_the_cpu(
    tmp_path, monkeypatch
):
    shown = []
    monkeypatch.setattr(launch_builder.widgets, "show", lambda *v: shown.append(v[1]))
    lab = Lab(targets.get("cpu"), Mode.HARDWARE, tmp_path, readers_target=targets.get("npu"))
    lab.launch_builder(line="""CUDA_VISIBLE_DEVICES=1,0 python t.py '{"lr":0.1}'""")
    assert """ASCEND_RT_VISIBLE_DEVICES=0,1 python t.py '{"lr":0.1}'""" in shown[0]
