"""Runs that a test builds by hand, for the judges of the tasks."""

from labutils import targets
from labutils.course.checks.result import Grade, Wrong
from labutils.course.lab import Lab
from labutils.run.losses import LossCurve
from labutils.run.record import ProcessRecord, RunRecord
from labutils.targets import Mode

ALONE = ProcessRecord(steps={"cuda": 8}, rows=512, devices=["cuda:0"], weight_sum=5.0)


CURVE = LossCurve("cpu", Mode.HARDWARE, 0.9, [1.0, 0.5])


def open_task(folder, name, target, case=1):
    return Lab(targets.get(target), Mode.HARDWARE, folder).task(name, case)


def find_fault(judge, *runs):
    """Return the topic of the fault that a judge finds, or None if it says that all is right."""
    try:
        assert judge(*runs).grade is Grade.RIGHT
    except Wrong as wrong:
        assert wrong.result.topic
        return wrong.result.topic


def make_run(processes, output="", target="cuda"):
    return RunRecord(target, Mode.HARDWARE, 0, output=output, processes=processes)
