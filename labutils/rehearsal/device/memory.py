"""Device tensors whose bytes are a CPU storage.

A device tensor is a plain `torch.Tensor`, not a subclass, so views, `nn.Parameter`, tied weights
and `torch.compile` need no help. Its storage points into a CPU storage, and keeps that alive.
"""

import functools
from collections.abc import Callable
from typing import Any

import psutil
import torch
from torch import Tensor, UntypedStorage
from torch.types import Device

from labutils.rehearsal import errors, events
from labutils.rehearsal.device import private
from labutils.rehearsal.device.card import Card, current, is_on_card
from labutils.rehearsal.patching import patch

CPU = torch.device("cpu")
_empty = torch.empty  # before `install` or a vendor's shim wraps it
_HOST_BYTES = psutil.virtual_memory().total
DENSE_ONLY = "The rehearsal has no sparse, nested or quantised tensors."
_PINNING_FACTORIES = "empty empty_like zeros ones full tensor arange rand randn randint randperm"


def map_tensors(function: Callable[[Tensor], Tensor], value: Any) -> Any:
    """Apply `function` to each tensor in an operator's argument or result."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return type(value)([map_tensors(function, item) for item in value])
    return value


def check_result_fits(size: int, device: torch.device, operator: str) -> None:
    """Fail before a result is computed, if it cannot fit the card or this computer."""
    current().check_free_memory(size, device.index)
    if size > _HOST_BYTES and "empty" not in operator:  # memory that is never written costs nothing
        raise errors.MemoryError(
            f"{operator} needs {size / 2**30:.1f} GiB. That fits the card, but a rehearsal uses "
            f"this computer's memory, which is {_HOST_BYTES / 2**30:.1f} GiB. Rehearse a smaller "
            "model or batch."
        )


def make_device_storage(host: UntypedStorage, device: torch.device) -> UntypedStorage:
    card, size = current(), host.nbytes()
    counter = card.memory_counters[device.index]
    card.check_free_memory(size - counter.get_counted_size(host), device.index)
    counter.add(host, size)
    storage = private.wrap_pointer(host.data_ptr(), device, size)
    storage._host = host
    return storage


def _get_host_storage(storage: Any) -> UntypedStorage:
    try:
        return storage._host
    except AttributeError:  # PyTorch made this one over the bytes of one of ours, as pickling does
        return private.wrap_pointer(storage.data_ptr(), CPU, storage.nbytes())


def get_host_storage(tensor: Tensor) -> UntypedStorage:
    return _get_host_storage(tensor.untyped_storage())


def view_on_host(tensor: Tensor) -> Tensor:
    """Return a CPU tensor over the same bytes."""
    host = _empty(0, dtype=tensor.dtype, device=CPU)
    storage = _get_host_storage(tensor.untyped_storage())
    host.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    if tensor.is_conj() or tensor.is_neg():
        private.copy_lazy_bits(tensor, host)
    return host


def borrow_host_view(tensor: Tensor) -> Tensor:
    """As `view_on_host`, but quicker, because the next caller may get the very same tensor."""
    storage: Any = tensor.untyped_storage()
    if tensor.is_conj() or tensor.is_neg() or torch.is_inference_mode_enabled():
        return view_on_host(tensor)
    host = getattr(storage, "_last_view", None)
    is_same = host is not None and host.data_ptr() == tensor.data_ptr() and host.numel()
    if host is None or not is_same or _get_layout(host) != _get_layout(tensor):
        host = storage._last_view = view_on_host(tensor)
    return host


def _get_layout(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.shape, tensor.stride()


def peek(tensor: Tensor) -> Tensor:
    """Return its values, without running an operator on the device where that is possible."""
    is_plain = type(tensor) is Tensor or isinstance(tensor, torch.nn.Parameter)
    has_bytes = is_plain and not tensor.is_cpu and hasattr(tensor.untyped_storage(), "_host")
    return borrow_host_view(tensor) if has_bytes else tensor.detach()


def view_on_device(host: Tensor, device: torch.device) -> Tensor:
    """Return a device tensor that takes over the bytes of `host`."""
    if host.layout is not torch.strided or host.is_nested or host.is_quantized:
        raise errors.NotImplementedError(DENSE_ONLY)
    tensor = private.make_empty_tensor(device, host.dtype)
    storage = make_device_storage(host.untyped_storage(), device)
    private.set_storage(tensor, storage, like=host)
    if host.is_conj() or host.is_neg():
        private.copy_lazy_bits(host, tensor)
    return tensor


@events.announce_errors
def _resize(storage: Any, size: int) -> None:
    """Give a storage new bytes, which every tensor over it then sees. FSDP frees weights so."""
    host, device = _get_host_storage(storage), storage.device
    if size == storage.nbytes():
        return
    current().check_free_memory(size - storage.nbytes(), device.index)
    if not private.CAN_SWAP_STORAGE:
        private.fake_storage_size(storage, size, real_size=host.nbytes())
        current().memory_counters[device.index].add(host, size)
        return
    resized, kept = UntypedStorage(size), min(size, host.nbytes())
    resized[:kept].copy_(host[:kept])
    _replace_bytes(storage, resized)


def _replace_bytes(storage: Any, host: UntypedStorage) -> None:
    current().memory_counters[storage.device.index].add(_get_host_storage(storage), 0)
    private.swap_storage(storage, make_device_storage(host, storage.device))
    storage._host, storage._last_view = host, None


def move_to_shared_memory(storage: UntypedStorage) -> UntypedStorage:
    """Return the CPU storage behind it, which other processes can now map."""
    host = _get_host_storage(storage)
    if not host.is_shared():
        host = host.clone().share_memory_()
        _replace_bytes(storage, host)
    return host


def sync_layout(tensor: Tensor, host: Tensor) -> None:
    """After a kernel wrote to `host`, give `tensor` any new shape or storage that it got."""
    storage = tensor.untyped_storage()
    written = host.untyped_storage()
    if written.data_ptr() != storage.data_ptr() or written.nbytes() != storage.nbytes():
        storage = make_device_storage(written, tensor.device)
    elif host.shape == tensor.shape and host.stride() == tensor.stride():
        return
    private.set_storage(tensor, storage, like=host)


def _pin(tensor: Tensor) -> Tensor:
    """Mark an ordinary CPU storage as pinned. The hook has no allocator for pinned memory."""
    if not tensor.is_cpu:
        raise RuntimeError(f"cannot pin '{tensor.type()}' only dense CPU tensors can be pinned")
    tensor.untyped_storage()._pinned = True  # type: ignore[attr-defined]
    return tensor


def _is_pinned(tensor: Tensor, device: Device = None) -> bool:
    return hasattr(tensor.untyped_storage(), "_pinned")


def _add_pinning(factory: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(factory)
    def create(*args: object, pin_memory: bool | None = False, **kwargs: object) -> Tensor:
        tensor = factory(*args, **kwargs)
        return _pin(tensor) if pin_memory else tensor

    return create


def allow_pinning_from_cpp() -> None:
    """Let DDP pin a buffer, as it does to find unused parameters. This slows CPU code a little."""
    create = _add_pinning(private.get_cpu_kernel("aten::empty_strided"))
    private.register("aten::empty_strided", private.hide_from_dynamo(create), "CPU")


def install(card: Card) -> None:
    """Let storages be made and resized on the device, and CPU tensors be pinned."""
    original_new: Callable[..., UntypedStorage] = UntypedStorage.__new__
    original_resize = UntypedStorage.resize_

    def new(cls: type, *args: object, device: Any = None, **kwargs: object) -> UntypedStorage:
        if not is_on_card(device):
            return original_new(cls, *args, device=device, **kwargs)
        card.init()
        placed = torch.device(card.name, card.resolve_index(torch.device(device).index))
        return make_device_storage(original_new(cls, *args, **kwargs), placed)

    @patch(UntypedStorage, "resize_")
    def resize_(storage: UntypedStorage, size: int) -> UntypedStorage:
        if not is_on_card(storage.device):
            return original_resize(storage, size)
        _resize(storage, size)
        return storage

    @patch(UntypedStorage, "new")
    def make_another(storage: UntypedStorage) -> UntypedStorage:
        return UntypedStorage(device=storage.device)  # PyTorch's needs an allocator in C++

    UntypedStorage.__new__ = staticmethod(new)  # type: ignore[assignment]
    private.register("aten::is_pinned", _is_pinned, "CPU")
    private.register("aten::_pin_memory", lambda tensor, device=None: _pin(tensor.clone()), "CPU")
    for name in _PINNING_FACTORIES.split():
        private.replace_factory(name, _add_pinning(getattr(torch, name)))
