"""What a lesson measured, on its way from the lesson's kernel to `results.json`."""

import os
from pathlib import Path
from typing import get_args

import msgspec

from labutils.run.losses import LossComparison
from labutils.run.reasons import Verdict

FILE_VARIABLE = "LABUTILS_RECORD"
"""Names the file to which a lesson appends its measurements. Only `labutils run` sets it."""


class TrainingCurve(msgspec.Struct):
    name: str
    accuracy: float | None
    losses: list[float | None]
    """JSON has no NaN or infinity, so such a loss is stored as None."""


class LossGap(msgspec.Struct):
    dtype: str
    gap: float | None
    allowed: float


class SkippedStep(msgspec.Struct):
    command: str
    reason: str


class ScriptVerdict(msgspec.Struct):
    script: str
    verdict: Verdict
    reasons: list[str]


Measurement = TrainingCurve | LossGap | SkippedStep | ScriptVerdict
_KINDS = {kind.__name__: kind for kind in get_args(Measurement)}


def add(measurement: Measurement) -> None:
    """Pass a measurement on, if `labutils run` is listening."""
    if path := os.environ.get(FILE_VARIABLE):
        # The hook is for NumPy's numbers.
        line = msgspec.json.encode([type(measurement).__name__, measurement], enc_hook=float)
        with open(path, "ab") as file:
            file.write(line + b"\n")


def add_gaps(comparison: LossComparison) -> None:
    for gap in comparison.gaps:
        add(LossGap(comparison.dtype, gap.largest, gap.allowed))


def read(path: Path) -> list[Measurement]:
    """Return the measurements in order. One that a lesson made twice is listed once."""
    found: list[Measurement] = []
    # What follows the last line break is left out, since a kernel may die as it writes.
    for line in path.read_bytes().split(b"\n")[:-1] if path.exists() else ():
        kind, fields = msgspec.json.decode(line)
        if (measurement := msgspec.convert(fields, _KINDS[kind])) not in found:
            found.append(measurement)
    return found
