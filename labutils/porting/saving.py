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
from labutils.porting import Result, walk
from labutils.porting.document import Document
from labutils.system import children, files


def _replace(path: Path, content: bytes, like: Path | None) -> None:
    with files.replacing(path, like) as file:
        file.write(content)


def _undo(done: list[Document]) -> str:
    """Files that must agree change together, so half a port is worse than none."""
    for position, changed in enumerate(done):
        try:
            if changed.original is None:
                changed.path.unlink(missing_ok=True)
            else:
                _replace(changed.path.resolve(), changed.original, changed.path)
        except OSError:
            names = ", ".join(str(document.path) for document in done[position:])
            return f"These files are ported, and could not be put back: {names}."
    return "Every file is as it was."


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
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


def _write(changed: Document) -> None:
    now = changed.path.read_bytes() if changed.path.exists() else None
    if now != changed.original:  # by an editor, or by a port on a disk that has no locks
        raise OSError(errno.EBUSY, "it has changed since the port read it")
    _replace(changed.path.resolve(), changed.ported, None if now is None else changed.path)


def in_place(result: Result) -> None:
    """Change all the files or none, even if a signal asks this process to stop."""
    with children.holding_signals() as was_signalled:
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
    with original.open("rb") as source, files.replacing(copy, original) as file:
        shutil.copyfileobj(source, file)
    shutil.copystat(original, copy)


def to_folder(result: Result, source: Path, out: Path) -> None:
    """Copy the file or the whole project, ported. `out` may hold nothing but that very copy."""
    root = source if source.is_dir() else source.parent
    if source.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"{out} holds the original. Choose another --out, or use --write.")
    if os.path.lexists(out) and not out.is_dir():
        raise BadInput(f"{out} is not a folder. Choose another --out.")

    def is_out(folder: Path) -> bool:
        return folder.resolve() == out.resolve()

    paths, folders = [source], []
    if source.is_dir():
        paths = [path for path, problem in walk.entries(source, is_out) if not problem]
        folders = walk.folders(source, is_out)
    ported = {changed.path: changed for changed in result.changed}
    copies = {out / path.relative_to(root): path for path in [*paths, *ported]}

    def is_link(path: Path) -> bool:
        return path.is_symlink() and path != source

    def is_ours(copy: Path) -> bool:
        original = copies.get(copy)
        if original is None or copy.is_symlink() or is_link(original):
            return bool(
                original
                and copy.is_symlink()
                and os.readlink(copy) == walk.link_text(original, root)
            )
        if original in ported:
            return copy.is_file() and copy.read_bytes() == ported[original].ported
        return filecmp.cmp(copy, original, shallow=False)

    try:
        for there in out.rglob("*"):
            if (there.is_symlink() or not there.is_dir()) and not is_ours(there):
                raise BadInput(f"{out} holds other work, such as {there}. Choose a new folder.")
        for folder in folders:
            if folder.resolve() not in out.resolve().parents:  # that one was made for `out`
                (out / folder.relative_to(root)).mkdir(parents=True, exist_ok=True)
        for copy, original in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(copy):
                continue
            if is_link(original):
                copy.symlink_to(walk.link_text(original, root))
            elif original in ported:
                _replace(copy, ported[original].ported, original if original.exists() else None)
            else:
                _copy(original, copy)
    except OSError as error:
        raise BadInput(
            f"Cannot write to {out}: {error.strerror}: {error.filename}. The copy is not whole. "
            "Once the cause is mended, the same command finishes it."
        ) from None
