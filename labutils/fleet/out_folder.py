"""The folder that a run writes to: one run at a time, and nothing written over."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from labutils.errors import BadInput
from labutils.system import files

RESULTS = "results.json"
UNFINISHED = "the run had not finished when this was written"
"""The reason of each lesson that is still to come. Only a run that was killed leaves it behind."""
_LOCK = ".running"


def _busy(out: Path) -> BadInput:
    return BadInput(f"Another run is writing to {out}. Wait, or choose another --out.")


def _refuse_other_work(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(path.name != _LOCK for path in out.iterdir())):
        raise BadInput(f"{out} holds other work. Choose a new folder.")


def require_empty(out: Path) -> None:
    if is_claimed(out):
        raise _busy(out)
    _refuse_other_work(out)


@contextlib.contextmanager
def claim(out: Path, empty: bool = False) -> Iterator[None]:
    """Make the folder, and keep other runs out of it until the block ends."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = (out / _LOCK).open("ab")
    except OSError as error:
        raise BadInput(f"Cannot write to {out}: {error.strerror}.") from None
    with lock:
        has_lock = files.try_lock(lock.fileno(), fcntl.LOCK_EX)
        # A file with no name left is the lock of a run that ended just now.
        if not has_lock or os.fstat(lock.fileno()).st_nlink == 0:
            raise _busy(out)
        try:
            if empty:
                _refuse_other_work(out)
            yield
        finally:
            (out / _LOCK).unlink(missing_ok=True)


def is_claimed(out: Path) -> bool:
    try:
        with (out / _LOCK).open("rb") as lock:
            return not files.try_lock(lock.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def make_room(out: Path, notebooks: Sequence[str]) -> None:
    """Move an earlier run into a folder of its own, and refuse to write over anything else."""
    earlier: list[Path] = []
    if (out / RESULTS).exists():
        try:
            listed = {entry["name"] for entry in files.read(out / RESULTS, lessons=list)["lessons"]}
        except (KeyError, TypeError):
            raise BadInput(f"{out / RESULTS} is damaged. Choose another --out.") from None
        earlier = [out / RESULTS, *(p for p in out.glob("*.ipynb") if p.stem in listed)]
    for path in (out / name for name in notebooks):
        if path.exists() and path not in earlier:
            raise BadInput(f"{path} exists, and no run wrote it. Choose another --out.")
    if earlier:
        kept = next(p for n in itertools.count(1) if not (p := out / f"earlier-{n}").exists())
        kept.mkdir()
        for path in earlier:
            path.rename(kept / path.name)
