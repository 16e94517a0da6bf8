"""Keep an exception in a backward pass from aborting the process.

PyTorch asks the Python hook for its device type from C++ code that may not throw. If that call
fails, the process aborts. It fails when Ctrl-C is raised during it, and when an exception from a
backward hook is still on its way up. So during a backward pass the answer puts such an exception
aside, to be raised when the pass has ended. At other times a C function answers, which is quicker.
"""

import ctypes
import functools
import itertools
from typing import Any

import torch

from labutils.rehearsal.device import interrupts

_DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1
# After any call into Python's own library, ctypes raises the pending exception.
_raise_pending = ctypes.pythonapi["Py_IsInitialized"]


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
        with interrupts.deferred():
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
    interrupts.install()
