"""Tell a reader's edits from our own writes, by a hash of each file as we last wrote it."""

import hashlib
import os
from pathlib import Path

import msgspec

from labutils.course.reader import store
from labutils.system import files


class _EditRecord(msgspec.Struct):
    hashes: dict[str, str]
    replaced: list[tuple[str, str]]


def hash_content(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def hash_file(path: Path) -> str | None:
    """Hash a file, or the text of a link. Return None if neither is there."""
    if path.is_symlink():
        return hash_content(os.fsencode(os.readlink(path)))
    return hash_content(path.read_bytes()) if path.is_file() else None


class EditTracker:
    """The record of one folder, as it is now. Without a record, every file is the reader's."""

    def __init__(self, folder: Path, record: Path) -> None:
        self._folder, self._record = folder, record
        stored = store.load_or_set_aside(record, lambda path: files.load(path, _EditRecord))
        self.hashes = stored.hashes if stored else {}
        self.replaced = stored.replaced if stored else []
        """Each file, and piece of text in it, that a cell has replaced for the reader."""

    def is_edited(self, name: str, *our_other_hashes: str | None) -> bool:
        ours = (None, self.hashes.get(name), *our_other_hashes)
        return hash_file(self._folder / name) not in ours

    def save(self) -> None:
        files.write(self._record, {"hashes": self.hashes, "replaced": self.replaced})
