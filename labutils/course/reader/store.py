"""What outlives a kernel: the chosen target and the reference runs."""

import dataclasses
import hashlib
import os
import re
import sys
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TypeVar

import msgspec

from labutils import targets
from labutils.errors import BadInput
from labutils.run import losses
from labutils.system import files
from labutils.targets import Mode

T = TypeVar("T")
HOME = "LABUTILS_HOME"
# Resolved now, since a lesson moves to its scratch folder.
FIRST_FOLDER = Path.cwd()


class _Choice(msgspec.Struct):
    target: str


def get_home() -> Path:
    try:
        return FIRST_FOLDER / files.expand_user(os.environ.get(HOME) or "~/.labutils")
    except BadInput as error:
        raise BadInput(f"{error} Set {HOME} to a folder of yours.") from None


def describe_save_error(what: str, error: OSError) -> str:
    return (
        f"{what} not saved in {get_home()}: {error.strerror}. Set {HOME} to a folder you can write."
    )


def load_or_set_aside(path: Path, load: Callable[[Path], T]) -> T | None:
    """Load a stored file. Return None if it is missing, or is unreadable and so set aside."""
    try:
        return load(path) if os.path.exists(path) else None
    except BadInput as error:
        kept = path.with_name(f"{path.name}.{time.time_ns()}.unreadable")
        try:
            path.rename(kept)
            fate = f"It is now {kept.name}"
        except OSError:  # another kernel was quicker, or the folder cannot be written
            fate = "It is left as it is"
        print(f"{error} {fate}, and the lesson goes on without it.", file=sys.stderr)
        return None


def read_chosen_target() -> str | None:
    def load(path: Path) -> str:
        return targets.get(files.load(path, _Choice).target).name

    return load_or_set_aside(get_home() / "choice.json", load)


def choose_target(name: str) -> None:
    files.write(get_home() / "choice.json", {"target": targets.get(name).name})


def _find_reference_path(script: Path, epochs: int) -> Path:
    """A reference holds only for the script, length and torch that made it.

    A barrier changes no loss, so a reference that was made without that line still holds.
    """
    source = re.sub(rb"(?m)^ *dist\.barrier\(\).*\n", b"", script.read_bytes())
    made_by = f"{source!r} {epochs} {metadata.version('torch')}"
    return get_home() / f"reference-{hashlib.sha256(made_by.encode()).hexdigest()[:12]}.json"


def save_reference(run: losses.LossCurve, script: Path, epochs: int) -> bool:
    made_by = {"script": script.name, "epochs": epochs, "torch": metadata.version("torch")}
    try:
        files.write(_find_reference_path(script, epochs), {**made_by, **dataclasses.asdict(run)})
    except OSError as error:
        print(describe_save_error("Reference", error), file=sys.stderr)
        return False
    return True


def load_reference(target: str, script: Path, epochs: int) -> losses.LossCurve | None:
    path = _find_reference_path(script, epochs)
    return load_or_set_aside(path, lambda path: losses.load(path, target, Mode.HARDWARE))
