"""The optional probes of a rank: its share of the data, its card, and the files that it writes."""

import functools
import os
import sys
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parallel import DistributedDataParallel

from labutils.run.probes import get_request, stack
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.steps import AfterStep
from labutils.run.record import ProcessRecord


def watch_weight_sum() -> AfterStep:
    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        record.weight_sum = sum(weight.abs().sum().item() for weight in weights)

    return update


def watch_rows() -> AfterStep:
    first_layer, rows = None, 0

    def count_rows(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        nonlocal first_layer, rows
        if first_layer is None and next(module.parameters(recurse=False), None) is not None:
            first_layer = module
        if module is first_layer and inputs and torch.is_grad_enabled():
            rows += len(inputs[0])

    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        record.rows = rows  # those after the last step are not part of training

    register_module_forward_pre_hook(count_rows)
    return update


def watch_writes() -> None:
    start, save = get_request().start_folder, torch.save

    def note_write(path: object) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):  # an open file was noted by its path
            name = os.path.relpath(os.path.realpath(os.fsdecode(path)), os.path.realpath(start))
            written = get_recorder().record.written_files
            if not name.startswith(os.pardir + os.sep) and name not in written:
                written.append(name)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR):
            note_write(args[0])
        elif event == "os.rename":
            note_write(args[1])

    @functools.wraps(save)
    def note_and_save(obj: object, f: Any, *args: Any, **kwargs: Any) -> None:
        note_write(f)  # torch opens a path in C++, which raises no audit event
        save(obj, f, *args, **kwargs)

    sys.addaudithook(audit)
    torch.save = note_and_save


def _has_index_above_zero(device: object) -> bool:
    if isinstance(device, (str, torch.device)):
        return bool(torch.device(device).index)
    return type(device) is int and device > 0


def watch_card_index() -> None:
    wrap = DistributedDataParallel.__init__

    def note(is_numbered: bool) -> None:
        lines = get_recorder().record.card_index_lines
        if is_numbered and (line := stack.locate_caller_or_script()) not in lines:
            lines.append(line)

    def watch_moves(owner: Any) -> None:
        move = owner.to

        @functools.wraps(move)
        def to(self: object, *args: object, **kwargs: object) -> object:
            note(_has_index_above_zero(args[0] if args else kwargs.get("device")))
            return move(self, *args, **kwargs)

        owner.to = to

    @functools.wraps(wrap)
    def create(self: Any, module: Any, device_ids: Any = None, *args: Any, **kwargs: Any) -> None:
        note(bool(device_ids))
        wrap(self, module, device_ids, *args, **kwargs)

    watch_moves(torch.nn.Module)
    watch_moves(torch.Tensor)
    DistributedDataParallel.__init__ = create  # type: ignore[method-assign]
