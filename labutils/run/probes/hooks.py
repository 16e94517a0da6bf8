"""Make a measurement safe to call from one of PyTorch's hooks."""

import os
from collections.abc import Callable
from typing import ParamSpec

import torch

from labutils.rehearsal import settings
from labutils.run.probes.recorder import guard
from labutils.system import import_hooks

P = ParamSpec("P")
_COMPILER = "torch._dynamo"


def is_capturing_graph(device: torch.device) -> bool:
    """Whether operators are being traced or captured, so that no value may be read."""
    # PyTorch has no public way to ask about `torch.func`. Every release since 2.0 has this one.
    if torch.jit.is_tracing() or torch._C._are_functorch_transforms_active():
        return True
    if device.type == "cpu" or os.environ.get(settings.TARGET):
        return False
    ask = getattr(getattr(torch, device.type, None), "is_current_stream_capturing", None)
    return bool(ask and ask())


def make_hook(measure: Callable[P, None]) -> Callable[P, None]:
    """`torch.compile` does not trace the result, and so it measures nothing in compiled code."""
    guarded = guard(measure)

    def hide_from_compiler() -> None:
        nonlocal guarded
        guarded = torch.compiler.disable(guarded)

    def hook(*args: P.args, **kwargs: P.kwargs) -> None:
        if not torch.compiler.is_compiling():
            guarded(*args, **kwargs)

    import_hooks.after_import(_COMPILER, hide_from_compiler)  # importing it takes a second
    return hook
