"""Device tensors whose bytes are a CPU storage.

A device tensor is a plain `torch.Tensor`, not a subclass, so views, `nn.Parameter`, tied weights
and `torch.compile` need no help. Its storage points into a CPU storage, and keeps that alive.
"""

from typing import Any

import psutil
import torch

from labutils.rehearsal import errors
from labutils.rehearsal.device import card, private

_CPU = torch.device("cpu")
_empty = torch.empty  # before `pinning.py` or a vendor's shim wraps it
_HOST_SIZE = psutil.virtual_memory().total
DENSE_ONLY = "The rehearsal has no sparse, nested or quantised tensors."


def make_room(size: int, device: torch.device, operator: str) -> None:
    """Fail before a result is computed, if it cannot fit the card or this computer."""
    card.current().require(size, device.index)
    if size > _HOST_SIZE and "empty" not in operator:  # memory that is never written costs nothing
        raise errors.MemoryError(
            f"{operator} needs {size / 2**30:.1f} GiB. That fits the card, but a rehearsal uses "
            f"this computer's {_HOST_SIZE / 2**30:.1f} GiB. Rehearse a smaller model or batch."
        )


def device_storage(host: torch.UntypedStorage, device: torch.device) -> Any:
    plugged = card.current()
    ledger = plugged.ledgers[device.index]
    plugged.require(host.nbytes() - ledger.size_of(host), device.index)
    ledger.add(host, host.nbytes())
    storage = private.storage_at(host.data_ptr(), device, host.nbytes())
    storage._host = host
    return storage


def _host_storage(storage: Any) -> Any:
    try:
        return storage._host
    except AttributeError:  # PyTorch made this one over the bytes of one of ours, as pickling does
        return private.storage_at(storage.data_ptr(), _CPU, storage.nbytes())


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor over the same bytes."""
    host = _empty(0, dtype=tensor.dtype, device=_CPU)
    storage = _host_storage(tensor.untyped_storage())
    host.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        private.copy_lazy_bits(tensor, host)
    return host


def readable(tensor: torch.Tensor) -> torch.Tensor:
    """Its values, at no cost to the counts if it has bytes of its own."""
    is_plain = type(tensor) is torch.Tensor or isinstance(tensor, torch.nn.Parameter)
    has_bytes = is_plain and not tensor.is_cpu and hasattr(tensor.untyped_storage(), "_host")
    return on_host(tensor) if has_bytes else tensor.detach()


def on_device(host: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A device tensor that takes over the bytes of `host`."""
    if host.layout is not torch.strided or host.is_nested or host.is_quantized:
        raise errors.NotImplementedError(DENSE_ONLY)
    tensor = private.blank(device, host.dtype)
    storage = device_storage(host.untyped_storage(), device)
    private.point(tensor, storage, host.storage_offset(), host.shape, host.stride())
    if host.is_conj() or host.is_neg():
        private.copy_lazy_bits(host, tensor)
    return tensor


def resize(storage: Any, size: int) -> None:
    """Give a storage new bytes, which every tensor over it then sees. FSDP frees weights so."""
    host, device = _host_storage(storage), storage.device
    if size == storage.nbytes():
        return
    card.current().require(size - storage.nbytes(), device.index)
    if not private.CAN_SWAP_STORAGE:
        private.report_size(storage, size, most=host.nbytes())
        card.current().ledgers[device.index].add(host, size)
        return
    resized, kept = torch.UntypedStorage(size), min(size, host.nbytes())
    resized[:kept].copy_(host[:kept])
    card.current().ledgers[device.index].add(host, 0)
    private.take_over(storage, device_storage(resized, device))
    storage._host = resized


def follow(tensor: torch.Tensor, host: torch.Tensor) -> None:
    """After a kernel wrote to `host`, give `tensor` any new shape or storage that it got."""
    storage: Any = tensor.untyped_storage()
    written = host.untyped_storage()
    if written.data_ptr() != storage.data_ptr() or written.nbytes() != storage.nbytes():
        storage = device_storage(written, tensor.device)
    elif host.shape == tensor.shape and host.stride() == tensor.stride():
        return
    private.point(tensor, storage, host.storage_offset(), host.shape, host.stride())
