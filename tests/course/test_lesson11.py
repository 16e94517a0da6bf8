"""The judge of lesson 11's task."""

import math

import pytest
from records import CURVE, find_fault, make_run

from labutils.course.lessons.lesson11_shard_and_fit.checks import OneProcessResult, judge_shards
from labutils.run.record import ProcessRecord, Shards


@pytest.mark.parametrize(
    ("device", "shards", "last_loss", "gap", "topic"),
    [
        ("cpu", Shards(50, 70), 0.5, 0.0, None),
        ("npu", Shards(50, 70), 0.5, 0.0, "cpu"),
        ("cpu", Shards(50, 70, strays=1), 0.5, 0.0, "optimizer"),
        ("cpu", Shards(100, 100), 0.5, 0.0, "start"),
        ("cpu", Shards(50, 100), 0.5, 0.0, "layers"),
        ("cpu", Shards(50, 70), 0.6, 0.0, "differs"),
        ("cpu", Shards(50, 70), 0.5, math.nan, "file"),
    ],
)
def test_shards(device, shards, last_loss, gap, topic):
    run = make_run([ProcessRecord(devices=[device], shards=shards)], target="cpu")
    assert (
        find_fault(judge_shards, run, CURVE, OneProcessResult(100, [1.0, last_loss], None, gap))
        == topic
    )
