"""# TRANSITION: use `measurements`."""

from labutils.course import measurements

FILE = measurements.FILE_VARIABLE
_KINDS: dict[str, type] = {
    "runs": measurements.TrainingCurve,
    "parity": measurements.LossGap,
    "skipped": measurements.SkippedStep,
    "verdicts": measurements.ScriptVerdict,
}


def add(kind: str, **values: object) -> None:
    measurements.add(_KINDS[kind](**values))
