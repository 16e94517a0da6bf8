"""Device tensors whose bytes are a CPU storage.

A device tensor is a plain `torch.Tensor`, not a subclass, so views, `nn.Parameter`, tied weights
and `torch.compile` need no help. Its storage carries a `_Block`, which owns the CPU storage.
"""

from typing import Any

import torch

from labutils.rehearsal.device import card, private

_CPU = torch.device("cpu")
_empty = torch.empty  # before `runtime.py` or a vendor's shim wraps it


class _Block:
    """Keeps a CPU storage alive, and counts it as device memory meanwhile."""

    __slots__ = ("host", "nbytes", "owner")

    def __init__(self, host: torch.UntypedStorage) -> None:
        self.host, self.nbytes = host, host.nbytes()
        self.owner = owner = card.current()
        owner.allocations += 1
        owner.in_use += self.nbytes
        if owner.in_use > owner.peak:
            owner.peak = owner.in_use
        if self.nbytes > owner.largest:
            owner.largest = self.nbytes

    def __del__(self) -> None:
        self.owner.frees += 1
        self.owner.in_use -= self.nbytes


def device_storage(host: torch.UntypedStorage, device: torch.device) -> Any:
    block = _Block(host)
    storage = private.storage_at(host.data_ptr(), device, block.nbytes)
    storage._block = block
    return storage


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor over the same bytes."""
    host = _empty(0, dtype=tensor.dtype, device=_CPU)
    block = getattr(tensor.untyped_storage(), "_block", None)
    if block is None:
        raise NotImplementedError("The rehearsal cannot read a storage that it did not allocate.")
    host.set_(block.host, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        private.copy_lazy_bits(tensor, host)
    return host


def on_device(host: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A device tensor that takes over the bytes of `host`."""
    if host.layout is not torch.strided or host.is_nested or host.is_quantized:
        raise NotImplementedError("The rehearsal has no sparse, nested or quantised tensors.")
    tensor = private.blank(device, host.dtype)
    storage = device_storage(host.untyped_storage(), device)
    private.point(tensor, storage, host.storage_offset(), host.shape, host.stride())
    if host.is_conj() or host.is_neg():
        private.copy_lazy_bits(host, tensor)
    return tensor


def follow(tensor: torch.Tensor, host: torch.Tensor) -> None:
    """After a kernel wrote to `host`, give `tensor` any new shape or storage that it got."""
    storage: Any = tensor.untyped_storage()
    written = host.untyped_storage()
    if written is not storage._block.host or written.nbytes() != storage._block.nbytes:
        storage = device_storage(written, tensor.device)
    elif host.shape == tensor.shape and host.stride() == tensor.stride():
        return
    private.point(tensor, storage, host.storage_offset(), host.shape, host.stride())
