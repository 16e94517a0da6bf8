"""Keep an exception or a Ctrl-C from aborting the process.

PyTorch asks the Python hook for its device type from C++ code that may not throw. If that call
fails, the process aborts. It fails when Ctrl-C arrives during it, and when an exception from a
backward hook is still on its way up. So the answer normally comes from a C function, which never
sees a signal. During a backward pass it comes from one that puts such an exception aside, and
Ctrl-C waits until the pass has ended.
"""

import contextlib
import ctypes
import functools
import itertools
import signal
import threading
from collections.abc import Iterator
from typing import Any

import torch

_DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1
# After any call into Python's own library, ctypes raises the pending exception.
_raise_pending = ctypes.pythonapi["Py_IsInitialized"]


@contextlib.contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    arrived: list[int] = []
    signal.signal(signal.SIGINT, lambda number, frame: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            signal.raise_signal(signal.SIGINT)


def protect(guard: Any) -> None:
    """Give the hook's device guard its `type_` method."""
    aside: list[BaseException] = []
    run_backward = torch.autograd._engine_run_backward

    def careful_answer() -> Any:
        try:
            _raise_pending()
        except BaseException as error:
            aside.append(error)
        return _DEVICE_TYPE

    @functools.wraps(run_backward)
    def backward(*args: Any, **kwargs: Any) -> Any:
        with _ctrl_c_deferred():
            before, guard.type_ = guard.type_, careful_answer
            try:
                return run_backward(*args, **kwargs)
            except BaseException:
                if aside:
                    raise aside.pop() from None
                raise
            finally:
                guard.type_ = before

    guard.type_ = itertools.repeat(_DEVICE_TYPE).__next__
    torch.autograd._engine_run_backward = backward
