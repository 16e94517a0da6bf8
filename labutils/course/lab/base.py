"""TRANSITION: the old names, for reader/project.py."""

from collections.abc import Callable
from pathlib import Path

from labutils.course.reader.workspace import Workspace
from labutils.course.runner import ChildCommand as Child
from labutils.course.runner import Runner, WatchedRun
from labutils.targets import Mode, Target


class Base:  # TRANSITION: Runner
    def __init__(self, target: Target, mode: str, folder: Workspace | Path) -> None:
        self._workspace = Workspace(folder) if isinstance(folder, Path) else folder
        self._runner = Runner(target, Mode(mode), self._workspace)
        self.target, self.mode, self.scratch = target.name, Mode(mode), self._workspace.folder

    def _watched(
        self, child: Child, write: Callable[[str], object], limit: float
    ) -> tuple[WatchedRun, None]:
        return self._runner.execute(child, write, seconds=limit), None
