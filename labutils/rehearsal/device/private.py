"""Every use of PyTorch's private Python-backend hook, and of the internals that go with it.

When a new torch breaks the rehearsal, look here first.
"""

import contextlib
import inspect
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any, NoReturn, TypeVar

import torch
import torch.distributed
import torch.utils._device
import torch.utils._pytree
from torch.utils import backend_registration

from labutils.rehearsal import errors, settings

Kernel = Callable[..., object]
F = TypeVar("F", bound=Kernel)
OpOverload = torch._ops.OpOverload
DeviceContext = torch.utils._device.DeviceContext
TensorFormatter = torch._tensor_str._Formatter
InductorBackend = torch._TorchCompileInductorWrapper
RUN_BACKWARD = torch.autograd, "_engine_run_backward"
SAVE_TO_ARCHIVE = torch.serialization, "_save"
LOAD_FROM_ARCHIVE = torch.serialization, "_load"
SEED_DEVICE = torch.random, "_seed_custom_device"
COMPILE_REGISTRY = "torch._dynamo.backends.registry"
INDUCTOR_UTILITIES = "torch._inductor.utils"
SHARDED_RANDOM = "torch.distributed.tensor._random"

_C: Any = torch._C
DEVICE_TYPE = _C._autograd.DeviceType.PrivateUse1
KEY = "PrivateUse1"
CAN_SWAP_STORAGE = hasattr(_C.StorageBase, "_swap_data_ptr_")  # torch 2.10 cannot
_CPU = _C.DispatchKeySet(_C.DispatchKey.CPU)
_CPU_AUTOCAST = _C.DispatchKeySet(_C.DispatchKey.AutocastCPU)
_AUTOCAST = _C.DispatchKeySet(_C.DispatchKey.AutocastPrivateUse1)
_set = torch.ops.aten.set_.source_Storage_storage_offset._handle.redispatch_boxed
_as_strided = torch.ops.aten.as_strided.default._handle.redispatch_boxed

wrap_pointer: Callable[[int, torch.device, int], Any] = _C._construct_storage_from_data_pointer
is_profiling: Callable[[], bool] = _C._autograd._profiler_enabled
record_operators: Callable[[bool], None] = _C._autograd._enable_record_function
takes_numbers: Callable[[str], bool] = _C._should_allow_numbers_as_tensors
flatten = torch.utils._pytree.tree_flatten
map_leaves: Callable[..., Any] = torch.utils._pytree.tree_map_only
get_restore_location = torch.serialization._get_restore_location
has_kernel: Callable[[str, str], bool] = _C._dispatch_has_kernel_for_dispatch_key
disable_cpu_autocast = partial(_C._ExcludeDispatchKeyGuard, _CPU_AUTOCAST)
disable_autocast = partial(_C._ExcludeDispatchKeyGuard, _AUTOCAST)


def register_device(name: str, module: ModuleType, prepare: Callable[[object], None]) -> None:
    """`prepare` must give the hook's device guard its `type_` method."""
    settings.require_torch(torch.__version__)
    device_guard = backend_registration._DummyDeviceGuard()
    prepare(device_guard)
    torch.utils.rename_privateuse1_backend(name)
    torch._register_device_module(name, module)
    _C._acc.register_python_privateuseone_hook(backend_registration._DummyPrivateUse1Hook())
    _C._acc.register_python_privateuseone_device_guard(device_guard)
    # The hook reports one device, so autograd has no worker thread for any other index.
    torch.autograd.set_multithreading_enabled(False)


@cache
def _get_library(namespace: str) -> torch.library.Library:
    return torch.library.Library(namespace, "IMPL")  # its kernels go when it is collected


def register(operator: str, kernel: Kernel, key: str = KEY) -> None:
    namespace, name = operator.split("::")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it may replace a kernel of PyTorch's own
        _get_library(namespace).m.impl(name, key, kernel)  # type: ignore[union-attr]


def register_composite(operator: str, kernel: Kernel) -> None:
    """Register at the autograd key too, so that autograd differentiates the kernel's pieces."""
    for key in (KEY, f"Autograd{KEY}"):
        register(operator, kernel, key)


def register_fallback(kernel: Kernel, key: str = KEY) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _get_library("_").fallback(kernel, key)


def hide_from_dynamo(function: F) -> F:
    """Keep `torch.compile` from tracing `function`, or anything it calls, when it is a kernel."""
    frames = _C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def list_schemas(namespace: str) -> Iterator[tuple[str, torch.FunctionSchema]]:
    for operator in _C._dispatch_get_all_op_names():
        if operator.startswith(f"{namespace}::"):
            name, _, overload = operator.partition(".")
            yield operator, _C._get_schema(name, overload)


def get_overload(operator: str) -> OpOverload:
    namespace, name = operator.split("::")
    name, _, variant = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), name), variant or "default")


def unpack_overload(operator: OpOverload) -> tuple[torch.FunctionSchema, Callable[..., Any]]:
    """Return its schema, and the quickest way to call it."""
    return operator._schema, operator._op


def make_metadata_kernel(operator: str) -> Kernel:
    """Return the CPU kernel of an operator that touches no data, and so suits any device."""
    redispatch = get_overload(operator)._handle.redispatch_boxed
    return hide_from_dynamo(lambda *args, **kwargs: redispatch(_CPU, *args, **kwargs))


def get_cpu_kernel(operator: str) -> Callable[..., torch.Tensor]:
    """Return the operator's present CPU kernel, which stays callable after it is replaced."""
    return partial(torch.library.get_kernel(operator, "CPU").call_boxed, _CPU)


def is_in_backward() -> bool:
    return _C._current_graph_task_id() >= 0


def get_composite_kernel(operator: str) -> Callable[..., torch.Tensor]:
    """Return PyTorch's own version of an operator that is made of others."""
    return partial(get_overload(operator)._op_dk, _C.DispatchKey.CompositeImplicitAutograd)


def is_transforming() -> bool:
    """Say whether `torch.func` or forward-mode differentiation is active."""
    return _C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0


def is_fake(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch._subclasses.FakeTensor)


def is_recording_graph() -> bool:
    """Say whether `make_fx` is tracing, as it does for `torch.export` and `opcheck`."""
    return _C._get_dispatch_mode(_C._TorchDispatchModeKey.PROXY) is not None


@contextlib.contextmanager
def hide_from_profiler() -> Iterator[None]:
    record_operators(False)
    try:
        yield
    finally:
        record_operators(True)


def make_finished_work(future: torch.futures.Future[object]) -> object:
    """Return what a collective's kernel returns to say that it is done."""
    return _C._distributed_c10d._create_work_from_future(future).boxed()


def copy_lazy_bits(source: torch.Tensor, to: torch.Tensor) -> None:
    _C._set_conj(to, source.is_conj())
    _C._set_neg(to, source.is_neg())


class _Wrapper(torch.Tensor):
    @classmethod
    def __torch_dispatch__(cls, *_: object, **__: object) -> object:
        return NotImplemented


def make_empty_tensor(device: torch.device, dtype: torch.dtype) -> torch.Tensor:
    """Return a plain tensor of no elements on the device."""
    if device.index == 0:
        return _C._acc.create_empty_tensor((0,), dtype)
    # The hook can make index 0 only. A wrapper subclass takes any, and its view is plain.
    with _C._DisableTorchDispatch(), _C.DisableTorchFunction():
        wrapper = torch.Tensor._make_wrapper_subclass(_Wrapper, (0,), device=device, dtype=dtype)
        return _as_strided(_CPU, wrapper, (0,), (1,), 0)


def swap_storage(storage: Any, other: torch.UntypedStorage) -> None:
    """Point `storage` at the bytes of `other`, in place. The hook has no way to resize one."""
    storage._swap_data_ptr_(wrap_pointer(0, storage.device, 0))
    storage._swap_data_ptr_(other)


def fake_storage_size(storage: Any, size: int, real_size: int) -> None:
    """Without `swap_storage`, a storage keeps its bytes, and only says that it has `size`."""
    if size > real_size:
        raise errors.NotImplementedError(
            f"On torch {torch.__version__}, a rehearsal cannot grow a storage past its first size."
        )
    _patch_nbytes()
    storage._reported_size = size


@cache
def _patch_nbytes() -> None:
    def nbytes(storage: torch.UntypedStorage) -> int:
        return vars(storage).get("_reported_size", _C.StorageBase.nbytes(storage))

    torch.UntypedStorage.nbytes = nbytes  # type: ignore[assignment]


def set_storage(tensor: torch.Tensor, storage: torch.UntypedStorage, like: torch.Tensor) -> None:
    _set(_CPU, tensor, storage, like.storage_offset(), like.shape, like.stride())


def identify_storage(storage: torch.UntypedStorage) -> int:
    return storage._cdata


def replace_factory(name: str, wrapper: Kernel) -> None:
    """Set `torch.<name>`, in a way that TorchScript and `with torch.device(...)` can follow."""
    torch.utils._device._device_constructors()  # it remembers the originals
    setattr(torch, name, wrapper)
    torch.jit._builtins._register_builtin(wrapper, f"aten::{name}")


def disable_cuda() -> None:
    def refuse(*_: object) -> NoReturn:
        raise AssertionError("Torch not compiled with CUDA enabled")

    _C._cuda_getDeviceCount()  # the driver counts now, and never again
    # PyTorch has another way to count, which reads the environment each time.
    torch.cuda._device_count_nvml = torch.cuda._device_count_amdsmi = lambda: 0
    for module in (torch.cuda, torch.cuda.memory, torch.cuda.random):
        vars(module)["_lazy_init"] = refuse
    del _C._cuda_setDevice
    if torch.distributed.is_available():
        torch.distributed.distributed_c10d._NCCL_AVAILABLE = False


def add_inductor_option(name: str) -> None:
    from torch._inductor import config
    from torch.utils._config_module import Config, _ConfigEntry

    setting: object = Config(default=None, value_type=object)
    takes_name = "name" in inspect.signature(_ConfigEntry).parameters  # torch 2.10's does not
    entry: Any = _ConfigEntry
    vars(config)["_config"][name] = entry(setting, name) if takes_name else entry(setting)
