"""What outlives a kernel: the chosen target and the reference runs."""

import dataclasses
import hashlib
import os
import re
import sys
import time
from importlib import metadata
from pathlib import Path

from labutils import targets
from labutils.errors import BadInput
from labutils.parity import curves
from labutils.system import files

HOME = "LABUTILS_HOME"
# Resolved now, since a lesson moves to its scratch folder.
FIRST_FOLDER = Path.cwd()


def home() -> Path:
    try:
        return FIRST_FOLDER / files.expand_user(os.environ.get(HOME) or "~/.labutils")
    except BadInput as error:
        raise BadInput(f"{error} Set {HOME} to a folder of yours.") from None


def not_saved(what: str, error: OSError) -> str:
    return f"{what} not saved in {home()}: {error.strerror}. Set {HOME} to a folder you can write."


def set_aside(path: Path, error: BadInput) -> None:
    kept = path.with_name(f"{path.name}.{time.time_ns()}.unreadable")
    try:
        path.rename(kept)
        fate = f"It is now {kept.name}"
    except OSError:  # another kernel was quicker, or the folder cannot be written
        fate = "It is left as it is"
    print(f"{error} {fate}, and the lesson goes on without it.", file=sys.stderr)


def chosen_target() -> str | None:
    path = home() / "choice.json"
    try:
        if not os.path.exists(path):
            return None
        return targets.get(files.read(path, target=str)["target"]).name
    except BadInput as error:
        set_aside(path, error)
        return None


def choose_target(name: str) -> None:
    files.write(home() / "choice.json", {"target": targets.get(name).name})


def _reference_path(script: Path, epochs: int) -> Path:
    """A reference holds only for the script, length and torch that made it.

    A barrier changes no loss, so a reference that was made without that line still holds.
    """
    source = re.sub(rb"(?m)^ *dist\.barrier\(\).*\n", b"", script.read_bytes())
    made_by = f"{source!r} {epochs} {metadata.version('torch')}"
    return home() / f"reference-{hashlib.sha256(made_by.encode()).hexdigest()[:12]}.json"


def save_reference(run: curves.Run, script: Path, epochs: int) -> bool:
    made_by = {"script": script.name, "epochs": epochs, "torch": metadata.version("torch")}
    try:
        files.write(_reference_path(script, epochs), {**made_by, **dataclasses.asdict(run)})
    except OSError as error:
        print(not_saved("Reference", error), file=sys.stderr)
        return False
    return True


def load_reference(target: str, script: Path, epochs: int) -> curves.Run | None:
    path = _reference_path(script, epochs)
    try:
        return curves.load(path, target, "hardware") if os.path.exists(path) else None
    except BadInput as error:
        set_aside(path, error)
        return None
