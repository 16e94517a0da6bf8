"""The part of `torch.hpu` and `torch.npu` that both vendors spell alike.

The device draws from the CPU's random stream, which is what lets a model with dropout match the
CPU exactly. A card has a stream of its own.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch.types import Device

from labutils.rehearsal import session
from labutils.rehearsal.device import private
from labutils.rehearsal.device.card import MemoryCounter, current, parse_index

FOR_TORCH = ("_is_in_bad_fork", "_initialized", "get_amp_supported_dtype")
_initialized = True
_NAME = session.get_target()


def _is_in_bad_fork() -> bool:
    return False


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def init() -> None:
    current().init()


def is_initialized() -> bool:
    return current().initialized


def is_available() -> bool:
    return device_count() > 0


def device_count() -> int:
    return current().count_visible()


def current_device() -> int:
    init()
    return current().index


def set_device(device: Device) -> None:
    if parse_index(device) >= 0:
        current().set_device(parse_index(device))


class device:
    def __init__(self, device: Device) -> None:
        self.idx = parse_index(device)

    def __enter__(self) -> None:
        self.prev_idx = current().index
        if self.idx != self.prev_idx:
            set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        if current().index != self.prev_idx:
            set_device(self.prev_idx)


def device_of(obj: torch.Tensor) -> device:
    return getattr(torch, current().name).device(obj.get_device())


def acquire(device: Device) -> int:
    """Initialise the card, as any question about a device does, and return the checked index."""
    if not 0 <= parse_index(device) < device_count():
        raise AssertionError("Invalid device id")
    init()
    return parse_index(device)


def get_memory_counter(device: Device) -> MemoryCounter:
    return current().get_memory_counter(acquire(device))


def memory_allocated(device: Device = None) -> int:
    return get_memory_counter(device).count_bytes()


def max_memory_allocated(device: Device = None) -> int:
    return get_memory_counter(device).peak_bytes


def reset_peak_memory_stats(device: Device = None) -> None:
    counter = get_memory_counter(device)
    counter.peak_bytes = counter.count_bytes()


def mem_get_info(device: Device = None) -> tuple[int, int]:
    return current().memory_bytes - memory_allocated(device), current().memory_bytes


def format_memory_summary(stats: Mapping[str, int]) -> str:
    title = f"{current().name.upper()} memory summary (rehearsal: the bytes of live tensors)"
    return "\n".join([title, *(f"{name}: {value}" for name, value in stats.items())])


def manual_seed(seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))
    current().seed_and_offset = None


def seed() -> None:
    torch.default_generator.seed()


manual_seed_all, seed_all = manual_seed, seed


def initial_seed() -> int:
    return torch.default_generator.initial_seed()


def get_rng_state(device: Device = _NAME) -> torch.Tensor:
    return torch.default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = _NAME) -> None:
    torch.default_generator.set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state() for _ in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for state in new_states:
        set_rng_state(state)


class Event:
    """Work is done by the time its call returns, so an event is a reading of the host's clock."""

    def __init__(self, enable_timing: bool = False) -> None:
        self._timed = enable_timing
        self._recorded: float | None = None

    def record(self, stream: object = None) -> None:
        init()
        self._recorded = time.perf_counter()

    def wait(self, stream: object = None) -> None:
        init()

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        current().synchronize()

    def elapsed_time(self, end_event: "Event") -> float:
        if not (self._timed and end_event._timed):
            raise RuntimeError("Both events must be created with enable_timing=True.")
        if self._recorded is None or end_event._recorded is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        return (end_event._recorded - self._recorded) * 1000


class Stream(torch.Stream):
    """All work runs in program order, so every wait is already met."""

    def __new__(cls, device: Device = None, priority: int = 0, **kwargs: object) -> "Stream":
        init()
        kind = private.DEVICE_TYPE.value
        create: Any = super().__new__
        return create(cls, stream_id=0, device_index=parse_index(device), device_type=kind)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        current().synchronize()

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def wait_stream(self, stream: Any) -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event


_get_default_stream = cache(Stream)
_chosen_stream: list[Stream] = []


def default_stream(device: Device = None) -> Stream:
    return _get_default_stream(parse_index(device))


def current_stream(device: Device = None) -> Stream:
    return _chosen_stream[0] if _chosen_stream else default_stream(device)


def set_stream(stream: Stream) -> None:
    _chosen_stream[:] = [stream]


@contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    before = list(_chosen_stream)
    if stream is not None:
        set_stream(stream)
    try:
        yield
    finally:
        _chosen_stream[:] = before
