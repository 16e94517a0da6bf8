"""The judges of lesson 05's task, on data that the tests build."""

import math

import pytest
import torch

from labutils.course.checks.result import Grade, Wrong
from labutils.course.lessons.lesson05_rewrite_in_mindspore import checks
from labutils.run import losses
from labutils.run.losses import LossCurve
from labutils.targets import Mode

IMAGES = torch.randn(140, 1, 8, 8, generator=torch.Generator().manual_seed(0))
LABELS = torch.arange(140) % 10
ROWS = torch.arange(139, 11, -1)


def make_batches(rows=ROWS, images=IMAGES, labels=LABELS, size=64):
    return [(images[part], labels[part]) for part in rows.split(size)]


def make_curve(values, accuracy=0.9):
    return LossCurve("cpu", Mode.HARDWARE, accuracy, values)


@pytest.mark.parametrize(
    ("batches", "words"),
    [
        (make_batches(images=IMAGES * 1.008), "original's images"),  # as dividing by n does
        (make_batches(labels=LABELS.roll(1)), "original's images"),
        (make_batches(ROWS[:64].repeat(2)), "original's images"),
        (make_batches(size=32), "2 steps of 64"),
        ([], "got 0 images"),
    ],
)
def test_only_the_originals_data_is_accepted_in_any_order(batches, words):
    checks.require_same_data(make_batches(), IMAGES, LABELS)
    with pytest.raises(Wrong, match=words):
        checks.require_same_data(batches, IMAGES, LABELS)


@pytest.mark.parametrize("last", [1.001, math.nan])
def test_a_difference_in_the_last_step_of_the_epoch_counts(last):
    steps = losses.compare(make_curve([1.0] * 21 + [last]), make_curve([1.0] * 22))
    with pytest.raises(Wrong, match="at step 22"):
        checks.require_same_steps(steps)


def test_the_script_must_also_learn_from_its_own_weights():
    steps = losses.compare(make_curve([1.0]), make_curve([1.0]))
    assert checks.judge_rewrite("CPU", steps, make_curve([1.0], 0.8)).grade is Grade.RIGHT
    with pytest.raises(Wrong, match="initializes"):
        checks.judge_rewrite("CPU", steps, make_curve([1.0], 0.3))
