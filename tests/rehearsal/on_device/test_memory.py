"""A card has a size, and a storage can be resized."""

import gc

import pytest
import torch

from labutils.rehearsal.device import card, memory
from labutils.rehearsal.errors import NotModelled

GIB = 2**30
WORDS = {"hpu": "PT_DEVMEM Allocation failed for size::", "npu": "NPU out of memory. Tried to"}


@pytest.fixture(autouse=True)
def no_garbage():
    gc.collect()


def test_the_size_is_the_cards(device):
    free, total = getattr(torch, device).mem_get_info()
    assert 0 < free <= total == {"hpu": 96, "npu": 64}[device] * GIB


@pytest.mark.parametrize(
    "allocate",
    [
        lambda x: torch.empty(200 * GIB, dtype=torch.uint8, device=x.device),
        lambda x: torch.randn(50, GIB, device=x.device),
        lambda x: x.new_zeros(50, GIB),
        lambda x: x[:, None] @ x[None],
        lambda x: x[:, None] - x[None],
        lambda x: x.expand(2**20, -1).contiguous(),
        lambda x: x.repeat(2**20),
        lambda x: x.untyped_storage().resize_(200 * GIB),
    ],
)
def test_too_much_is_refused_before_the_host_is_asked(allocate, device):
    x = torch.ones(2**18, device=device)
    before = getattr(torch, device).memory_allocated()
    with pytest.raises(RuntimeError, match=WORDS[device]) as error:
        allocate(x)
    assert isinstance(error.value, torch.OutOfMemoryError) == (device == "npu")
    assert getattr(torch, device).memory_allocated() <= before


def test_tensors_add_up_and_freeing_makes_room(device, monkeypatch):
    monkeypatch.setattr(
        card.current(), "memory_bytes", getattr(torch, device).memory_allocated() + 10_000
    )
    held = torch.ones(1000, device=device)
    other = held + 1
    with pytest.raises(RuntimeError, match=WORDS[device]):
        torch.cat([held, other])
    held.add_(1)
    del other
    assert (held + 1)[0].item() == 3


def test_what_fits_the_card_but_not_this_computer_says_so(device, monkeypatch):
    monkeypatch.setattr(memory, "_HOST_BYTES", 1000)
    with pytest.raises(MemoryError, match="fits the card") as raised:
        torch.zeros(1000, device=device)
    assert isinstance(raised.value, NotModelled)


def test_a_storage_is_freed_and_refilled_under_its_views(device):
    allocated = getattr(torch, device).memory_allocated
    x = torch.arange(8.0, device=device)
    view, storage, before = x[4:], x.untyped_storage(), allocated()
    assert storage.resize_(0) is storage
    assert (storage.size(), allocated()) == (0, before - 32)
    storage.resize_(32)
    x.fill_(3)
    assert (view.tolist(), allocated()) == ([3] * 4, before)
    storage.resize_(16)
    assert x[:4].tolist() == [3] * 4


@pytest.mark.parametrize(
    "name",
    "empty_cache memory_allocated max_memory_allocated memory_reserved max_memory_reserved "
    "memory_stats get_memory_info reset_peak_memory_stats reset_accumulated_memory_stats".split(),
)
def test_the_accelerators_memory_calls(name, device):
    held = torch.ones(256, device=device)
    for call in (getattr(torch.accelerator, name), getattr(torch.accelerator.memory, name)):
        if device == "hpu":
            with pytest.raises(RuntimeError, match="^Allocator for hpu is not a DeviceAllocator"):
                call()
        elif name.endswith(("allocated", "reserved")):
            assert call() >= held.nbytes
        elif name in ("memory_stats", "get_memory_info"):
            assert call() in (torch.npu.memory_stats(), torch.npu.mem_get_info())
        else:
            assert call() is None
