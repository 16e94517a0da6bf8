"""See each change to a file before it happens, in a Python process of the run."""

import functools
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from labutils.rehearsal import events
from labutils.run import protection
from labutils.run.protection import Change, ProtectedFileError, backup, confinement
from labutils.run.protection.journal import Journal
from labutils.system import files, import_hooks

_Changes = Iterator[tuple[Path, Change]]
_DESCRIPTORS = "/proc/self/fd"
# For Python's audit events on one path: the change, and the positions of the path and its `dir_fd`.
_EVENTS = {
    "os.remove": (Change.REMOVE, 0, 1),
    "os.rmdir": (Change.REMOVE, 0, 1),
    "os.mkdir": (Change.CREATE, 0, 2),
    "os.symlink": (Change.CREATE, 1, 2),
    "os.link": (Change.CREATE, 1, 3),
    "os.chmod": (Change.AMEND, 0, 2),
    "os.chown": (Change.AMEND, 0, 3),
    "os.utime": (Change.AMEND, 0, 3),
}


class _Writer(NamedTuple):
    """A function that opens its file in compiled code, where Python raises no audit event."""

    name: str
    position: int
    keyword: str
    replaces_a_link: bool = False
    updates_if_shared: bool = False
    """It maps the file, and can write only if its next argument, `shared`, is true."""


_WRITERS = {
    "torch": [_Writer("from_file", 0, "filename", updates_if_shared=True)],
    "torch.serialization": [_Writer("save", 1, "f")],
    "torch.jit": [
        _Writer("save", 1, "f"),
        _Writer("ScriptModule.save", 1, "f"),
        _Writer("RecursiveScriptModule.save", 1, "f"),
    ],
    "torch.export": [_Writer("save", 1, "f")],
    "torch.package": [_Writer("PackageExporter.__init__", 1, "f")],
    "torch.profiler": [_Writer("profile.export_chrome_trace", 1, "path")],
    "safetensors": [_Writer("serialize_file", 1, "filename", replaces_a_link=True)],
    "tokenizers": [_Writer("Tokenizer.save", 1, "path")],
    "cv2": [_Writer("imwrite", 0, "filename")],
}


def _parse_path(given: object, dir_fd: int = -1) -> Path | None:
    """None for an open file, and for a device or a stream such as /dev/stdout."""
    if not isinstance(given, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(given)
    if not path or (path.startswith(("/dev/", "/proc/", "/sys/")) and "/shm/" not in path):
        return None
    return Path(f"{_DESCRIPTORS}/{dir_fd}", path) if dir_fd >= 0 else Path(path)


def _classify_open(flags: int) -> Change:
    if flags & os.O_EXCL:
        return Change.CREATE
    if flags & os.O_TRUNC:
        return Change.OVERWRITE
    return Change.AMEND if flags & os.O_APPEND and not flags & os.O_RDWR else Change.UPDATE


def _list_renames(source: Path, destination: Path) -> _Changes:
    if not os.path.lexists(source):
        return
    yield source, Change.MOVE
    yield destination, Change.REPLACE
    if source.is_dir() and not source.is_symlink():
        for entry in source.iterdir():
            yield from _list_renames(entry, destination / entry.name)


def _list_changes(event: str, args: tuple[Any, ...]) -> _Changes:
    if event == "os.rename":
        source, destination = _parse_path(args[0], args[2]), _parse_path(args[1], args[3])
        if source and destination:
            yield from _list_renames(source, destination)
    elif event == "os.truncate":
        if path := _parse_path(args[0]):
            yield path, Change.UPDATE if args[1] else Change.OVERWRITE
    elif event == "open":
        if args[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT) and (path := _parse_path(args[0])):
            yield path, _classify_open(args[2])
    else:
        change, position, dir_fd = _EVENTS[event]
        if path := _parse_path(args[position], args[dir_fd]):
            yield path, change


class _Guard:
    def __init__(self, settings: protection.ProtectionSettings) -> None:
        self._settings = settings
        self._journal = Journal(Path(settings.journal))
        self._root = Path(settings.confined_to) if settings.confined_to else None
        self._thread = threading.local()

    @events.announce_errors
    def prepare(self, path: Path, change: Change) -> None:
        """Make the change safe, or raise."""
        if getattr(self._thread, "is_busy", False):  # this is our own work
            return
        self._thread.is_busy = True
        try:
            target = protection.locate(path, change)
            if not target.is_relative_to(self._journal.path.parent):
                with self._journal.locked():
                    self._protect(path, change)
        except ProtectedFileError:
            raise
        except OSError as error:
            raise ProtectedFileError(
                f"The script was about to change {path}, but the rehearsal cannot keep a backup "
                f"of it: {error.strerror}. Move the file, or give the script another path."
            ) from None
        finally:
            self._thread.is_busy = False

    def _protect(self, path: Path, change: Change) -> None:
        if self._root:
            confinement.confine(path, change, self._root, self._journal)
        target = protection.locate(path, change)
        # A script that copies its project makes another such folder, and may change that one.
        is_kept = files.KEPT in target.parts and (target.is_file() or target.is_symlink())
        if is_kept and change is not Change.CREATE and not self._journal.owns(target):
            raise ProtectedFileError(
                f"The script tried to change {target}, where a rehearsal keeps your files. Move "
                f"the folder {files.KEPT} elsewhere, or start the rehearsal from another folder."
            )
        is_disposable = self._root and target.is_relative_to(self._root)
        if not is_disposable and "__pycache__" not in target.parts:
            backup.protect(target, change, self._journal, self._settings)

    def _wrap(self, function: Callable[..., object], writer: _Writer) -> Callable[..., object]:
        @functools.wraps(function)
        def write(*args: object, **kwargs: object) -> object:
            given = dict(zip((writer.keyword, "shared"), args[writer.position :], strict=False))
            given.update(kwargs)
            if path := _parse_path(given.get(writer.keyword)):
                if writer.replaces_a_link and path.is_symlink():
                    path.unlink()  # so that the link is kept, and its target is left alone
                if not writer.updates_if_shared:
                    self.prepare(path, Change.OVERWRITE)
                elif given.get("shared"):
                    self.prepare(path, Change.UPDATE)
            return function(*args, **kwargs)

        return write

    def wrap_writers(self, module: str) -> None:
        for writer in _WRITERS[module]:
            *owners, name = writer.name.split(".")
            owner = sys.modules[module]
            for inner in owners:
                owner = getattr(owner, inner, owner)
            if function := getattr(owner, name, None):  # releases differ
                setattr(owner, name, self._wrap(function, writer))


def install() -> None:
    """There is no undo."""
    guard = _Guard(protection.ProtectionSettings(**json.loads(os.environ[protection.VARIABLE])))
    watched = {"open", "os.rename", "os.truncate", *_EVENTS}

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in watched:
            for path, change in _list_changes(event, args):
                guard.prepare(path, change)

    sys.addaudithook(audit)
    for module in _WRITERS:
        import_hooks.after_import(module, functools.partial(guard.wrap_writers, module))
