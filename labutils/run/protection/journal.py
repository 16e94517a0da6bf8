"""Which files are a rehearsal's own work, and so need not be kept.

The journal lists the paths that this run has changed. When the run ends, each file that it wrote
gets a stamp, by which a later run knows it. Where a disk cannot hold a stamp, the file is kept.
"""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_STAMP = "user.labutils.rehearsal"
_NO_STAMPS = (OSError, AttributeError)  # only Linux has `os.setxattr`


class Entry(NamedTuple):
    path: str
    kept_as: str | None = None
    """Where the file that was at `path` is now."""
    is_update: bool = False
    """The script could change only a part, so the file at `path` is still the reader's."""


def _make_stamp(path: Path) -> bytes:
    """Any later write changes it, so a stamp does not outlive a real run's output."""
    status = path.lstat()
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}".encode()


def stamp(path: Path) -> None:
    with contextlib.suppress(*_NO_STAMPS):
        os.setxattr(path, _STAMP, _make_stamp(path), follow_symlinks=False)


def _is_stamped(path: Path) -> bool:
    try:
        return os.getxattr(path, _STAMP, follow_symlinks=False) == _make_stamp(path)
    except _NO_STAMPS:
        return False


class Journal:
    """A file with one line of JSON for each entry, which all processes of the run share."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, Entry] = {}
        self._bytes_read = 0

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Wait for other ranks and threads, and read what they have added."""
        with self.path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                file.seek(self._bytes_read)
                for line in file:
                    entry = Entry(*json.loads(line))
                    self.entries.setdefault(entry.path, entry)
                    self._bytes_read += len(line)
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # a process that forked meanwhile keeps it open

    def add(self, entry: Entry) -> None:
        """For use inside `locked`. The first entry for a path stands."""
        if entry.path not in self.entries:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
            self.entries[entry.path] = entry

    def owns(self, path: Path) -> bool:
        """Whether this rehearsal wrote it or has kept it, or an earlier one wrote it."""
        return str(path) in self.entries or _is_stamped(path)
