"""Whose code a file is, and which line of the reader's is running."""

import os
import sys
import sysconfig
import traceback
from functools import cache
from pathlib import Path
from types import FrameType

from labutils.run.probes import get_request
from labutils.run.record import Location

CELL_SEPARATOR = ":cell "
"""`run.notebook` compiles each cell under the notebook's path, this text, and the cell's number."""
MODULE_CALL = "_call_impl"
"""The method of PyTorch's that calls a module and its hooks."""
OUR_FOLDER = f"{Path(__file__).parents[2]}{os.sep}"
_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), "<")
_SELF_DIRECTED_TORCH = ("torch/distributed/", "torch/optim/")
_START_FOLDER = os.getcwd()


def _is_installed(filename: str) -> bool:
    return "site-packages" in filename or "dist-packages" in filename


@cache
def find_readers_file(filename: str) -> tuple[str, int | None] | None:
    """Return the path to report for a file of the reader's, and its cell. None for a library's."""
    filename, _, cell = filename.partition(CELL_SEPARATOR)
    root, path = get_request().start_folder, os.path.normpath(os.path.join(_START_FOLDER, filename))
    if path != os.path.normpath(os.path.join(root, get_request().script)):
        if _is_installed(filename) or filename.startswith((OUR_FOLDER, *_STANDARD_LIBRARY)):
            return None
    if path.startswith(root + os.sep):
        path = os.path.relpath(path, root)
    return path, int(cell) if cell.isdecimal() else None


@cache
def is_library_file(filename: str) -> bool:
    """Whether its code acts on its own account. Most of PyTorch does only what its caller asked."""
    if not _is_installed(filename) or filename.startswith(OUR_FOLDER):
        return False
    within = filename.rpartition("-packages/")[2]
    return not within.startswith("torch/") or within.startswith(_SELF_DIRECTED_TORCH)


def locate_line(filename: str, line: int) -> Location | None:
    """Return None unless the file is the reader's."""
    found = find_readers_file(filename)
    return Location(found[0], line, found[1]) if found else None


def locate_caller(frame: FrameType | None = None) -> Location | None:
    """Return the innermost line of the reader's on the stack."""
    frame = frame or sys._getframe(1)
    while frame:
        filename = frame.f_code.co_filename
        if find_readers_file(filename):
            return locate_line(filename, frame.f_lineno)
        frame = frame.f_back
    return None


def locate_caller_or_script() -> Location:
    """As `locate_caller`, but a run of a library's own module has a location too."""
    return locate_caller() or Location(get_request().script, 1)


def locate_error(error: BaseException) -> Location | None:
    """Return the innermost line of the reader's that the error has passed through."""
    found = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        found = locate_line(frame.f_code.co_filename, line) or found
    return found


def locate_direct_caller() -> Location | None:
    """As `locate_caller`, but None if an installed package is between that line and us."""
    for frame, line in traceback.walk_stack(None):
        filename = frame.f_code.co_filename
        if location := locate_line(filename, line):
            return location
        if _is_installed(filename) and not filename.startswith(OUR_FOLDER):
            break
    return None


def list_callers() -> list[Location]:
    """Return the reader's lines on the stack, but none of a compiled function.

    Such a function does not run line by line, so its lines say nothing about how it ended.
    """
    found: list[Location] = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        filename = frame.f_code.co_filename
        if unit := find_readers_file(filename):
            found.append(Location(unit[0], frame.f_lineno, unit[1]))
        elif "_dynamo" in filename:
            found.clear()
        frame = frame.f_back
    return found


def is_loading_data() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return any("torch/utils/data/" in frame.f_code.co_filename for frame in frames)


def is_ours(frame: FrameType | None) -> bool:
    return frame is not None and frame.f_code.co_filename.startswith(OUR_FOLDER)
