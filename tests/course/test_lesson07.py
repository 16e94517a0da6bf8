"""The judge of lesson 07's task, and its launch builder."""

import math
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from records import ALONE, find_fault, make_run, open_task

from labutils import targets
from labutils.course.checks.result import Wrong
from labutils.course.lab import Lab
from labutils.course.lessons.lesson07_launch_distributed import checks as lesson07
from labutils.course.views import launch_builder
from labutils.run.record import Location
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


def judge(ranks, weights=(1.0,), printed=""):
    ours = lesson07.WeightsRun(make_run(ranks, printed), weights and np.array(weights))
    alone = lesson07.WeightsRun(make_run([ALONE]), np.ones(1))
    return find_fault(lesson07.judge_two_ranks, ours, alone, "cuda", Mode.HARDWARE)


@pytest.mark.parametrize(
    ("change", "weights", "topic"),
    [
        ({}, [1.0], None),
        ({"rows": 512}, [1.0], "share"),
        ({"rows": 128}, [1.0], "share"),
        ({"steps": {"cuda": 4}}, [1.0], "batch"),
        ({}, [1.1], "differs"),
        ({}, [math.nan], "differs"),
        ({}, [1.0, 1.0], "format"),
        ({}, None, "format"),
    ],
)
def test_two_ranks_beside_one_card(change, weights, topic):
    assert judge(make_ranks(**change), weights) == topic


def test_the_ranks_that_write_count_and_those_that_print_do_not():
    first, second = make_ranks(written_files=["my_ranks.json"])
    assert judge([first, second], printed="saved the weights\n") == "saves"
    logs_only = replace(first, written_files=["rank0.log"])
    assert judge([logs_only, second], printed="saved the weights\n" * 2) is None


def test_ranks_may_average_their_weights_after_each_step():
    first, second = make_ranks()
    apart = [first, replace(second, weight_sum=6.0)]
    assert (judge(apart), judge(apart, [1.1])) == (None, "gradients")


def test_a_card_index_is_refused_only_on_gaudi():
    ranks = make_ranks(card_index_lines=[Location("my_ranks.py", 27)])
    lesson07.require_own_cards(ranks, targets.get("npu"))
    with pytest.raises(Wrong, match="my_ranks.py:27"):
        lesson07.require_own_cards(ranks, targets.get("hpu"))


@pytest.mark.parametrize("line", ["cd x && {}", "{} 2>&1 | tee log", "nohup env {} > log 2>&1 &"])
def test_the_launch_builder_keeps_the_shell_around_a_launch(line):
    job = "{}=0,1 torchrun --nproc_per_node 2 t.py"
    box = launch_builder.build_widget(1, 8, line.format(job.format("CUDA_VISIBLE_DEVICES")), "hpu")
    shown = unescape(re.sub("<[^>]+>", "", box.children[1].value))
    assert line.format(job.format("HABANA_VISIBLE_MODULES")) in shown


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
