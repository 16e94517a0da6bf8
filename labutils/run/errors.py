"""Turn an exception into a `RunError`, and tell whose fault it is."""

import dis
import re
import time
from pathlib import Path

from labutils.rehearsal.errors import NotModelled
from labutils.run.protection import ProtectedFileError
from labutils.run.record import ErrorCause, Location, RunError
from labutils.system.text import shorten, strip_colours

_MOST_CHARACTERS = 500
_ERROR_LINE = re.compile(r"^([\w.]*(?:Error|Exception))\b(?:: )?(.*)", re.M)
_OWN_TYPES = {NotModelled: ErrorCause.NOT_MODELLED, ProtectedFileError: ErrorCause.PROTECTED_FILE}
_OUR_FOLDER = str(Path(__file__).parents[1])
_RAISES_OR_CALLS = ("RAISE", "RERAISE", "CALL", "PRECALL", "CACHE", "WITH")
# A worker's error arrives as text, and PyTorch's have no types of their own. So words must do.
_WORDS = {
    # The host's memory is full, or the CPU lacks a kernel or a dtype that the card may have.
    ErrorCause.NOT_MODELLED: re.compile(
        r"DefaultCPUAllocator|\" not implemented for '|arguments from the '\w*CPU' backend"
        r"|^TypeError: .*\bPlaceholder\b"  # compiled code has refused a name that is not modelled
        # A vendor's fork of Triton has more names than Triton, and may be an older release.
        r"|(No module named|from|module) 'triton\.[\w.]+'"
    ),
    ErrorCause.MISSING: re.compile(
        r"No module named '\w+'|PackageNotFound|FileNotFoundError|URLError|\bConnectionError"
        r"|EntryNotFound|exit status 127|requires the \S+ library"
        r"|not compiled with CUDA|no NVIDIA driver|No CUDA GPUs"
    ),
    ErrorCause.OTHER_PROCESS: re.compile(
        r"by peer|DataLoader worker|signal|BrokenPipe|EOFError|Connection\w+Error|DistNetworkError"
    ),
}


def _find_own_cause(error: BaseException | None) -> ErrorCause | None:
    """A library may raise its own error in place of ours, so follow the chain."""
    seen = set()
    while error and id(error) not in seen:
        for error_type, cause in _OWN_TYPES.items():
            if isinstance(error, error_type):
                return cause
        if _is_our_crash(error):
            return ErrorCause.NOT_MODELLED
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None


def _is_our_crash(error: BaseException) -> bool:
    """Our own code failed, and neither raised the error on purpose nor passed on PyTorch's."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if not trace or not trace.tb_frame.f_code.co_filename.startswith(_OUR_FOLDER):
        return False
    if isinstance(error, RuntimeError):  # PyTorch's answer to an operator such as `@`
        return False
    instruction = dis.opname[trace.tb_frame.f_code.co_code[trace.tb_lasti]]
    return not instruction.startswith(_RAISES_OR_CALLS)


def _find_cause_by_words(type_name: str, message: str) -> ErrorCause:
    for cause, words in _WORDS.items():
        if words.search(f"{type_name}: {message}"):
            return cause
    return ErrorCause.SCRIPT


def _parse_last_error(output: str) -> RunError | None:
    """Return the last error in Python's tracebacks."""
    lines = _ERROR_LINE.findall(strip_colours(output))
    if not lines:
        return None
    type_name, message = lines[-1]
    cause = _find_cause_by_words(type_name, message)
    return RunError(type_name, shorten(message, _MOST_CHARACTERS), cause)


def convert_exception(error: BaseException, location: Location | None = None) -> RunError:
    text = strip_colours(str(error)).strip()
    type_name, message = type(error).__name__, re.sub(r":\s*\n\s*", ": ", text).partition("\n")[0]
    # A worker's or a spawned rank's error arrives as the text of its traceback.
    if "Traceback (most recent call last)" in text and (inner := _parse_last_error(text)):
        type_name, message = inner.type_name, inner.message
    cause = _find_own_cause(error) or _find_cause_by_words(type_name, message)
    failed_import = ""
    if type_name == "Unsupported" and "triton/runtime/" in text:
        cause = ErrorCause.NOT_MODELLED  # Dynamo can trace a compiled kernel, but not this one
    elif cause is ErrorCause.SCRIPT and isinstance(error.__context__, ModuleNotFoundError):
        cause = _find_cause_by_words("", str(error.__context__))  # a library's own words for it
        failed_import = error.__context__.name or ""
    message = shorten(message, _MOST_CHARACTERS)
    return RunError(type_name, message, cause, location, time.time(), failed_import)
