"""The optional probes of mixed precision."""

import functools
import inspect
import sys
from typing import Any

import torch

from labutils import targets
from labutils.run.probes import get_request, stack
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.steps import AfterStep
from labutils.run.record import Location, ProcessRecord, Scaler
from labutils.system import import_hooks


def _watch_first_backward() -> None:
    backward = torch.autograd.backward

    def run_first_backward(loss: object, *args: object, **kwargs: object) -> None:
        torch.autograd.backward = backward
        if isinstance(loss, torch.Tensor):
            get_recorder().record.scaling.first_loss = loss.detach().sum().item()
        backward(loss, *args, **kwargs)  # type: ignore[arg-type]

    torch.autograd.backward = run_first_backward  # type: ignore[assignment]


def _watch_first_autocast() -> None:
    initialize = torch.autocast.__init__

    @functools.wraps(initialize)
    def note_line(*args: Any, **kwargs: Any) -> None:
        scaling = get_recorder().record.scaling
        scaling.autocast = scaling.autocast or stack.locate_caller_or_script()
        initialize(*args, **kwargs)

    torch.autocast.__init__ = note_line  # type: ignore[method-assign]


def _require_no_device_as_scale(scaler_type: type, first: object) -> None:
    """A vendor's scaler would store the device as its scale, and fail on a later line."""
    _, name, *_ = inspect.signature(scaler_type.__init__).parameters  # type: ignore[misc]
    if name == "init_scale" and isinstance(first, str | torch.device):
        raise TypeError(
            f"This scaler takes no device. Its first argument is init_scale, which must be a "
            f"number, and it was given {first!r}."
        )


def watch_scaling() -> AfterStep:
    scalers: list[tuple[torch.amp.GradScaler, Location]] = []

    def create(cls: type[torch.amp.GradScaler], *args: object, **_: object) -> object:
        if args:
            _require_no_device_as_scale(cls, args[0])
        scaler = object.__new__(cls)
        scalers.append((scaler, stack.locate_caller_or_script()))
        return scaler

    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        device = getattr(torch, weights[0].device.type)
        vendors_type = getattr(getattr(device, "amp", None), "GradScaler", ())
        record.scaling.has_bfloat16 = getattr(device, "is_bf16_supported", lambda: True)()
        record.scaling.scalers = [
            Scaler(location, isinstance(scaler, vendors_type))
            for scaler, location in scalers
            if scaler.is_enabled()
        ]

    _watch_first_autocast()
    _watch_first_backward()
    # A vendor's subclass may never call its parent's `__init__`.
    torch.amp.GradScaler.__new__ = staticmethod(create)  # type: ignore[assignment,method-assign]
    return update


def hide_bfloat16() -> None:
    target = targets.get(get_request().target)
    module = f"{target.plugin}.{target.name}"

    def replace_answer() -> None:
        vars(sys.modules[module])["is_bf16_supported"] = lambda *_, **__: False

    import_hooks.after_import(module, replace_answer)
