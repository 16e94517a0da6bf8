"""Where `torch.hpu` differs from `torch.npu`, and from `torch.cuda`."""

from typing import Any

from labutils.rehearsal.device import common
from labutils.rehearsal.device.common import Event, checked
from labutils.rehearsal.gaudi.card import current

__all__ = [
    "Event",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "is_bf16_supported",
    "max_memory_reserved",
    "memory_reserved",
    "memory_stats",
    "memory_usage",
    "synchronize",
]
memory_usage = common.memory_allocated


def synchronize() -> None:
    current().init()
    current().wait()


def is_bf16_supported() -> bool:
    return common.is_available()


def get_device_name(device: Any = None) -> str:
    checked(device)
    return "Gaudi rehearsal on the CPU"


def get_device_capability(device: Any = None) -> str:
    """On the card, the driver's version."""
    checked(device)
    return "rehearsal"


def get_device_properties(device: Any = None) -> str:
    checked(device)
    return "(rehearsal)"


def memory_reserved(device: Any = None) -> int:
    """The whole pool, however little is in use."""
    checked(device)
    return common.memory_limit()


max_memory_reserved = memory_reserved


def memory_stats(device: Any = None) -> dict[str, int]:
    ledger = current().ledger
    return {
        "Limit": memory_reserved(device),
        "InUse": ledger.in_use(),
        "MaxInUse": ledger.peak,
        "NumAllocs": ledger.allocations,
        "NumFrees": ledger.allocations - ledger.active(),
        "ActiveAllocs": ledger.active(),
        "MaxAllocSize": ledger.largest,
    }
