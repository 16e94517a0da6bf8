"""Every use of PyTorch's private Python-backend hook, and of the internals that go with it.

When a new torch breaks the rehearsal, look here first.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from types import ModuleType
from typing import Any

import torch
from torch.utils import backend_registration

from labutils.rehearsal import errors, settings
from labutils.rehearsal.device import guard

_C: Any = torch._C
KEY = "PrivateUse1"
CAN_SWAP_STORAGE = hasattr(_C.StorageBase, "_swap_data_ptr_")  # torch 2.10 cannot
_CPU = _C.DispatchKeySet(_C.DispatchKey.CPU)
_CPU_AUTOCAST = _C.DispatchKeySet(_C.DispatchKey.AutocastCPU)
_AUTOCAST = _C.DispatchKeySet(_C.DispatchKey.AutocastPrivateUse1)
_set = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_as_strided = torch.ops.aten.as_strided.default._handle.redispatch_boxed

storage_at: Callable[[int, torch.device, int], Any] = _C._construct_storage_from_data_pointer
profiling: Callable[[], bool] = _C._autograd._profiler_enabled
record_operators: Callable[[bool], None] = _C._autograd._enable_record_function
takes_numbers: Callable[[str], bool] = _C._should_allow_numbers_as_tensors
has_kernel: Callable[[str, str], bool] = _C._dispatch_has_kernel_for_dispatch_key


def register_device(name: str, module: ModuleType) -> None:
    settings.require_torch(torch.__version__)
    device_guard = backend_registration._DummyDeviceGuard()
    guard.protect(device_guard)
    backend_registration._setup_privateuseone_for_python_backend(
        name, module, device_guard=device_guard
    )
    # The hook reports one device, so autograd has no worker thread for any other index.
    torch.autograd.set_multithreading_enabled(False)


@cache
def _library(namespace: str) -> torch.library.Library:
    return torch.library.Library(namespace, "IMPL")  # its kernels go when it is collected


def register(operator: str, kernel: Callable[..., Any], key: str = KEY) -> None:
    namespace, name = operator.split("::")
    _library(namespace).m.impl(name, key, kernel)  # type: ignore[union-attr]


def replace(operator: str, kernel: Callable[..., Any], key: str = KEY) -> None:
    """Register over a kernel that PyTorch itself provides."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        register(operator, kernel, key)


def register_fallback(kernel: Callable[..., Any], key: str = KEY) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _library("_").fallback(kernel, key)


def hide_from_dynamo(function: Callable[..., Any]) -> None:
    """Keep `torch.compile` from tracing `function`, or anything it calls, when it is a kernel."""
    frames = _C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def schemas(namespace: str) -> Iterator[tuple[str, Any]]:
    for operator in _C._dispatch_get_all_op_names():
        if operator.startswith(f"{namespace}::"):
            name, _, overload = operator.partition(".")
            yield operator, _C._get_schema(name, overload)


def overload(operator: str) -> Any:
    namespace, name = operator.split("::")
    name, _, variant = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), name), variant or "default")


def on_metadata(operator: str) -> Callable[..., Any]:
    """The CPU kernel of an operator that touches no data, and so suits any device's tensor."""
    redispatch = overload(operator)._handle.redispatch_boxed

    def kernel(*args: Any, **kwargs: Any) -> Any:
        return redispatch(_CPU, *args, **kwargs)

    hide_from_dynamo(kernel)
    return kernel


def cpu_kernel(operator: str) -> Callable[..., Any]:
    """The operator's present CPU kernel, which stays callable after it is replaced."""
    return partial(torch.library.get_kernel(operator, "CPU").call_boxed, _CPU)


def composite_kernel(operator: str) -> Callable[..., Any]:
    """PyTorch's own version of an operator that is made of others."""
    return partial(overload(operator)._op_dk, _C.DispatchKey.CompositeImplicitAutograd)


def is_transforming() -> bool:
    """Under `torch.func`, or forward-mode differentiation."""
    return _C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0


def without_cpu_autocast() -> AbstractContextManager[None]:
    return _C._ExcludeDispatchKeyGuard(_CPU_AUTOCAST)


def without_autocast() -> AbstractContextManager[None]:
    return _C._ExcludeDispatchKeyGuard(_AUTOCAST)


def finished_work(future: Any) -> Any:
    """What a collective's kernel returns to say that it is done."""
    return _C._distributed_c10d._create_work_from_future(future).boxed()


def copy_lazy_bits(source: torch.Tensor, to: torch.Tensor) -> None:
    _C._set_conj(to, source.is_conj())
    _C._set_neg(to, source.is_neg())


class _Seed(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        return NotImplemented


def blank(device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """A plain tensor of no elements on the device."""
    if device.index == 0:
        return _C._acc.create_empty_tensor((0,), dtype)
    # The hook can make index 0 only. A wrapper subclass takes any, and its view is plain.
    with _C._DisableTorchDispatch(), _C.DisableTorchFunction():
        seed = torch.Tensor._make_wrapper_subclass(_Seed, (0,), device=device, dtype=dtype)
        return _as_strided(_CPU, seed, (0,), (1,), 0)


def take_over(storage: Any, other: Any) -> None:
    """Point `storage` at the bytes of `other`, in place. The hook has no way to resize one."""
    storage._swap_data_ptr_(storage_at(0, storage.device, 0))
    storage._swap_data_ptr_(other)


def report_size(storage: Any, size: int, most: int) -> None:
    """Without `take_over`, a storage keeps its `most` bytes, and only says that it has `size`."""
    if size > most:
        raise errors.NotImplementedError(
            f"On torch {torch.__version__}, a rehearsal cannot make a storage larger than it began."
        )
    _let_storages_report_a_size()
    storage._reported_size = size


@cache
def _let_storages_report_a_size() -> None:
    def nbytes(storage: Any) -> int:
        return vars(storage).get("_reported_size", _C.StorageBase.nbytes(storage))

    torch.UntypedStorage.nbytes = nbytes  # type: ignore[assignment]


def point(
    tensor: torch.Tensor, storage: Any, offset: Any, size: Sequence[int], stride: Sequence[int]
) -> None:
    _set(_CPU, tensor, storage, offset, size, stride)
