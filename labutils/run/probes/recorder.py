"""Keep this process's record. It is saved as it changes, because the process may be killed."""

import contextlib
import functools
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec

from labutils.rehearsal import events
from labutils.rehearsal.schemas import FindingKind
from labutils.run.errors import convert_exception
from labutils.run.probes import get_request, stack
from labutils.run.record import Detail, ErrorCause, Location, Observation, ProcessRecord, RunError
from labutils.system import files

P = ParamSpec("P")
_SAVE_INTERVAL_SECONDS = 0.5, 2.0
_Key = tuple[FindingKind, Location, str]


class Recorder:
    def __init__(self) -> None:
        self.before_save: list[Callable[[], None]] = []
        """Each brings a part of the record up to date."""
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        rank = os.environ.get("RANK", "")
        self.record = ProcessRecord(rank=int(rank) if rank.isdecimal() else None)
        self._observations: dict[_Key, Observation] = {}
        self._pending_error: tuple[BaseException, _Key] | None = None
        # Sorted by name, the records of a run are in the order in which its processes began.
        name = f"process-{time.time_ns()}-{os.urandom(8).hex()}.json"
        self._path = Path(get_request().records_folder, name)
        self._next_save, self._saving, self._is_updating = 0.0, threading.RLock(), False

    def add(
        self,
        kind: FindingKind,
        message: str,
        location: Location | None = None,
        *,
        key: str = "",
        detail: Detail | None = None,
        error: RunError | None = None,
    ) -> None:
        """Add an observation. By default it is at the reader's line that is running."""
        location = location or stack.locate_caller_or_script()
        is_new = (kind, location, key) not in self._observations
        self._observations[kind, location, key] = Observation(
            kind, location, message, key, detail, error
        )
        if is_new:
            self.save()

    def withdraw(self, kind: FindingKind, location: Location) -> None:
        self._observations.pop((kind, location, ""), None)

    def note_work(self) -> None:
        """A model has been called or trained. Note the reader's lines that led there."""
        self.record.work_count += 1
        if threading.current_thread() is threading.main_thread():
            self.note_stack()
        self.save_if_due()

    def note_stack(self) -> None:
        known = self.record.work_lines
        known += [location for location in stack.list_callers() if location not in known]

    def note_raised(self, error: BaseException) -> None:
        """We or the device raised it. Unless it ends the process, someone has swallowed it."""
        if self._pending_error and self._pending_error[0] is error:
            return
        self._settle_pending_error()
        kind, location = FindingKind.SWALLOWED_ERROR, stack.locate_caller_or_script()
        if (kind, location, "") in self._observations:
            return
        converted = convert_exception(error, location)
        if converted.cause is ErrorCause.PROTECTED_FILE:
            message = f"A change to your files was refused, and the error was caught: {converted}"
        else:
            message = f"The device raised an error, and it was caught: {converted}"
        self.add(kind, message, location, error=converted)
        self._pending_error = error, (kind, location, "")

    def _settle_pending_error(self) -> None:
        """An error that a library raised and caught by itself was only its test of the device."""
        if self._pending_error and self._pending_error[0] is not sys.exc_info()[1]:
            (error, key), self._pending_error = self._pending_error, None
            if not stack.locate_error(error):
                self._observations.pop(key, None)
                self.save()

    def note_uncaught(self, error: BaseException) -> None:
        if events.held_interrupt_time:  # plain Python would have stopped before this error
            return
        location = stack.locate_error(error)
        self.withdraw(FindingKind.SWALLOWED_ERROR, location or stack.locate_caller_or_script())
        self.record.error = convert_exception(error, location)
        self.save()

    def finish(self) -> None:
        """The process is ending by itself."""
        self.record.has_exited = True
        self.save()

    def save_if_due(self) -> None:
        self._settle_pending_error()
        if time.monotonic() > self._next_save:
            self.save()

    def save(self) -> None:
        self._settle_pending_error()
        started = time.monotonic()
        # The run may be over, or another thread may be counting: its save will do.
        with self._saving, contextlib.suppress(OSError, RuntimeError):
            self._update()
            if self._path.parent.exists():
                content = {"format": files.FORMAT, **vars(self.record)}
                files.write_text(self._path, json.dumps(content, default=vars))
        # A long record is saved less often, so that saving stays a small part of the run.
        ended = time.monotonic()
        shortest, longest = _SAVE_INTERVAL_SECONDS
        self._next_save = ended + min(max(200 * (ended - started), shortest), longest)

    def _update(self) -> None:
        if not self._is_updating:  # an update may save, and a signal may interrupt one
            self._is_updating = True
            try:
                for update in self.before_save:
                    update()
            finally:
                self._is_updating = False
        self.record.observations = list(self._observations.values())


@functools.cache
def get_recorder() -> Recorder:
    return Recorder()


def guard(measure: Callable[P, None]) -> Callable[P, None]:
    """A fault in a measurement must not fail the script. It makes the verdict unknown."""

    @functools.wraps(measure)
    def call(*args: P.args, **kwargs: P.kwargs) -> None:
        tracer = sys.gettrace()  # measuring which lines run would slow ours
        if tracer:
            sys.settrace(None)
        try:
            measure(*args, **kwargs)
        except Exception as error:
            record = get_recorder().record
            location = stack.locate_caller()
            record.probe_error = record.probe_error or convert_exception(error, location)
        finally:
            if tracer:
                sys.settrace(tracer)

    return call
