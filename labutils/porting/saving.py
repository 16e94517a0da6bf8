"""Write a port: over the originals, or as a copy of the project."""

import contextlib
import errno
import fcntl
import filecmp
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from labutils.errors import BadInput
from labutils.porting import ScanResult, walk
from labutils.porting.document import FileChange
from labutils.system import children, files


def _replace_file(path: Path, content: bytes, like: Path | None) -> None:
    with files.open_atomically(path, like) as file:
        file.write(content)


def _undo(done: list[FileChange]) -> str:
    """Files that must agree change together, so half a port is worse than none."""
    for position, changed in enumerate(done):
        try:
            if changed.original is None:
                changed.path.unlink(missing_ok=True)
            else:
                _replace_file(changed.path.resolve(), changed.original, changed.path)
        except OSError:
            names = ", ".join(str(document.path) for document in done[position:])
            return f"These files were ported, and could not be restored: {names}."
    return "No file was changed."


@contextlib.contextmanager
def lock_project(path: Path) -> Iterator[None]:
    """Keep other ports out of this project, and of any project inside it or around it.

    The locks are on the folders themselves, so they leave no file behind.
    """
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    with contextlib.ExitStack() as stack:
        for each in [folder, *folder.parents]:
            try:
                descriptor = os.open(each, os.O_RDONLY)
            except OSError:  # no port can read it either
                continue
            stack.callback(os.close, descriptor)
            if not files.try_lock(descriptor, fcntl.LOCK_EX if each == folder else fcntl.LOCK_SH):
                raise BadInput(f"Another port is writing to {each}. Wait for it to end.")
        yield


def _write(changed: FileChange) -> None:
    now = changed.path.read_bytes() if changed.path.exists() else None
    if now != changed.original:  # by an editor, or by a port on a disk that has no locks
        raise OSError(errno.EBUSY, "it has changed since the port read it")
    _replace_file(changed.path.resolve(), changed.ported, None if now is None else changed.path)


def write_in_place(result: ScanResult) -> None:
    """Change all the files or none, even if a signal asks this process to stop."""
    with children.defer_signals() as was_signalled:
        for position, changed in enumerate(result.changed):
            try:
                _write(changed)
                if was_signalled():
                    raise KeyboardInterrupt
            except OSError as error:
                state = _undo(result.changed[:position])
                raise BadInput(f"Cannot write {changed.path}: {error.strerror}. {state}") from None
            except KeyboardInterrupt:
                raise KeyboardInterrupt(_undo(result.changed[: position + 1])) from None


def _copy(original: Path, copy: Path) -> None:
    """In one step, so that a full disk leaves no half file for a second try to stumble on."""
    with original.open("rb") as source, files.open_atomically(copy, original) as file:
        shutil.copyfileobj(source, file)
    shutil.copystat(original, copy)


class _ProjectCopy:
    def __init__(self, result: ScanResult, source: Path, out: Path) -> None:
        self._source, self._out = source, out
        self._root = source if source.is_dir() else source.parent
        self._ported = {changed.path: changed.ported for changed in result.changed}
        paths, self._folders = [source], []
        if source.is_dir():
            paths = [
                path for path, problem in walk.iter_entries(source, self._is_out) if not problem
            ]
            self._folders = walk.list_folders(source, self._is_out)
        self._originals = {out / p.relative_to(self._root): p for p in [*paths, *self._ported]}

    def _is_out(self, folder: Path) -> bool:
        return folder.resolve() == self._out.resolve()

    def _is_link(self, path: Path) -> bool:
        return path.is_symlink() and path != self._source

    def has_written(self, copy: Path) -> bool:
        """Is this file just what `write` would put there?"""
        original = self._originals.get(copy)
        if original is None:
            return False
        if copy.is_symlink() or self._is_link(original):
            return copy.is_symlink() and os.readlink(copy) == walk.find_link_target(
                original, self._root
            )
        if original in self._ported:
            return copy.is_file() and copy.read_bytes() == self._ported[original]
        return filecmp.cmp(copy, original, shallow=False)

    def write(self) -> None:
        for folder in self._folders:
            if folder.resolve() not in self._out.resolve().parents:  # that one was made for `out`
                (self._out / folder.relative_to(self._root)).mkdir(parents=True, exist_ok=True)
        for copy, original in self._originals.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(copy):
                continue
            if self._is_link(original):
                copy.symlink_to(walk.find_link_target(original, self._root))
            elif original in self._ported:
                _replace_file(copy, self._ported[original], original if original.exists() else None)
            else:
                _copy(original, copy)


def write_copy(result: ScanResult, source: Path, out: Path) -> None:
    """Copy the file or the whole project, ported. `out` may hold nothing but that very copy."""
    if source.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"{out} contains the original. Choose another --out, or use --write.")
    if os.path.lexists(out) and not out.is_dir():
        raise BadInput(f"{out} is not a folder. Choose another --out.")
    copy = _ProjectCopy(result, source, out)
    try:
        for there in out.rglob("*"):
            if (there.is_symlink() or not there.is_dir()) and not copy.has_written(there):
                raise BadInput(f"{out} contains other files, such as {there}. Choose a new folder.")
        copy.write()
    except OSError as error:
        raise BadInput(
            f"Cannot write to {out}: {error.strerror}: {error.filename}. The copy is incomplete. "
            "Fix the cause, and run the same command again to finish it."
        ) from None
