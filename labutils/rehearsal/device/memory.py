"""Device tensors whose bytes are a CPU storage.

A device tensor is a plain `torch.Tensor`, not a subclass, so views, `nn.Parameter`, tied weights
and `torch.compile` need no help. Its storage points into a CPU storage, and keeps that alive.
"""

from typing import Any

import torch

from labutils.rehearsal.device import card, private

_CPU = torch.device("cpu")
_empty = torch.empty  # before `pinning.py` or a vendor's shim wraps it


def device_storage(host: torch.UntypedStorage, device: torch.device) -> Any:
    card.current().ledger.add(host)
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
    if written.data_ptr() != storage.data_ptr() or written.nbytes() != storage.nbytes():
        storage = device_storage(written, tensor.device)
    elif host.shape == tensor.shape and host.stride() == tensor.stride():
        return
    private.point(tensor, storage, host.storage_offset(), host.shape, host.stride())
