"""The rules of a Gaudi 2 or 3."""

import atexit
import fcntl
import os
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

import torch

from labutils.rehearsal import settings
from labutils.rehearsal.device import card
from labutils.rehearsal.schemas import FindingKind
from labutils.system import files
from labutils.vendors.gaudi.stand_in import autocast

_INT64_CUT_MESSAGE = (
    "In lazy mode an int64 holds 32 bits, and a result of {} needs more. Use eager mode, or set "
    "PT_ENABLE_INT64_SUPPORT=1."
)
# Moving or reading data is no part of a graph.
_TRANSFERS = {"_local_scalar_dense", "copy_"}


class GraphCounter:
    """Counts the graphs that a Gaudi would compile.

    Operators run at once here; only the book-keeping is lazy. A graph is the operators and input
    shapes between two flushes, or one operator in eager mode. The real bridge also fuses operators
    and recompiles for some scalars, so its counts differ. What makes them grow is the same.
    """

    def __init__(self, lazy: bool) -> None:
        self.lazy = lazy
        self.compiled: set[int] = set()
        self.flushes = self.longest = 0
        self._pending = self._length = 0

    def add(self, operator: str, tensors: Sequence[torch.Tensor]) -> None:
        if operator in _TRANSFERS:
            return
        key = hash((self._pending, operator, *[(t.shape, t.dtype) for t in tensors]))
        if self.lazy:
            self._pending = key
            self._length += 1
        else:
            self.compiled.add(key)

    def flush(self) -> None:
        if self._length:
            self.compiled.add(self._pending)
            self.flushes += 1
            self.longest = max(self.longest, self._length)
            self._pending = self._length = 0

    def __str__(self) -> str:
        return (
            f"flushes {self.flushes}, distinct graphs {len(self.compiled)}, "
            f"operators in the longest {self.longest}"
        )


def is_switched_on(variable: str) -> bool:
    return os.environ.get(variable, "0").lower() in ("1", "true")


def _pad_upload(args: list[Any], tensors: Sequence[torch.Tensor]) -> list[Any]:
    """Lazy mode copies a short batch from the CPU into the first rows."""
    fixed, batch, *rest = args
    is_upload = len(tensors) == 1 and tensors[0].data_ptr() == fixed.data_ptr()
    has_rows = torch.is_tensor(batch) and batch.dim() == fixed.dim() > 0
    if (
        is_upload
        and has_rows
        and batch.shape[1:] == fixed.shape[1:]
        and 1 < len(batch) < len(fixed)
    ):
        return [fixed, torch.cat([batch.to(fixed.dtype), fixed[len(batch) :]]), *rest]
    return args


class Gaudi(card.Card):
    name = "hpu"
    float64_hint = "A Gaudi stores it as float32."
    has_float64 = False
    memory_gib = 96  # a Gaudi 2
    results_on_cpu = ("complex",)
    conditions = {
        "lazy": lambda given: current().lazy,
        "eager": lambda given: not current().lazy,
        "sparse_or_scaled": lambda given: given["sparse"] or given["scale_grad_by_freq"],
    }
    accelerator_memory_error = (
        "Allocator for hpu is not a DeviceAllocator. (Rehearsal: torch.accelerator's memory "
        "calls fail on a Gaudi. Use torch.hpu's, which has no empty_cache.)"
    )
    inductor_error: str | None = (
        "Gaudi does not support torch.compile's default backend, inductor. In eager mode, "
        'pass backend="hpu_backend"; lazy mode has no torch.compile.'
    )
    autocast_dtype = torch.bfloat16

    def __init__(self, lazy: bool) -> None:
        super().__init__()
        self.lazy: bool = lazy  # fixed at import, as in the bridge
        self.compile_backends = () if lazy else ("hpu_backend",)
        self.copies_cpu_operands = lazy  # habana_kernels/lazy_kernels.h
        self.adapters = {"copy_": _pad_upload} if lazy else {}  # habana_kernels/basic_kernels.cpp
        self.autocast_policies = autocast.read_policies()
        self.graphs = GraphCounter(lazy)
        self.fallbacks: Counter[str] = Counter()
        self.closures: list[Callable[[], object]] = []
        self._lock: IO[str] | None = None
        self._may_fall_back = os.environ.get("PT_HPU_PLACE_ON_CPU", "")
        os.register_at_fork(after_in_child=self._after_fork)
        if self.lazy:
            atexit.register(self._print_graph_counts)

    def _list_modules(self) -> list[str]:
        """List the module ids that this process may use."""
        visible = os.environ.get("HABANA_VISIBLE_MODULES")
        return visible.split(",") if visible else [str(i) for i in range(self.count_installed())]

    def init(self) -> None:
        if self.initialized:
            return
        wanted = [os.environ["HLS_MODULE_ID"]] if "HLS_MODULE_ID" in os.environ else []
        present = [str(i) for i in range(self.count_installed())]
        if not wanted or "HABANA_VISIBLE_MODULES" not in os.environ:
            wanted += present  # any free card will do, even one that the variable does not list
        if not any(self._try_to_lock(module) for module in wanted if module in present):
            raise RuntimeError(
                "synStatus=8 [Device not found] Device acquire failed. (Rehearsal: a Gaudi serves "
                f"one process, and this one found none free among {self.count_installed()}.)"
            )
        self.initialized = True

    def _try_to_lock(self, module: str) -> bool:
        folder = Path(os.environ[settings.LOCKS])
        folder.mkdir(exist_ok=True)  # a child may outlive the process that tidies it away
        lock = (folder / f"gaudi-{module}.lock").open("w")
        if not files.try_lock(lock.fileno(), fcntl.LOCK_EX):  # held until the process ends
            lock.close()
            return False
        self._lock = lock
        return True

    def _after_fork(self) -> None:
        """A forked child, such as a data-loader worker, does not own its parent's card."""
        if self._lock:
            self._lock.close()
        self._lock, self.initialized = None, False

    def set_device(self, index: int) -> None:
        if index >= len(self._list_modules()):
            raise AssertionError(f"No device {index}: the modules are {self._list_modules()}.")
        if "HLS_MODULE_ID" in os.environ:
            return
        if index and "HABANA_VISIBLE_MODULES" not in os.environ and self.count_installed() < 8:
            rule = "As HABANA_VISIBLE_MODULES is not provided, the only supported device idx is 0."
            if not os.environ.get(settings.GROWS):
                raise AssertionError(rule)
            # Nobody has said how many cards the real machine has.
            warnings.warn(f"With fewer than 8 cards, set_device fails: {rule}", stacklevel=1)
        if not self.initialized and len(self._list_modules()) > 1:
            os.environ["HLS_MODULE_ID"] = self._list_modules()[index]

    def resolve_index(self, index: int | None) -> int:
        if index:
            warnings.warn('"hpu:X" notation is not supported: write "hpu".', stacklevel=1)
        return 0

    def get_memory_counter(self, index: int) -> card.MemoryCounter:
        return self.memory_counters[0]  # a process has one card

    def on_operator(self, operator: str, tensors: Sequence[torch.Tensor]) -> None:
        if tensors:
            self.graphs.add(operator, tensors)

    def on_fallback(self, operator: str, is_certain: bool) -> None:
        if is_certain and self._may_fall_back and operator not in self._may_fall_back.split(","):
            raise RuntimeError(f"{operator} is not yet supported on HPU.")
        self.fallbacks[operator] += 1
        self.synchronize()

    def make_out_of_memory_error(self, size: int, in_use: int, index: int) -> Exception:
        # A plain RuntimeError, so `except torch.OutOfMemoryError` does not catch it.
        return RuntimeError(
            f"FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed for size::{size} "
            f"({size / 2**20:g})MB (Rehearsal: live tensors take {in_use / 2**30:.2f} GiB of the "
            f"card's {self.memory_bytes / 2**30:.2f} GiB.)"
        )

    def check_triton_launch(self, kernel: str, programs: int) -> None:
        raise RuntimeError(
            f"0 active drivers. (Rehearsal: {kernel} is a Triton kernel, and Intel's software has "
            "no Triton backend for Gaudi. Write the kernel as plain tensor code, and compile that "
            'with backend="hpu_backend". Lesson 12 shows how.)'
        )

    def check_collective(self, name: str, tensors: Sequence[torch.Tensor], op: str | None) -> None:
        if op in ("BAND", "BOR", "BXOR"):
            raise RuntimeError("Unsupported ReduceOp for HCCL process group")

    def enforce_dtype(self, operator: str, host: torch.Tensor) -> None:
        dtype = host.dtype
        if dtype is torch.float64:
            _narrow(host, torch.float32)
        elif dtype is torch.int64 and self.lazy and not is_switched_on("PT_ENABLE_INT64_SUPPORT"):
            if self.observer and _loses_bits(operator, host):
                self.observer.on_finding(FindingKind.INT64_CUT, _INT64_CUT_MESSAGE.format(operator))
            _narrow(host, torch.int32)
        elif dtype.is_complex:
            raise RuntimeError("Complex datatype is not supported on HPU device.")

    def synchronize(self) -> None:
        self.graphs.flush()

    def _print_graph_counts(self) -> None:
        if self.graphs.flushes:
            sys.stdout.flush()
            print(f"[rehearsal] lazy mode: {self.graphs}", file=sys.stderr)


def _loses_bits(operator: str, host: torch.Tensor) -> bool:
    """New memory holds no values yet, and the lowest int64 is what a cast makes of Inf or NaN."""
    if "empty" in operator or operator.startswith("resize"):
        return False
    return bool(((host != host.int()) & (host != torch.iinfo(torch.int64).min)).any())


def _narrow(host: torch.Tensor, dtype: torch.dtype) -> None:
    """Keep the dtype that the tensor reports, but only the values that `dtype` can hold."""
    if 0 not in host.stride():
        host.copy_(host.to(dtype))


def current() -> Gaudi:
    gaudi = card.current()
    assert isinstance(gaudi, Gaudi)
    return gaudi
