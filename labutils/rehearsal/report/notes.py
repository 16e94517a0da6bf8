"""One process's notes. They are saved as they change, because the process may be killed."""

import atexit
import contextlib
import os
import re
import signal
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import cache, partial, wraps
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from labutils.rehearsal import report
from labutils.rehearsal.report import places
from labutils.rehearsal.report.places import Place
from labutils.system import files
from labutils.system.text import shorten

_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.M)


@dataclass
class Facts:
    """What one process saw, as it is saved."""

    rank: str | None = None
    device_ops: int = 0
    computations: int = 0
    """Operators that did more than make or move a tensor."""
    peak_bytes: int = 0
    made_model: bool = False
    ran_model: bool = False
    ran_backward: bool = False
    made_optimizer: bool = False
    steps: int = 0
    """Of the optimizer that took most, counting only steps on gradients on the device."""
    stepped_without_gradients: bool = False
    uses_shim: bool = False
    error: dict[str, Any] | None = None
    """The uncaught exception: its `text`, `place` and `time`."""
    operators: dict[str, Any] = field(default_factory=dict)
    """For each "name status", its count and dtypes."""
    imported: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] = field(default_factory=list)


def last_error(output: str) -> str | None:
    return next(reversed(_ERROR_LINE.findall(output)), None)


def describe(error: BaseException) -> str:
    text = str(error).strip()
    # A worker's or a spawned rank's error arrives as the text of its traceback.
    inner = last_error(text) if "Traceback (most recent call last)" in text else None
    first_line = text.partition("\n")[0]
    return shorten(inner or f"{type(error).__name__}: {first_line}".removesuffix(": "), 500)


class Notes:
    def __init__(self) -> None:
        self.so_far: Callable[[], Iterable[tuple[str, Place, str]]] = tuple
        """Findings that the rest of the run may yet withdraw."""
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self.facts = Facts(rank=os.environ.get("RANK"))
        self._found: dict[tuple[str, Place, str], str] = {}
        self._raised: tuple[BaseException, tuple[str, Place, str]] | None = None
        self._path = Path(os.environ[report.NOTES], f"notes-{uuid.uuid4().hex}.json")
        self._saved = self._modules = 0.0

    def add(self, kind: str, message: str, at: Place | None = None, topic: str = "") -> None:
        """A line can have several topics of one kind. A later message replaces its topic's."""
        key = kind, at or places.here(), topic
        is_new = key not in self._found
        self._found[key] = message
        if is_new:
            self.save()

    def withdraw(self, kind: str, topic: str) -> None:
        if keys := [key for key in self._found if (key[0], key[2]) == (kind, topic)]:
            for key in keys:
                del self._found[key]
            self.save()

    def raised(self, error: BaseException) -> None:
        """The device raised it. Unless it ends the process, someone has swallowed it."""
        if self._raised and self._raised[0] is error:
            return
        self._settle()
        key = "swallowed-error", places.here(), ""
        if key not in self._found:
            self.add(key[0], f"The device raised an error, and it was caught: {describe(error)}")
            self._raised = error, key

    def _settle(self) -> None:
        """An error that a library raised and caught by itself was only its test of the device."""
        if self._raised and self._raised[0] is not sys.exc_info()[1]:
            (error, key), self._raised = self._raised, None
            if not places.of_error(error):
                self._found.pop(key, None)
                self.save()

    def failed(self, error: BaseException) -> None:
        place = places.of_error(error)
        self._found.pop(("swallowed-error", place or places.here(), ""), None)
        self.facts.error = {"text": describe(error), "place": place, "time": time.time()}

    def save_now_and_then(self) -> None:
        self._settle()
        if time.monotonic() - self._saved > 1:
            self.save()

    def save(self) -> None:
        self._saved = time.monotonic()
        self._settle()
        if self._modules != len(sys.modules):
            self._modules, self.facts.imported = len(sys.modules), sorted(places.imported())
        found = [(*key, message) for key, message in list(self._found.items())]
        found += [(kind, place, "", message) for kind, place, message in self.so_far()]
        names = ("kind", "place", "topic", "message")
        self.facts.findings = [dict(zip(names, finding, strict=True)) for finding in found]
        # The run may be over, or another thread may be saving or counting: its save will do.
        with contextlib.suppress(OSError, RuntimeError):
            if self._path.parent.exists():
                files.write(self._path, asdict(self.facts))


@cache
def current() -> Notes:
    return Notes()


def noting_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function whose errors are the device's."""

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            current().raised(error)
            raise

    return call


def _watch_workers(notes: Notes) -> None:
    """An error in a thread or a `multiprocessing` child leaves the run's status at 0."""
    bootstrap, show_error = BaseProcess._bootstrap, threading.excepthook  # type: ignore[attr-defined]

    def note(error: BaseException | None) -> None:
        if isinstance(error, Exception) and places.of_error(error):  # not a library's own worker
            notes.failed(error)
            notes.save()

    def note_and_show(failure: threading.ExceptHookArgs) -> None:
        note(failure.exc_value)
        show_error(failure)

    def run_and_note(run: Callable[[], None]) -> None:
        try:
            run()
        except Exception as error:
            note(error)
            raise

    def bootstrap_watched(process: Any, *args: Any, **kwargs: Any) -> int:
        process.run = partial(run_and_note, process.run)
        return bootstrap(process, *args, **kwargs)

    threading.excepthook = note_and_show
    BaseProcess._bootstrap = bootstrap_watched  # type: ignore[attr-defined]


def begin() -> None:
    """Save the notes however this process ends, short of a crash or SIGKILL."""
    notes = current()
    leave, show_error = os._exit, sys.excepthook  # forked workers end by the first

    def save_and_leave(status: int) -> None:
        try:
            notes.save()
        finally:
            leave(status)

    def save_and_die(number: int, frame: object) -> None:
        try:
            notes.save()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def note_and_show(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        if isinstance(error, Exception):
            notes.failed(error)
        show_error(kind, error, trace)

    atexit.register(notes.save)
    os._exit = save_and_leave  # type: ignore[assignment]
    sys.excepthook = note_and_show
    _watch_workers(notes)
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, save_and_die)
