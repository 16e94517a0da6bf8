"""Where `torch.npu` differs from `torch.hpu`, and from `torch.cuda`."""

import os
import re
import uuid
import warnings
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NoReturn

import torch
from torch.types import Device

from labutils.rehearsal.device import device_module, streams
from labutils.rehearsal.device.card import current
from labutils.rehearsal.device.device_module import acquire
from labutils.rehearsal.placeholders import make_placeholder, raise_not_modelled
from labutils.vendors.ascend.stand_in.card import CUBE_CORES, VECTOR_CORES

# These settings are kept and read back. They change nothing: the arithmetic is the CPU's.
matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=True)
config = SimpleNamespace()
_settings = SimpleNamespace(jit_compile=False)

# There is no caching allocator, so what is reserved is what is allocated.
memory_reserved = memory_cached = device_module.memory_allocated
max_memory_reserved = max_memory_cached = device_module.max_memory_allocated
reset_max_memory_allocated = reset_max_memory_cached = device_module.reset_peak_memory_stats


def _make_tensor_type(name: str) -> type:
    """Make a constructor of the old kind, such as `torch.npu.FloatTensor(2, 3)`."""
    create = {"__new__": lambda cls, *args: getattr(torch, name)(*args).to("npu")}
    return type(f"torch.npu.{name}", (), create)  # `Tensor.type` reads the class's name


BFloat16Tensor, BoolTensor, ByteTensor, FloatTensor, HalfTensor, IntTensor, LongTensor = (
    _make_tensor_type(f"{kind}Tensor") for kind in "BFloat16 Bool Byte Float Half Int Long".split()
)


class mstx:
    """Marks and ranges for Huawei's viewer. Here they are labels in the host's trace."""

    _open: dict[int, torch.profiler.record_function] = {}
    _pushed: list[int] = []

    @staticmethod
    def mark(message: str, stream: object = None, domain: str = "default") -> None:
        mstx.range_end(mstx.range_start(message))

    @staticmethod
    def range_start(message: str, stream: object = None, domain: str = "default") -> int:
        label = torch.profiler.record_function(message).__enter__()
        mstx._open[id(label)] = label
        return id(label)

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        mstx._open.pop(range_id).__exit__(None, None, None)

    @staticmethod
    def annotate(
        message: str = "", stream: object = None, domain: str = "default"
    ) -> torch.profiler.record_function:
        return torch.profiler.record_function(message)

    @staticmethod
    def range_push(message: str, stream: object = None, domain: str = "default") -> int:
        mstx._pushed.append(mstx.range_start(message))
        return len(mstx._pushed) - 1

    @staticmethod
    def range_pop(domain: str = "default") -> int:
        if not mstx._pushed:
            return -1
        mstx.range_end(mstx._pushed.pop())
        return len(mstx._pushed)


class Event(streams.Event):
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        super().__init__(enable_timing)


class StreamContext(streams.StreamContext):
    def __init__(self, stream_ctx: streams.Stream | None) -> None:
        super().__init__(stream_ctx)


@dataclass(frozen=True)
class _Properties:
    name: str
    total_memory: int
    uuid: uuid.UUID
    # These are CUDA's, and the card leaves them empty.
    major = minor = is_multi_gpu_board = is_integrated = gcnArchName = warp_size = None
    max_threads_per_multi_processor = regs_per_multiprocessor = None
    cube_core_num, vector_core_num = CUBE_CORES, VECTOR_CORES
    multi_processor_count = make_placeholder("multi_processor_count")
    L2_cache_size = make_placeholder("The size of the L2 cache")


class _MemoryStats(dict[str, int]):
    def __missing__(self, key: str) -> NoReturn:
        raise_not_modelled(f"The caching allocator, which might count {key!r},")


def synchronize(device: Device = None) -> None:
    acquire(device)
    current().synchronize()


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    if not isinstance(fraction, float):
        raise TypeError("The fraction must be a float.")
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. It must be from 0 to 1.")
    current().memory_fractions[acquire(device)] = fraction


def memory_stats(device: Device = None) -> dict[str, int]:
    counter = device_module.get_memory_counter(device)
    stats = _MemoryStats(num_alloc_retries=0, num_ooms=counter.refusals)
    for kind in ("active", "allocated", "reserved"):
        stats[f"{kind}_bytes.all.current"] = counter.count_bytes()
        stats[f"{kind}_bytes.all.peak"] = counter.peak_bytes
    return stats


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    return device_module.format_memory_summary(memory_stats(device))


def is_bf16_supported(including_emulation: bool = False) -> bool:
    acquire(None)
    return True


def is_support_inf_nan() -> bool:
    return True


def is_autocast_enabled() -> bool:
    return torch.is_autocast_enabled("npu")


def get_autocast_dtype() -> torch.dtype:
    return torch.get_autocast_dtype("npu")


def set_compile_mode(jit_compile: bool = False) -> None:
    _settings.jit_compile = jit_compile


def is_jit_compile_false() -> bool:
    return not _settings.jit_compile


def get_device_name(device_name: Device = None) -> str:
    acquire(device_name)
    return "Ascend rehearsal on the CPU"


def get_device_properties(device_name: Device = None) -> _Properties:
    identity = uuid.UUID(int=acquire(device_name))
    return _Properties(get_device_name(device_name), current().memory_bytes, identity)


def get_device_capability(device: Device = None) -> tuple[int, int] | None:
    given = re.fullmatch(r"(\d+)\.(\d+)", os.environ.get("TORCH_NPU_DEVICE_CAPABILITY", ""))
    warnings.warn(
        "An NPU has no compute capability. This call repeats TORCH_NPU_DEVICE_CAPABILITY, if set.",
        stacklevel=2,
    )
    return (int(given[1]), int(given[2])) if given else None
