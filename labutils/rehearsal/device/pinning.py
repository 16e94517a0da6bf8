"""Pinned memory, as a mark on an ordinary CPU storage. The hook has no allocator for it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device

from labutils.rehearsal.device import private

_FACTORIES = "empty empty_like zeros ones full tensor arange rand randn randint randperm"


def _mark(tensor: torch.Tensor) -> torch.Tensor:
    if not tensor.is_cpu:
        raise RuntimeError(f"cannot pin '{tensor.type()}' only dense CPU tensors can be pinned")
    tensor.untyped_storage()._pinned = True  # type: ignore[attr-defined]
    return tensor


def _is_pinned(tensor: torch.Tensor, device: Any = None) -> bool:
    return hasattr(tensor.untyped_storage(), "_pinned")


def _pinning(factory: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    @functools.wraps(factory)
    def create(*args: Any, pin_memory: bool | None = False, **kwargs: Any) -> torch.Tensor:
        tensor = factory(*args, **kwargs)
        return _mark(tensor) if pin_memory else tensor

    return create


@functools.cache
def allow_from_cpp() -> None:
    """Let DDP pin a buffer, as it does to find unused parameters. This slows CPU code a little."""
    create = _pinning(private.cpu_kernel("aten::empty_strided"))
    private.hide_from_dynamo(create)
    private.replace("aten::empty_strided", create, "CPU")


def install() -> None:
    private.register("aten::is_pinned", _is_pinned, "CPU")
    private.register("aten::_pin_memory", lambda tensor, device=None: _mark(tensor.clone()), "CPU")
    torch.utils._device._device_constructors()  # `with torch.device(...)` must know the originals
    for name in _FACTORIES.split():
        wrapper = _pinning(getattr(torch, name))
        setattr(torch, name, wrapper)
        torch.jit._builtins._register_builtin(wrapper, f"aten::{name}")
