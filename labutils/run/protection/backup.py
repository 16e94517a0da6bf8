"""Save a file that the script is about to overwrite, rename or remove.

A large file gets a second name (a hard link) on its own disk, so its size does not matter.
"""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from labutils.run.protection import Change, ProtectionSettings
from labutils.run.protection.journal import Entry, Journal
from labutils.system import files

_ELSEWHERE = "elsewhere"
"""Holds the files from outside the folder where the run started, under their full paths."""
_MOST_COPIED = 8 * 2**20
"""A file up to this size is overwritten in place, so a log that is already open still works."""


def _list_base_folders(path: Path, start: Path) -> list[Path]:
    """The folders on the file's disk that could hold the kept files, best first.

    The farther from the file, the less likely the script is to list or clear that folder.
    """
    disk = path.parent.stat().st_dev
    owned = [folder for folder in path.parents if folder.stat().st_uid == os.geteuid()]
    folders = dict.fromkeys([start, *reversed(owned), path.parent])
    return [folder for folder in folders if folder.is_dir() and folder.stat().st_dev == disk]


def _prepare_kept_path(path: Path, base: Path, name: str) -> Path:
    """Make the folders for the kept file, and return its path."""
    run = base / files.KEPT / name
    if not run.exists():
        run.mkdir(mode=0o700, parents=True)  # the file may come from a private folder
        (run.parent / ".gitignore").write_text("*\n")
    if path.is_relative_to(base):
        kept = run / path.relative_to(base)
    else:
        kept = run / _ELSEWHERE / path.relative_to(path.anchor)
    if os.path.lexists(kept):
        raise FileExistsError(errno.EEXIST, f"{kept} exists")
    kept.parent.mkdir(parents=True, exist_ok=True)
    return kept


def remove_empty_folders(kept: Path) -> None:
    """Remove the folders that were made only for this kept file, which is not there."""
    with contextlib.suppress(OSError):  # the first one that holds something
        for folder in kept.parents:
            if folder.name == files.KEPT:
                if os.listdir(folder) == [".gitignore"]:
                    shutil.rmtree(folder)
                return
            folder.rmdir()


def _link(path: Path, kept: Path) -> None:
    os.link(path, kept, follow_symlinks=False)


def _move(path: Path, kept: Path) -> None:
    """For a disk without hard links. The script's call still needs a file to act on."""
    path.rename(kept)
    path.touch(stat.S_IMODE(kept.lstat().st_mode))


def _copy(path: Path, kept: Path) -> None:
    try:
        shutil.copy2(path, kept, follow_symlinks=False)
    except BaseException:
        kept.unlink(missing_ok=True)
        raise


def _keep(path: Path, change: Change, settings: ProtectionSettings) -> Path:
    start = Path(settings.start)
    bases = _list_base_folders(path, start)
    attempts: list[tuple[Callable[[Path, Path], None], Path]] = []
    is_small = path.lstat().st_size <= _MOST_COPIED
    stays_in_place = change is Change.UPDATE or (change is Change.OVERWRITE and is_small)
    if not stays_in_place and os.access(path.parent, os.W_OK):
        attempts += [(_link, base) for base in bases]
        if change is not Change.MOVE:
            attempts += [(_move, base) for base in bases]
    attempts += [(_copy, base) for base in dict.fromkeys([start, *bases])]
    for save, base in attempts:
        kept = None
        try:
            kept = _prepare_kept_path(path, base, settings.name)
            save(path, kept)
            return kept
        except OSError as error:
            failure = error
            if kept:
                remove_empty_folders(kept)
    raise failure


def detach(path: Path, change: Change) -> None:
    """Put a file of its own at `path`, so that writing there changes no other name's content."""
    with files.open_atomically(path, like=path) as new:
        if change is not Change.OVERWRITE:
            with path.open("rb") as old:
                shutil.copyfileobj(old, new)


def protect(path: Path, change: Change, journal: Journal, settings: ProtectionSettings) -> None:
    """Keep what is at `path`, unless the change cannot lose anything of the reader's."""
    if not os.path.lexists(path):
        if change not in (Change.REMOVE, Change.MOVE):
            journal.add(Entry(str(path)))
        return
    status = path.lstat()
    if change is Change.CREATE or not (path.is_symlink() or path.is_file()):
        return
    writes_into_it = change in (Change.OVERWRITE, Change.UPDATE)
    if writes_into_it and not os.access(path, os.W_OK):
        return  # the call will fail, as it should
    # An empty file may be a lock, which works only while it stays the same file.
    if journal.owns(path) or (writes_into_it and not status.st_size):
        journal.add(Entry(str(path)))
    elif change is not Change.AMEND:
        kept = _keep(path, change, settings)
        journal.add(Entry(str(path), str(kept), is_update=change is Change.UPDATE))
    if writes_into_it and path.stat().st_nlink > 1:
        detach(path, change)
