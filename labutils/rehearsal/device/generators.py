"""Random number generators for the device, which has only the CPU's stream.

For a sharded tensor, PyTorch takes the random state to be a seed and an offset, and gives each
shard an offset of its own. So the CPU's stream is seeded from that pair for each draw.
"""

import sys
import zlib
from typing import Any

import torch
from torch.types import Device

from labutils.rehearsal.device import private
from labutils.rehearsal.device.card import Card, current, is_on_card
from labutils.system import import_hooks


class _OffsetDeviceModule:
    """The device's module, as PyTorch's tracker of offsets expects it."""

    def __getattr__(self, name: str) -> object:
        return getattr(getattr(torch, current().name), name)

    def set_rng_ctx(self, generator: str) -> None:
        """A Gaudi switches to a generator with offsets here."""

    unset_rng_ctx = set_rng_ctx

    def set_rng_state(self, state: torch.Tensor) -> None:
        """Seed the CPU's stream for one draw, after which PyTorch puts the stream back."""
        torch.default_generator.manual_seed(zlib.crc32(bytes(state.tolist())))


def _patch_sharded_random(card: Card, module: Any) -> None:
    def get_state(tracker: Any) -> torch.Tensor:
        if card.seed_and_offset is None:
            pair = torch.tensor([torch.initial_seed() % 2**63, 0], device="cpu")
            card.seed_and_offset = pair.view(torch.uint8)
        return card.seed_and_offset.to(tracker._device)

    def set_state(tracker: object, state: torch.Tensor) -> None:
        card.seed_and_offset = state.cpu()

    get_handle, resolve = module._get_device_handle, module._resolve_device
    # PyTorch would take the rank for the index, but each rank's Gaudi is device 0.
    module._resolve_device = lambda device_mesh: (
        torch.device(card.name, card.index)
        if device_mesh.device_type == card.name
        else resolve(device_mesh)
    )
    module._get_device_handle = lambda kind: (
        _OffsetDeviceModule() if kind == card.name else get_handle(kind)
    )
    module.OffsetBasedRNGTracker._get_device_state = get_state
    module.OffsetBasedRNGTracker._set_device_state = set_state


def install(card: Card) -> None:
    """Make a generator for the device be a CPU generator that reports the device."""
    original = torch.Generator

    class AnyGenerator(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original)

    class OnDevice(original):  # type: ignore[valid-type,misc]
        device = torch.device(card.name)

    class Generator(original, metaclass=AnyGenerator):  # type: ignore[valid-type,misc]
        def __new__(cls, device: Device = "cpu") -> Any:
            return OnDevice() if is_on_card(device) else original(device)

    torch.Generator = Generator  # type: ignore[misc,assignment]
    name = private.SHARDED_RANDOM
    import_hooks.after_import(name, lambda: _patch_sharded_random(card, sys.modules[name]))
