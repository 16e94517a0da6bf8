"""Keep Ctrl-C, or an exception in a backward pass, from aborting the process.

PyTorch asks the Python hook for its device type from C++ code that may not throw. If that call
fails, the process aborts. It fails when Ctrl-C is raised during it, and when an exception from a
backward hook is still on its way up. So during a backward pass the answer puts such an exception
aside, to be raised when the pass has ended. At other times a C function answers, which is quicker.
"""

import _thread
import contextlib
import ctypes
import itertools
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from labutils.rehearsal import events
from labutils.rehearsal.device import private
from labutils.rehearsal.patching import patch

_MAX_DELAY_SECONDS = 0.1
# After any call into Python's own library, ctypes raises the pending exception.
_raise_pending_error = ctypes.pythonapi["Py_IsInitialized"]
_last_operator_time = 0.0


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def raise_pending_interrupt() -> None:
    """Raise a Ctrl-C that was held back. It is safe to do so as an operator starts."""
    global _last_operator_time
    _last_operator_time = time.monotonic()
    if events.held_interrupt_time and _is_main_thread():
        events.held_interrupt_time = 0.0
        raise KeyboardInterrupt


def _resend_interrupt(thread: int, arrived: float) -> None:
    time.sleep(_MAX_DELAY_SECONDS)
    if events.held_interrupt_time == arrived:  # no operator came to raise it
        signal.pthread_kill(thread, signal.SIGINT)


def _handle_interrupt(number: int, frame: object) -> None:
    """While operators are running, leave the exception to the next one."""
    now = time.monotonic()
    if events.held_interrupt_time or now - _last_operator_time > _MAX_DELAY_SECONDS:
        events.held_interrupt_time = 0.0
        raise KeyboardInterrupt
    events.held_interrupt_time = now
    _thread.start_new_thread(_resend_interrupt, (threading.get_ident(), now))


def _take_over_interrupts() -> None:
    show_error = sys.excepthook

    def show_first_cause(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """Ctrl-C ends a loader's workers at once, which can fail the script while we wait."""
        try:
            raise_pending_interrupt()
        except KeyboardInterrupt as interrupt:
            show_error(KeyboardInterrupt, interrupt.with_traceback(trace), trace)
            sys.exit(128 + signal.SIGINT)
        show_error(kind, error, trace)

    sys.excepthook = show_first_cause
    signal.signal(signal.SIGINT, _handle_interrupt)


@contextlib.contextmanager
def _defer_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, whoever handles it."""
    handler = signal.getsignal(signal.SIGINT)
    if not _is_main_thread() or not callable(handler):
        yield
        return
    arrived: list[int] = []
    try:
        signal.signal(signal.SIGINT, lambda number, frame: arrived.append(number))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            signal.raise_signal(signal.SIGINT)


def install(guard: Any) -> None:
    """Give the hook's device guard its `type_` method, and take over Ctrl-C."""
    set_aside: list[BaseException] = []
    run_backward = getattr(*private.RUN_BACKWARD)

    def get_type_safely() -> object:
        try:
            _raise_pending_error()
        except BaseException as error:
            set_aside.append(error)
        return private.DEVICE_TYPE

    @patch(*private.RUN_BACKWARD)
    def backward(*args: object, **kwargs: object) -> object:
        with _defer_interrupts():
            before, guard.type_ = guard.type_, get_type_safely
            try:
                return run_backward(*args, **kwargs)
            except BaseException:
                if set_aside:
                    raise set_aside.pop() from None
                raise
            finally:
                guard.type_ = before

    guard.type_ = itertools.repeat(private.DEVICE_TYPE).__next__
    if _is_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _take_over_interrupts()
