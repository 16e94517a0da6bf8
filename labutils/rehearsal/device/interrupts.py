"""Raise Ctrl-C only where it cannot abort the process (see `guard.py` for why it might)."""

import _thread
import contextlib
import signal
import threading
import time
from collections.abc import Iterator

_PATIENCE = 0.1
_last_operator = 0.0
_waiting = 0.0
"""When a Ctrl-C arrived that is still to be raised, or zero."""


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def safe_point() -> None:
    """Called as each operator starts."""
    global _last_operator, _waiting
    _last_operator = time.monotonic()
    if _waiting and _in_main_thread():
        _waiting = 0.0
        raise KeyboardInterrupt


def _insist(thread: int, arrived: float) -> None:
    time.sleep(_PATIENCE)
    if _waiting == arrived:  # no operator came to raise it
        signal.pthread_kill(thread, signal.SIGINT)


def _handler(number: int, frame: object) -> None:
    """While operators are running, leave the exception to the next one."""
    global _waiting
    now = time.monotonic()
    if _waiting or now - _last_operator > _PATIENCE:
        _waiting = 0.0
        raise KeyboardInterrupt
    _waiting = now
    _thread.start_new_thread(_insist, (threading.get_ident(), now))


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, whoever handles it."""
    handler = signal.getsignal(signal.SIGINT)
    if not _in_main_thread() or not callable(handler):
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


def install() -> None:
    if _in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _handler)
