"""Writing a file in one step, and the JSON files that labutils stores."""

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from labutils.errors import BadInput, CannotWrite

T = TypeVar("T")
FORMAT = 1
KEPT = ".labutils-kept"
"""The folder where a rehearsal keeps the files that its script changed."""


def expand_user(path: str | Path) -> Path:
    """A path as someone typed it, with a leading `~` or `~name` replaced by that home folder."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        home = Path(path).parts[0]
        raise BadInput(f"Cannot find {path}: {home} is no home folder on this machine.") from None


@contextlib.contextmanager
def open_atomically(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """A draft that replaces `path` when the block ends, so that nothing ever leaves half a file.

    It takes the mode and the owner of the file `like`.
    """
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb") as file:
            if like:
                status = like.stat()
                with contextlib.suppress(PermissionError):  # only root may give a file away
                    os.chown(draft, status.st_uid, status.st_gid)
                shutil.copymode(like, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise CannotWrite(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def try_lock(descriptor: int, kind: int) -> bool:
    """False if another process holds the lock. The system releases it however that one ends."""
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some clusters' file systems have no locks, and must still be usable
        pass
    return True


def write_text(path: Path, text: str) -> None:
    with open_atomically(path) as file:
        file.write(text.encode(errors="replace"))


def write(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=1) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())  # from bytes, json copes with a BOM and UTF-16
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is cut short, or is not JSON: {error}.") from None


def read(path: Path, **required: type) -> dict[str, Any]:
    """Read a file of ours that must hold the given keys, with values of the given types."""
    content = read_json(path)
    version = content.get("format") if isinstance(content, dict) else None
    if version is None:
        raise BadInput(f'{path} has no "format" key, so this course did not write it.')
    if version != FORMAT:
        raise BadInput(f"{path} has format {version!r}. Upgrade: this release reads {FORMAT}.")
    for key, kind in required.items():
        if not isinstance(content.get(key), kind):
            raise BadInput(f"{path} is damaged: {key!r} should be a {kind.__name__}.")
    return content


def load(path: Path, schema: type[T]) -> T:
    """Read a file of ours into a typed record. Keys that the schema lacks are ignored."""
    import msgspec  # late: a rehearsing process needs no package but torch

    try:
        return msgspec.convert(read(path), schema)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path} is damaged: {error}.") from None
