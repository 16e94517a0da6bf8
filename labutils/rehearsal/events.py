"""What the rehearsal tells a probe. Nothing here imports torch."""

import functools
from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Listener(Protocol):
    def on_torch_imported(self) -> None:
        """The plugin's stand-in has not been imported yet."""

    def on_device_added(self) -> None: ...

    def on_shim_enabled(self) -> None:
        """The vendor's shim now answers for CUDA."""

    def on_error(self, error: BaseException) -> None:
        """The device or a stand-in has raised this error, which the script may yet catch."""


listener: Listener | None = None
held_interrupt_time = 0.0
"""When a Ctrl-C arrived that is still to be raised, or zero."""


def announce_errors(function: Callable[P, R]) -> Callable[P, R]:
    """Wrap a function whose errors are the device's."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Exception as error:
            if listener:
                listener.on_error(error)
            raise

    return call
