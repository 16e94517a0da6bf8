"""The progress bar of `labutils run`, with a line for each finished lesson."""

from typing import Any

from rich import progress
from rich.text import Text

from labutils.course.plan import Plan, Step

_STYLES = {"passed": "green", "failed": "red", "not-run": "yellow"}


class Bar:
    def __init__(self, plan: Plan) -> None:
        self._bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            transient=True,
        )
        self._task = self._bar.add_task("checking", total=sum(step.cells for step in plan.steps))
        self._cells = 0

    def __enter__(self) -> "Bar":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def lesson_begins(self, step: Step) -> None:
        self._bar.update(self._task, description=step.lesson.name, completed=self._cells)
        self._cells += step.cells

    def cell_done(self) -> None:
        self._bar.advance(self._task)

    def lesson_ends(self, entry: dict[str, Any]) -> None:
        line = Text.assemble((f"{entry['status']:8}", _STYLES[entry["status"]]), entry["name"])
        if entry["mode"]:
            line.append(f"  ({entry['target']}, {entry['mode']}, {entry['seconds']:.0f} s)")
        if entry["reason"]:
            line.append(f"\n        {entry['reason']}")
        self._bar.console.print(line, soft_wrap=True)
