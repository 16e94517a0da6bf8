"""The folder that a run writes to: one run at a time, and nothing written over."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from labutils.errors import BadInput
from labutils.fleet import results
from labutils.system import files

_LOCK_FILE = ".running"


def _make_busy_error(out: Path) -> BadInput:
    return BadInput(f"Another run is writing to {out}. Wait, or choose another --out.")


def _refuse_other_work(out: Path) -> None:
    if out.exists() and (not out.is_dir() or set(os.listdir(out)) - {_LOCK_FILE}):
        raise BadInput(f"{out} contains other files. Choose a new folder.")


def require_empty(out: Path) -> None:
    if is_locked(out):
        raise _make_busy_error(out)
    _refuse_other_work(out)


@contextlib.contextmanager
def lock(out: Path, *, must_be_empty: bool = False) -> Iterator[None]:
    """Make the folder, and keep other runs out of it until the block ends."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        file = (out / _LOCK_FILE).open("ab")
    except OSError as error:
        raise BadInput(f"Cannot write to {out}: {error.strerror}.") from None
    with file:
        has_lock = files.try_lock(file.fileno(), fcntl.LOCK_EX)
        # A file with no name left is the lock of a run that ended just now.
        if not has_lock or os.fstat(file.fileno()).st_nlink == 0:
            raise _make_busy_error(out)
        try:
            if must_be_empty:
                _refuse_other_work(out)
            yield
        finally:
            (out / _LOCK_FILE).unlink(missing_ok=True)


def is_locked(out: Path) -> bool:
    try:
        with (out / _LOCK_FILE).open("rb") as file:
            return not files.try_lock(file.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def move_earlier_run(out: Path, notebooks: Sequence[str]) -> None:
    """Move an earlier run into a folder of its own, and refuse to write over anything else."""
    earlier: list[Path] = []
    if (out / results.FILE_NAME).exists():
        listed = {lesson.name for lesson in results.load(out).lessons}
        earlier = [out / results.FILE_NAME, *(p for p in out.glob("*.ipynb") if p.stem in listed)]
    for path in (out / name for name in notebooks):
        if path.exists() and path not in earlier:
            raise BadInput(f"{path} exists, and no run wrote it. Choose another --out.")
    if earlier:
        kept = next(p for n in itertools.count(1) if not (p := out / f"earlier-{n}").exists())
        kept.mkdir()
        for path in earlier:
            path.rename(kept / path.name)
