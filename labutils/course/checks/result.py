"""The result of checking an exercise or a task, and the one way to show it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ParamSpec

from labutils.course.reader import progress
from labutils.course.views import display
from labutils.run.losses import LossComparison
from labutils.system.enums import StrEnum

P = ParamSpec("P")


class Grade(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    UNSOLVED = "unsolved"


MARKS = {Grade.RIGHT: "✓ Right.", Grade.WRONG: "✗", Grade.UNSOLVED: "○"}


@dataclass(frozen=True)
class CheckResult:
    grade: Grade
    message: str = ""
    """The evidence that the answer is right, or what is wrong with it."""
    topic: str | None = None
    """The kind of fault: a key of the task's hints."""
    error: str | None = None
    """What the reader's file stopped with."""
    comparisons: Sequence[LossComparison] = ()
    """The losses that decided the grade, for the task to plot."""

    def __str__(self) -> str:
        return " ".join(filter(None, [MARKS[self.grade], self.message]))


class Wrong(Exception):
    """Ends a check at the first fault that it finds."""

    def __init__(
        self,
        message: str,
        topic: str | None = None,
        *,
        error: str | None = None,
        comparisons: Sequence[LossComparison] = (),
    ) -> None:
        super().__init__(message)
        self.result = CheckResult(Grade.WRONG, message, topic, error, comparisons)


def catch_wrong(judge: Callable[P, CheckResult]) -> Callable[P, CheckResult]:
    """Make a function return the result of a `Wrong` that is raised inside it."""

    @functools.wraps(judge)
    def call(*args: P.args, **kwargs: P.kwargs) -> CheckResult:
        try:
            return judge(*args, **kwargs)
        except Wrong as wrong:
            return wrong.result

    return call


def report(name: str, result: CheckResult, hints: Sequence[str] = ()) -> None:
    """Print a check's result and its hints, and save a right one as progress."""
    print(result, flush=True)
    display.show_hints(hints)
    if result.grade is Grade.RIGHT:
        progress.add(name)
