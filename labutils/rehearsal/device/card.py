"""The state of a process's imagined card. Each vendor's rules are a subclass of `Card`."""

import os
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NoReturn, Protocol, TypeVar

import torch
from torch import Tensor
from torch.types import Device

from labutils.rehearsal import events, settings
from labutils.rehearsal.operator_table import Support
from labutils.rehearsal.schemas import FindingKind

R = TypeVar("R")
AutocastPolicy = Literal["low", "low_first", "float32", "widest", "banned"]
Adapter = Callable[[list[Any], Sequence[Tensor]], list[Any]]
"""Takes a call's arguments on the host and its device tensors. Gives arguments for the CPU."""
# Where torchrun, Open MPI and DeepSpeed's launcher say how many ranks this machine has.
_LOCAL_SIZE_VARIABLES = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "LOCAL_SIZE")


@dataclass(frozen=True)
class TritonLaunch:
    kernel: str
    tile_bytes: int
    """The size of the largest tile."""
    buffer_bytes: int
    multiplications: int
    """Those in matrix products."""

    @property
    def overflows(self) -> bool:
        """The tiles of a matrix product go to other buffers, whose limits we do not model."""
        return self.tile_bytes > self.buffer_bytes and not self.multiplications

    @property
    def may_overflow(self) -> bool:
        """By default the compiler keeps two copies of a tile, so that it can load the next one."""
        return self.tile_bytes * (1 if self.multiplications else 2) > self.buffer_bytes


class DeviceObserver(Protocol):
    """Is told what the device does, when a report was asked for."""

    def before_operator(
        self,
        call: Callable[..., object],
        args: object,
        kwargs: dict[str, object],
        tensors: list[Tensor],
        /,
    ) -> None:
        """The call is the CPU's, as the script asked for it. It is safe to repeat on copies."""

    def on_operator(
        self,
        name: str,
        tensors: Sequence[Tensor],
        dtype: torch.dtype | None,
        waits: bool,
        results: list[Tensor],
        /,
    ) -> None:
        """The operator has run. `results` are the host's views of all that it wrote."""

    def on_support_checked(
        self, name: str, support: Support, tensors: Sequence[Tensor], dtype: torch.dtype | None, /
    ) -> None: ...

    def on_triton_launch(
        self, launch: TritonLaunch, tensors: Sequence[Tensor], results: list[Tensor], /
    ) -> None: ...

    def on_finding(self, kind: FindingKind, message: str, /) -> None: ...


class Capture(Protocol):
    """A graph that is being captured."""

    def add(self, function: Callable[..., R], *args: object) -> R:
        """Do a piece of the device's work, and keep it for each replay."""

    def before_write(self, hosts: Iterable[Tensor]) -> None: ...


class MemoryCounter:
    """Counts the bytes in live device tensors. A real card also holds workspaces and padding."""

    def __init__(self) -> None:
        self.peak_bytes = self.largest_bytes = self.allocations = self.refusals = 0
        self.lifetime_peak_bytes = 0
        """The peak of the whole run, which a script cannot reset."""
        self._total = 0
        self._live: dict[weakref.ref[torch.UntypedStorage], int] = {}
        # Freeing only appends here. A callback written in Python could swallow a Ctrl-C.
        self._freed: list[weakref.ref[torch.UntypedStorage]] = []

    def add(self, storage: torch.UntypedStorage, size: int) -> None:
        key = weakref.ref(storage, self._freed.append)
        self._total = self.count_bytes() + size - self._live.get(key, 0)  # it may be resized
        self._live[key] = size
        self.allocations += 1
        self.largest_bytes = max(self.largest_bytes, size)
        self.peak_bytes = max(self.peak_bytes, self._total)
        self.lifetime_peak_bytes = max(self.lifetime_peak_bytes, self._total)

    def get_counted_size(self, storage: torch.UntypedStorage) -> int:
        return self._live.get(weakref.ref(storage), 0)

    def count_bytes(self) -> int:
        try:
            while self._freed:
                self._total -= self._live.pop(self._freed.pop(), 0)
        except IndexError:  # another thread took the last one
            pass
        return self._total

    def count_storages(self) -> int:
        return len(self._live) - len(self._freed)

    def list_storages(self) -> list[torch.UntypedStorage]:
        return [storage for key in list(self._live) if (storage := key()) is not None]


class Card:
    name: ClassVar[str]
    autocast_dtype: ClassVar[torch.dtype]
    autocast_policies: Mapping[AutocastPolicy, str]
    """For each policy, the operators that it covers, split by spaces."""
    mixed_devices_hint: ClassVar[str] = ""
    float64_hint: ClassVar[str]
    has_float64: ClassVar[bool] = True
    """Whether a tensor that reports float64 really holds it."""
    memory_gib: ClassVar[int]
    """The memory of the chip that the stand-in plays."""
    conditions: ClassVar[Mapping[str, Callable[[dict[str, Any]], bool]]]
    """For each `when` in the vendor's unsupported.yaml, a test of a call's arguments."""
    compile_backends: Sequence[str] = ()
    """The names that the plugin adds to `torch.compile`."""
    inductor_error: str | None = None
    """What the card says, if it refuses `torch.compile`'s default backend."""
    accelerator_memory_error: str | None = None
    """What the card says, if it refuses `torch.accelerator`'s memory calls."""
    copies_cpu_operands = False
    """Whether an operator takes a CPU tensor that it only reads."""
    results_on_cpu: ClassVar[Sequence[str]] = ()
    """The operators whose results the card leaves on the CPU."""
    adapters: Mapping[str, Adapter] = {}
    """For the operators that take more on the card than on the CPU."""
    backend_methods: ClassVar[str] = ""
    """What the vendor's backend for collectives has and gloo lacks, split by spaces."""
    shares_memory: ClassVar[bool] = False
    """Whether a tensor can be sent to another process."""
    tile_buffer_bytes: ClassVar[int] = 0
    """The size of the buffer on the chip that holds a Triton kernel's tiles."""

    def __init__(self) -> None:
        self.index = 0
        """The current device."""
        self.initialized = False
        self.memory_counters: dict[int, MemoryCounter] = defaultdict(MemoryCounter)
        self.memory_bytes = int(float(os.environ.get(settings.MEMORY) or self.memory_gib) * 2**30)
        self.memory_fractions: dict[int, float] = {}
        """How much of a card's memory the script has allowed itself, where that is not all."""
        self.seed_and_offset: Tensor | None = None
        """The random state of sharded tensors, until the next seeding."""
        self.generator: torch.Generator | None = None
        """The device's own random stream, where it does not share the CPU's."""
        self.capture: Capture | None = None
        self.observer: DeviceObserver | None = None

    def count_installed(self) -> int:
        """Count the cards of the imagined machine."""
        names = [settings.CARDS, *(_LOCAL_SIZE_VARIABLES if os.environ.get(settings.GROWS) else ())]
        return max(int(os.environ.get(name) or 1) for name in names)

    def count_visible(self) -> int:
        return self.count_installed()

    def init(self) -> None:
        """Acquire the card. It is called before each use, so it must be cheap the second time."""

    def set_device(self, index: int) -> None:
        """Make `index` the current device."""

    def resolve_index(self, index: int | None) -> int:
        """Return the index that a new tensor reports, given the one that was asked for."""
        return self.index

    def get_memory_counter(self, index: int) -> MemoryCounter:
        """Return the counter that answers a script's questions about device `index`."""
        return self.memory_counters[index]

    def on_operator(self, operator: str, tensors: Sequence[Tensor]) -> None:
        """See an operator that is about to run on the card."""

    def on_fallback(self, operator: str, is_certain: bool) -> None:
        """Warn of, count or forbid a CPU fallback. One that is not certain is never forbidden."""

    def check_free_memory(self, size: int, index: int) -> None:
        """Refuse to take `size` more bytes than the card has left."""
        in_use = self.memory_counters[index].count_bytes()
        if in_use + size > self.memory_bytes * self.memory_fractions.get(index, 1):
            self.memory_counters[index].refusals += 1
            raise self.make_out_of_memory_error(size, in_use, index)

    def make_out_of_memory_error(self, size: int, in_use: int, index: int) -> Exception:
        raise NotImplementedError

    def resolve_cast(self, dtype: torch.dtype) -> torch.dtype:
        """Return the dtype that a cast on the device really gives."""
        return dtype

    def enforce_dtype(self, operator: str, host: Tensor) -> None:
        """Change in place, or refuse, a result whose dtype the card lacks."""

    def synchronize(self) -> None:
        """Finish the queued work, because the host needs its results."""

    def on_blocking_upload(self) -> None:
        """See a copy from the CPU that the host waits for."""

    def check_triton_launch(self, kernel: str, programs: int) -> None:
        """Refuse a launch that the card would."""

    def describe_tile_overflow(self, launch: TritonLaunch) -> str:
        raise NotImplementedError

    def check_collective(self, name: str, tensors: Sequence[Tensor], op: str | None) -> None:
        """Refuse a collective that the vendor's HCCL would. `op` is a reduction's kind."""


_current: list[Card] = []


def set_current(card: Card) -> None:
    _current.append(card)


def current() -> Card:
    return _current[0]


@events.announce_errors
def fail(error: Exception) -> NoReturn:
    """Raise an error as the device's. A report asks whether the script hid it."""
    raise error


def require(holds: object, message: str, error: type[Exception] = RuntimeError) -> None:
    if not holds:
        fail(error(message))


def is_on_card(device: Device) -> bool:
    return device is not None and torch.device(device).type == current().name


def parse_index(device: Device) -> int:
    if isinstance(device, int):
        return device
    if device is None:
        return current().index
    if not is_on_card(device):
        raise ValueError(f"Expected a {current().name} device, but got: {device}")
    index = torch.device(device).index
    return current().index if index is None else index
