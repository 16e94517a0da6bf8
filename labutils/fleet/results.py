"""The records in `results.json`, which `labutils run` writes and `labutils report` reads."""

import platform
from importlib import metadata
from pathlib import Path

import msgspec

from labutils import targets
from labutils.course.measurements import LossGap, ScriptVerdict, SkippedStep, TrainingCurve
from labutils.system import files
from labutils.system.enums import StrEnum
from labutils.targets import Mode

FILE_NAME = "results.json"
_PENDING_REASON = "the run had not finished when this was written"


class LessonStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not-run"
    PENDING = "pending"
    """The file has no such status. It says `not-run`, with `_PENDING_REASON`."""


class LessonResult(msgspec.Struct, kw_only=True):
    name: str
    target: str
    mode: Mode | None = None
    seconds: float | None = None
    status: LessonStatus
    reason: str | None = None
    runs: list[TrainingCurve] = []
    parity: list[LossGap] = []
    skipped: list[SkippedStep] = []
    verdict: ScriptVerdict | None = None
    """On the reader's own script."""


class RunResults(msgspec.Struct, kw_only=True):
    target: str
    mode: Mode | None = None
    device: str | None = None
    versions: dict[str, str | None] = {}
    parameters: dict[str, object] = {}
    lessons: list[LessonResult]


def load(folder: Path) -> RunResults:
    results = files.load(folder / FILE_NAME, RunResults)
    for lesson in results.lessons:
        if (lesson.status, lesson.reason) == (LessonStatus.NOT_RUN, _PENDING_REASON):
            lesson.status = LessonStatus.PENDING
    return results


def save(folder: Path, results: RunResults) -> None:
    content = msgspec.to_builtins(results)
    for lesson in content["lessons"]:
        if lesson["status"] == LessonStatus.PENDING:
            lesson.update(status=LessonStatus.NOT_RUN, reason=_PENDING_REASON)
        if lesson["verdict"] is None:  # in the file, null would mean that it is not known
            del lesson["verdict"]
    files.write(folder / FILE_NAME, content)


def find_versions() -> dict[str, str | None]:
    """Return the installed versions of Python and of the packages that affect a result."""
    vendors = [stack.distribution for stack in targets.STACKS.values() if stack.distribution]
    found: dict[str, str | None] = {"python": platform.python_version()}
    for name in ("beyond-cuda", "torch", *vendors, "numpy"):
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = None
    return found
