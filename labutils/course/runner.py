"""Run a lesson's commands. Every child that a lesson starts is started and watched here."""

import contextlib
import functools
import importlib
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from labutils import launch, targets
from labutils.course import front_end, measurements, output, watch
from labutils.course.reader.workspace import Workspace, make_temporary_folder
from labutils.course.views.status_line import StatusLine
from labutils.errors import BadInput, LabError, Unusable
from labutils.rehearsal import settings
from labutils.system import children, ports, shell
from labutils.targets import Mode

if TYPE_CHECKING:
    import torch

TIME_LIMIT_SECONDS = 900
"""For one child. A card's first run compiles, and can take minutes."""
NO_MINDSPORE = (
    "MindSpore, which takes Python 3.12 or older and NumPy 1. "
    'Run: pip install "mindspore>=2.10,<2.11" "numpy<2"'
)
NO_PLUGIN = {settings.TARGET: "", targets.AUTOLOAD: "0"}
"""The variables that keep both a stand-in and a vendor's plugin out of a child."""
_AS_EXPECTED = "(failed, as this step expects)"
Notes = watch.Notes


class StepFailed(LabError):
    """A step of a lesson did not do what the lesson says."""


@dataclass(frozen=True)
class ChildCommand:
    heading: str
    argv: list[str]
    variables: dict[str, str]
    has_ranks: bool = False
    folder: Path | None = None
    """Where it starts, if not in the workspace."""

    @property
    def out(self) -> str | None:
        """The file that it is told to write with `--out`."""
        words = [part for word in self.argv for part in re.split(r"(?<=^--out)=", word)]
        return words[words.index("--out") + 1] if "--out" in words[:-1] else None


@dataclass(frozen=True)
class WatchedRun:
    notes: list[Notes]
    """One for each process that took an optimizer's step."""
    output: str = ""
    status: int = 0
    timed_out: bool = False


class _PortRange(msgspec.Struct):
    variable: str
    count: int


class _LaunchPorts(msgspec.Struct):
    ports: _PortRange | None = None


@functools.cache
def get_card_locks_folder() -> Path:
    """Return where the imagined cards of this kernel and its children are taken."""
    return make_temporary_folder("cards")


def raise_on_failure(done: WatchedRun | children.Finished) -> None:
    if done.timed_out:
        raise StepFailed(f"The command was stopped after {TIME_LIMIT_SECONDS} s.")
    if done.status != 0:
        raise StepFailed(f"The command exited with status {done.status}; its output is above.")


@contextlib.contextmanager
def expect_error(pattern: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        words = f"{type(error).__name__}: {str(error).strip()}"
        if not re.search(pattern, words):
            raise
        print(words.splitlines()[0], _AS_EXPECTED, sep="\n")
    else:
        raise StepFailed(f"This was expected to fail with {pattern!r}, and did not.")


def split_command(line: str) -> tuple[dict[str, str], list[str]]:
    """Separate the leading NAME=value words from the rest. No shell is involved."""
    words = shell.split(line)
    variables = {}
    while words and re.match(r"[A-Za-z_]\w*=", words[0]):
        name, _, variables[name] = words.pop(0).partition("=")
    return variables, words


def _build_argv(words: list[str]) -> list[str] | None:
    match words:
        case ["python", *rest]:
            return [sys.executable, *rest]
        case ["torchrun", *rest]:
            return launch.torchrun(*rest)
        case ["accelerate", "launch", *rest]:
            return [sys.executable, "-m", "labutils.launch.loopback_accelerate", *rest]
        case ["msrun", *rest]:
            return [*targets.STACKS["mindspore"].code("launch").make_supervised_command(), *rest]
    return None


class Runner:
    def __init__(self, target: targets.Target, mode: Mode, workspace: Workspace) -> None:
        self.target, self.mode, self.workspace = target, mode, workspace
        self.last_writers: dict[str, ChildCommand] = {}
        """The last command that was to write each `--out` file."""

    def load_torch_device(self) -> "torch.device":
        """Import the target's plugin into this process, and return its device."""
        import torch

        if self.target.plugin:
            importlib.import_module(self.target.plugin)
        return torch.device(self.target.name)

    def parse(self, line: str, on: str | None = None) -> ChildCommand:
        """Turn a lesson's line into a command for its target, or to rehearse on the target `on`."""
        variables, words = split_command(line)
        argv = _build_argv(words)
        if argv is None:
            raise BadInput(f"lab.run takes a python, torchrun or msrun line, not {line!r}.")
        target, mode, ours = self.target.name, self.mode, {}
        if on not in (None, target):
            target, mode = str(on), Mode.REHEARSAL
            ours = settings.environment(target, 2, get_card_locks_folder())
            ours[targets.AUTOLOAD] = "1"
        if words[0] == "msrun":  # MindSpore is never played by a stand-in
            if not util.find_spec("mindspore"):
                raise Unusable(f"msrun comes with {NO_MINDSPORE}")
            target, mode = "mindspore", mode if target == "npu" else Mode.REHEARSAL
            ours = dict(NO_PLUGIN)
        has_ranks = words[0] != "python"
        if has_ranks and (wanted := self.target.load_facts("launch", _LaunchPorts).ports):
            ours[wanted.variable] = str(ports.free(wanted.count))
        self.workspace.give_scripts(line)
        if not has_ranks and "".join(words[1:2]).endswith(".py"):
            self.workspace.require_path(words[1])
        return ChildCommand(f"[{target}, {mode}] $ {line}", argv, ours | variables, has_ranks)

    def execute(
        self,
        command: ChildCommand,
        write: Callable[[str], object] | None = None,
        *,
        probes: Sequence[str] | None = None,
        seconds: float | None = None,
    ) -> WatchedRun:
        """Run a child, and show a reader its progress. Without `write`, its lines are printed.

        `probes` names the optional fields of `Notes` to fill. With it, even if it is empty, there
        are notes whether or not a reader is there.
        """
        self.workspace.require_room()
        is_live = front_end.is_live()
        folder = make_temporary_folder("watch")
        if is_live or probes is not None:
            inherited = {**os.environ, **command.variables}.get("PYTHONPATH", "")
            watching = watch.variables(folder, inherited, probes or ())
            command = replace(command, variables=command.variables | watching)

        def count_steps() -> int:
            return max((notes.steps for notes in watch.read(folder)), default=0)

        try:
            with StatusLine(count_steps, shown=is_live) as status:
                done = self._start(command, write or status.write, seconds=seconds)
            return WatchedRun(watch.read(folder), done.output, done.status, done.timed_out)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def execute_without_plugin(self, *arguments: str) -> WatchedRun:
        """Run Python with no vendor's plugin and no stand-in, and print nothing."""
        command = ChildCommand("", [sys.executable, *arguments], NO_PLUGIN)
        return self.execute(command, lambda line: None)

    def run(self, line: str, *, fails: str | None = None, on: str | None = None) -> None:
        """Run a lesson's line, and raise unless it ends as the lesson expects."""
        try:
            command = self.parse(line, on)
        except Unusable as error:  # a side trip, which the rest of the lesson does not need
            measurements.add(measurements.SkippedStep(command=line, reason=str(error)))
            print(f"Not run: {line}\n{error}")
            return
        print(command.heading, flush=True)
        held: list[str] = []
        done = self.execute(command, None if fails is None else held.append)
        if fails is not None and done.status != 0:
            if gist := output.summarize_failure("".join(held), fails, command.has_ranks):
                print(f"{gist}{_AS_EXPECTED}")
                return
        print("".join(held), end="")
        if fails is not None and not done.timed_out:
            scripts = (word for word in command.argv if word.endswith(".py"))
            edits = "".join(map(self.workspace.describe_edits, scripts))
            raise StepFailed(f"The command did not fail in the way that this step shows.{edits}")
        raise_on_failure(done)

    def run_together(self, lines: Sequence[str]) -> None:
        """Run lines at once. If one fails, end the others and raise."""
        commands = [self.parse(line.strip()) for line in lines]
        outputs: list[list[str]] = [[] for _ in commands]
        for command in commands:
            print(command.heading, flush=True)
        stop, failed = threading.Event(), None
        status = StatusLine(lambda: 0, shown=front_end.is_live())
        with status, futures.ThreadPoolExecutor(len(commands) or 1) as pool:
            try:
                running = [
                    pool.submit(self._start, command, printed.append, stop)
                    for command, printed in zip(commands, outputs, strict=True)
                ]
                ended = (future.result() for future in futures.as_completed(running))
                failed = next((done for done in ended if done.status), None)
            finally:
                stop.set()
        print("".join(line for printed in outputs for line in printed), end="")
        if failed:
            raise_on_failure(failed)

    def _start(
        self,
        command: ChildCommand,
        write: Callable[[str], object],
        stop: threading.Event | None = None,
        seconds: float | None = None,
    ) -> children.Finished:
        if command.out:
            self.last_writers[command.out] = command
            self.workspace.mark_stale(command.out)
        folder = command.folder or self.workspace.folder
        return children.run(
            command.argv,
            timeout=seconds or TIME_LIMIT_SECONDS,
            variables=command.variables,
            folder=folder,
            on_line=output.OutputFilter(folder, write),
            stop=stop,
        )
