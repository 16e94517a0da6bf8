"""The judge of lesson 11's task."""

import math
from dataclasses import replace

import pytest
from records import find_fault, make_run

from labutils.course.lessons.lesson11_shard_and_fit.checks import SavedWeights, judge_shards
from labutils.run.losses import LossCurve
from labutils.run.record import ProcessRecord, RunError, Shards
from labutils.run.trace import RandomState, StepSummary, Trace
from labutils.targets import Mode

SHARDS = Shards(between_steps=50, most_in_forward=70, kept_bytes=820)
SAVED = SavedWeights(weight_count=100, fault=None, gap=0.0)
CURVE = LossCurve("cpu", Mode.HARDWARE, 0.9, [1.0, 0.5])


def make_trace(*losses, rate=0.003):
    return Trace(
        steps=[
            StepSummary(number, RandomState(0), loss=loss, settings={"lr": rate})
            for number, loss in enumerate(losses, 1)
        ]
    )


def make_rank(rank, trace, device="npu", **fields):
    trained = {"made_optimizer": True, "steps": {device: 2}, "devices": [device], "rows": 16}
    return ProcessRecord(rank=rank, trace=trace, **trained | fields)


FIRST = make_rank(0, make_trace(1.25, 0.25), shards=SHARDS, written_files=["my_weights.pt"])
SECOND = make_rank(1, make_trace(0.75, 0.75), shards=SHARDS)
REFERENCE = make_run([make_rank(0, make_trace(1.0, 0.5), "cpu", rows=32)], target="cpu")


def judge(first=FIRST, second=SECOND, curve=CURVE, saved=SAVED):
    return find_fault(
        judge_shards, make_run([first, second], target="npu"), curve, saved, REFERENCE
    )


def test_the_mean_of_the_ranks_losses_must_be_the_references():
    assert judge() is None
    assert judge(second=replace(SECOND, trace=FIRST.trace)) == "differs"


@pytest.mark.parametrize(
    ("change", "topic"),
    [
        ({"devices": ["cpu"]}, "cpu"),
        ({"devices": []}, "differs"),
        ({"shards": replace(SHARDS, strays=1)}, "optimizer"),
        ({"shards": replace(SHARDS, between_steps=54)}, "start"),
        ({"shards": replace(SHARDS, most_in_forward=100)}, "layers"),
        ({"shards": replace(SHARDS, kept_bytes=1220)}, "copy"),
        ({"rows": 32}, "differs"),
        ({"written_files": ["my_weights.pt"]}, "writers"),
        ({"probe_error": RunError("RuntimeError", "a measurement failed")}, "verdict"),
    ],
)
def test_the_second_rank_must_keep_the_rules_too(change, topic):
    assert judge(second=replace(SECOND, **change)) == topic


def test_another_learning_rate_is_refused_although_the_losses_agree():
    assert judge(first=replace(FIRST, trace=make_trace(1.25, 0.25, rate=0.001))) == "differs"


def test_the_files_must_hold_what_was_trained():
    assert judge(curve=replace(CURVE, losses=[1.0, 0.6])) == "differs"
    assert judge(saved=SavedWeights(100, "is missing", 0.0)) == "file"
    assert judge(saved=SavedWeights(100, None, math.nan)) == "file"
