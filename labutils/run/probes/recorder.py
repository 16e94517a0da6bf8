"""Keep this process's record. It is saved as it changes, because the process may be killed."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path

from labutils.rehearsal import events
from labutils.rehearsal.schemas import FindingKind
from labutils.run.errors import convert_exception
from labutils.run.probes import get_request, stack
from labutils.run.record import Detail, ErrorCause, Location, Observation, ProcessRecord, RunError
from labutils.system import files

_SAVE_INTERVAL_SECONDS = 0.5
_Key = tuple[FindingKind, Location, str]


class Recorder:
    def __init__(self) -> None:
        self.list_provisional: Callable[[], Iterable[Observation]] = tuple
        """Gives the observations that the rest of the run may yet withdraw."""
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        rank = os.environ.get("RANK", "")
        self.record = ProcessRecord(rank=int(rank) if rank.isdecimal() else None)
        self._observations: dict[_Key, Observation] = {}
        self._pending_error: tuple[BaseException, _Key] | None = None
        self._path = Path(get_request().records_folder, f"process-{os.urandom(16).hex()}.json")
        self._saved_at, self._module_count = 0.0, 0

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

    def withdraw(self, kind: FindingKind, key: str) -> None:
        if found := [each for each in self._observations if (each[0], each[2]) == (kind, key)]:
            for each in found:
                del self._observations[each]
            self.save()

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
        raised_at = location or stack.locate_caller_or_script()
        self._observations.pop((FindingKind.SWALLOWED_ERROR, raised_at, ""), None)
        self.record.error = convert_exception(error, location)
        self.save()

    def save_if_due(self) -> None:
        self._settle_pending_error()
        if time.monotonic() - self._saved_at > _SAVE_INTERVAL_SECONDS:
            self.save()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        self._settle_pending_error()
        if self._module_count != len(sys.modules):
            self._module_count = len(sys.modules)
            self.record.imported_files = sorted(stack.list_imported_files())
        self.record.observations = [*list(self._observations.values()), *self.list_provisional()]
        # The run may be over, or another thread may be saving or counting: its save will do.
        with contextlib.suppress(OSError, RuntimeError):
            if self._path.parent.exists():
                files.write(self._path, asdict(self.record))


@cache
def get_recorder() -> Recorder:
    return Recorder()
