"""Run Triton kernels on the rehearsal's device, with Triton's own interpreter."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from labutils.rehearsal import errors


def import_for_interpreter(load: Callable[[], None]) -> None:
    """Triton reads the variable each time that it defines a kernel, beginning with its own."""
    os.environ["TRITON_INTERPRET"] = "1"
    load()


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise errors.RuntimeError("A rehearsal needs Triton 3.6 or newer to run a kernel.")


def install() -> None:
    """Call it when both torch and Triton have been imported."""
    interpreter = importlib.import_module("triton.runtime.interpreter")
    if tuple(map(int, sys.modules["triton"].__version__.split(".")[:2])) >= (3, 6):
        importlib.import_module(f"{__name__}.launch").install()
    else:
        interpreter.InterpretedFunction.__getitem__ = interpreter.InterpretedFunction.run = _refuse
