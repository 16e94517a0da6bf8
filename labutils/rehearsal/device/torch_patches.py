"""Patch the parts of PyTorch that cannot reach a device which is written in Python."""

import json
import sys
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import UntypedStorage
from torch.types import Device

from labutils.rehearsal.device import private, streams
from labutils.rehearsal.device.card import Card, fail, is_on_card, parse_index
from labutils.rehearsal.patching import map_devices_in, patch
from labutils.rehearsal.placeholders import make_placeholder
from labutils.system import import_hooks

_DEVICES_RECORD = "labutils_devices"
_saving = threading.local()


def extend_class(name: str, ours: type, create: Callable[..., object], default_device: str) -> None:
    """Make `torch.<name>(device, ...)` call `create(...)` for the card, which gives an `ours`."""
    original = getattr(torch, name)

    class AnyDevice(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return issubclass(type(instance), cls)

        def __subclasscheck__(cls, subclass: type) -> bool:
            if cls is extended:
                return issubclass(subclass, (original, ours))
            return super().__subclasscheck__(subclass)

        def __call__(cls, *args: Any, **kwargs: Any) -> object:
            if cls is not extended:
                return super().__call__(*args, **kwargs)
            device = args[0] if args else kwargs.get("device")
            if not is_on_card(default_device if device is None else device):
                return original(*args, **kwargs)
            return create(*args, **kwargs)

    extended = AnyDevice(name, (original,), {"__module__": original.__module__})
    setattr(torch, name, extended)


def _make_event(device: Device = None, *, enable_timing: bool = False, **_: bool) -> streams.Event:
    return streams.Event(enable_timing)


def _do_nothing(device: Device = None, /) -> None:
    """There is no cache, and no total is kept but the peak."""


def _patch_accelerator(card: Card) -> None:
    def refuse(*args: object) -> None:
        fail(RuntimeError(card.accelerator_memory_error))

    ours = getattr(torch, card.name)
    memory_calls = {
        "empty_cache": _do_nothing,
        "empty_host_cache": _do_nothing,
        "get_memory_info": ours.mem_get_info,
        "max_memory_allocated": ours.max_memory_allocated,
        "max_memory_reserved": ours.max_memory_reserved,
        "memory_allocated": ours.memory_allocated,
        "memory_reserved": ours.memory_reserved,
        "memory_stats": ours.memory_stats,
        "reset_accumulated_memory_stats": _do_nothing,
        "reset_peak_memory_stats": ours.reset_peak_memory_stats,
    }
    accelerator: Any = torch.accelerator
    accelerator.synchronize = lambda device=None, /: card.synchronize()
    accelerator.device_count = lambda: card.count_visible()
    accelerator.current_device_index = lambda: card.index
    accelerator.set_device_index = lambda device, /: card.set_device(parse_index(device))
    accelerator.device_index = ours.device
    accelerator.current_stream = streams.current_stream
    accelerator.set_stream = streams.set_stream
    for module in (accelerator, sys.modules["torch.accelerator.memory"]):
        for name in memory_calls.keys() & vars(module).keys():  # older releases have fewer
            setattr(module, name, refuse if card.accelerator_memory_error else memory_calls[name])
    extend_class("Event", streams.Event, _make_event, card.name)
    extend_class("Stream", streams.Stream, streams.Stream, card.name)


def _patch_compile(card: Card) -> None:
    """Give `torch.compile` the vendor's backend names.

    Dynamo really traces the model, so graph breaks and recompiles are real. The graph then runs
    operator by operator: there is no vendor compiler here.
    """
    inductor: Callable[..., object] = private.InductorBackend.__call__

    def run_as_traced(graph: "torch.fx.GraphModule", inputs: object, **options: object) -> object:
        return graph.forward

    def register_backends() -> None:
        for name in card.compile_backends:
            sys.modules[private.COMPILE_REGISTRY].register_backend(run_as_traced, name)

    @patch(private.InductorBackend, "__call__")
    def call(self: object, graph: "torch.fx.GraphModule", inputs: object, **kw: object) -> object:
        values = [node.meta.get("example_value") for node in graph.graph.nodes]
        if not any(isinstance(v, torch.Tensor) and is_on_card(v.device) for v in values):
            return inductor(self, graph, inputs, **kw)
        if card.inductor_error:
            fail(RuntimeError(card.inductor_error))
        return graph.forward

    def hide_generated_code() -> None:
        name = "run_and_get_code"
        vars(sys.modules[private.INDUCTOR_UTILITIES])[name] = make_placeholder(name)

    import_hooks.after_import(private.COMPILE_REGISTRY, register_backends)
    import_hooks.after_import(private.INDUCTOR_UTILITIES, hide_generated_code)


def _patch_checkpoints(card: Card) -> None:
    """Write checkpoints that open in plain PyTorch, and that a rehearsal puts back on the device.

    Every storage is tagged as the CPU's. Where each really was goes into a record of its own,
    which plain PyTorch ignores.
    """
    save, load = getattr(*private.SAVE_TO_ARCHIVE), getattr(*private.LOAD_FROM_ARCHIVE)

    def tag(storage: Any) -> str | None:
        if storage.nbytes():  # an empty one may be loaded any number of times
            getattr(_saving, "devices", {})[private.identify_storage(storage)] = str(storage.device)
        return "cpu" if is_on_card(storage.device) else None

    @patch(*private.SAVE_TO_ARCHIVE)
    def save_devices(obj: object, archive: Any, *args: object, **kwargs: object) -> None:
        devices: dict[int, str] = {}
        _saving.devices = devices
        save(obj, archive, *args, **kwargs)
        if any(device != "cpu" for device in devices.values()):
            record = json.dumps({"format": 1, "target": card.name, "devices": [*devices.values()]})
            archive.write_record(_DEVICES_RECORD, record, len(record))

    @patch(*private.LOAD_FROM_ARCHIVE)
    def load_devices(archive: Any, map_location: object, *args: object, **kwargs: object) -> object:
        has_record = archive.has_record(_DEVICES_RECORD)
        record = json.loads(archive.get_record(_DEVICES_RECORD)) if has_record else {}
        if record.get("target") != card.name or isinstance(map_location, (str, torch.device)):
            return load(archive, map_location, *args, **kwargs)
        devices, restore = iter(record["devices"]), private.get_restore_location(map_location)

        def place(storage: UntypedStorage, location: str) -> object:
            return restore(storage, next(devices, location) if storage.nbytes() else location)

        return load(archive, place, *args, **kwargs)

    torch.serialization.register_package(1, tag, lambda *_: None)


def default_to_current_index(card: Card) -> None:
    """Make `.to("npu")` mean the current device. The hook always fills in index 0."""
    bare = (card.name, torch.device(card.name))

    def add_index(value: object) -> object:
        is_bare = isinstance(value, (str, torch.device)) and value in bare
        return torch.device(card.name, card.index) if is_bare else value

    map_devices_in(torch.Tensor, "to", add_index)
    map_devices_in(torch, "tensor as_tensor asarray", add_index)  # they build on the CPU, then move


def install(card: Card) -> None:
    _patch_accelerator(card)
    _patch_compile(card)
    _patch_checkpoints(card)
    # Its fast path for padded batches makes nested tensors, which the device lacks.
    torch.backends.mha.set_fastpath_enabled(False)
    choose_format = private.TensorFormatter.__init__

    @patch(private.TensorFormatter, "__init__")
    def choose_format_on_host(self: private.TensorFormatter, tensor: torch.Tensor) -> None:
        # PyTorch chooses a tensor's print format in float64.
        choose_format(self, tensor.cpu() if is_on_card(tensor.device) else tensor)
