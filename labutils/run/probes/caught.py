"""Record the failures that do not end a process: logged errors, and children that fail."""

import functools
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import ParamSpec, TypeVar

from labutils.rehearsal.schemas import FindingKind
from labutils.run.errors import convert_exception
from labutils.run.probes import stack
from labutils.run.probes.recorder import get_recorder, guard
from labutils.run.record import Detail, LoggedError

P = ParamSpec("P")
R = TypeVar("R")
_SEEN = "_seen_by_labutils"
"""A mark on the error. To keep the error itself would keep its frames' tensors alive."""


def _get_words(error: Exception) -> str:
    """Return the first words of its text that are spelt the same within a `repr`."""
    found = re.search(r"\w[\w ]*", str(error))
    return found[0] if found else ""


@guard
def _note_logged(error: Exception, written: object) -> None:
    if not any(mark and mark in str(written) for mark in (type(error).__name__, _get_words(error))):
        return
    setattr(error, _SEEN, True)
    location, trace = stack.locate_error(error), error.__traceback__
    # A script ends a loop with StopIteration, or with a class of its own, on purpose.
    home = getattr(sys.modules.get(type(error).__module__), "__file__", None)
    is_meant = isinstance(error, StopIteration) or (home and stack.find_readers_file(home))
    if location and trace and not is_meant:
        record = get_recorder().record
        caught_at = stack.locate_line(trace.tb_frame.f_code.co_filename, trace.tb_lineno)
        others = [one for one in record.logged_errors if one.error.location != location]
        logged = LoggedError(convert_exception(error, location), caught_at, record.work_count)
        record.logged_errors = [*others, logged]


def _watch_output(write: Callable[P, R]) -> Callable[P, R]:
    """An error counts as logged if its type or its text is written while it is being handled."""

    @functools.wraps(write)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        error = sys.exc_info()[1]
        if isinstance(error, Exception) and not hasattr(error, _SEEN):
            _note_logged(error, args)
        return write(*args, **kwargs)

    return call


def _note_child(program: str, status: int | None, is_python: bool) -> None:
    location = stack.locate_direct_caller()  # a library looks after its own children
    if location and status not in (None, 0, -signal.SIGTERM):
        message = f"A child, {program}, ended with status {status}. Its own output should say why."
        detail = Detail.PYTHON_CHILD if is_python else None
        get_recorder().add(FindingKind.CHILD_FAILED, message, location, detail=detail)


def _note_command(command: object, status: int) -> None:
    """Keep only the program's name, since its arguments may hold a secret."""
    words = map(str, command) if isinstance(command, (list, tuple)) else str(command).split()
    names = [os.path.basename(word) for word in words if "=" not in word]
    is_python = any(name.startswith(("python", "torchrun")) or name[-3:] == ".py" for name in names)
    _note_child(next(iter(names), ""), status, is_python)


def _watch_children() -> None:
    wait, system, join = subprocess.Popen.wait, os.system, BaseProcess.join

    @functools.wraps(wait)
    def wait_and_note(child: subprocess.Popen[bytes], timeout: float | None = None) -> int:
        status = wait(child, timeout)
        _note_command(child.args, status)
        return status

    @functools.wraps(system)
    def run_and_note(command: str) -> int:
        result = system(command)
        if result > 0:
            _note_command(command, os.waitstatus_to_exitcode(result))
        return result

    @functools.wraps(join)
    def join_and_note(child: BaseProcess, timeout: float | None = None) -> None:
        join(child, timeout)
        _note_child(child.name, child.exitcode, is_python=True)

    subprocess.Popen.wait = wait_and_note  # type: ignore[method-assign,assignment]
    os.system = run_and_note  # type: ignore[assignment]
    BaseProcess.join = join_and_note  # type: ignore[method-assign,assignment]


def install() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.write = _watch_output(stream.write)  # type: ignore[method-assign]
    logging.setLogRecordFactory(_watch_output(logging.getLogRecordFactory()))
    _watch_children()
