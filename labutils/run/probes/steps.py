"""Count the optimizers' steps. This uses only PyTorch's public hooks, so it works on a card too."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import torch
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from labutils.rehearsal.schemas import FindingKind
from labutils.run.probes import Probe, get_request
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import ProcessRecord

AfterStep = Callable[[ProcessRecord, list[torch.Tensor]], None]
"""Updates the record after a call of `step`, given the optimizer's weights."""

read_values: Callable[[torch.Tensor], torch.Tensor] = torch.Tensor.detach
"""Gives a tensor's values. A rehearsal has a way that adds nothing to the device's counts."""


@dataclass
class _OptimizerState:
    steps: Counter[str] = field(default_factory=Counter)
    is_stepping: bool = False
    had_gradients: list[torch.Tensor] = field(default_factory=list)


def get_local_shard(weight: torch.Tensor) -> torch.Tensor:
    return weight.to_local() if hasattr(weight, "to_local") else weight


def _list_weights(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _list_weights_with_gradients(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for weight in _list_weights(optimizer) if weight.grad is not None]


def _is_finite(weight: torch.Tensor) -> bool:
    weight = get_local_shard(weight)
    if not weight.numel():
        return True
    values = read_values(weight)
    ends = torch.view_as_real(values).aminmax() if values.is_complex() else values.aminmax()
    return all(end.isfinite() for end in ends)


def _has_skipped_step(optimizer: Optimizer) -> bool:
    """A fused optimizer skips inside its step if the gradients overflowed."""
    overflow = getattr(optimizer, "found_inf", None)
    return isinstance(overflow, torch.Tensor) and bool(read_values(overflow).any())


def _note_process_group(record: ProcessRecord) -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        record.rank = torch.distributed.get_rank()
        record.backend = str(torch.distributed.get_backend())


class _StepCounter:
    def __init__(self, after_step: Sequence[AfterStep]) -> None:
        self._after_step = after_step
        # Reading a value makes the host wait for a card, so only a verdict does it.
        self._reads_values = Probe.VERDICT in get_request().probes
        self._states: WeakKeyDictionary[Optimizer, _OptimizerState] = WeakKeyDictionary()
        # A compiled step must call them, and not trace them.
        register_optimizer_step_pre_hook(torch.compiler.disable(self._begin_step))
        register_optimizer_step_post_hook(torch.compiler.disable(self._end_step))

    def _begin_step(self, optimizer: Optimizer, *_: object) -> None:
        state = self._states.setdefault(optimizer, _OptimizerState())
        state.is_stepping, state.had_gradients = True, _list_weights_with_gradients(optimizer)

    @torch.no_grad()
    def _end_step(self, optimizer: Optimizer, *_: object) -> None:
        state, recorder = self._states[optimizer], get_recorder()
        if not state.is_stepping:  # a subclass's step called its parent's
            return
        # A closure makes the gradients during the step, and some optimizers clear them in it.
        trained = state.had_gradients or _list_weights_with_gradients(optimizer)
        state.is_stepping, state.had_gradients = False, []
        record, weights = recorder.record, _list_weights(optimizer)
        record.devices = sorted({*record.devices, *(str(weight.device) for weight in weights)})
        _note_process_group(record)

        if not (self._reads_values and _has_skipped_step(optimizer)):
            for device in {weight.device.type for weight in trained}:
                state.steps[device] += 1
                record.steps[device] = max(record.steps.get(device, 0), state.steps[device])
            if self._reads_values:
                _check_weights(weights, trained, key=str(id(state)))
        for update in self._after_step:
            update(record, weights)
        if state.steps.total() == 1:
            recorder.save()
        recorder.save_if_due()


def _check_weights(weights: list[torch.Tensor], trained: list[torch.Tensor], key: str) -> None:
    recorder, target = get_recorder(), get_request().target
    if target != "cpu" and all(weight.is_cpu for weight in weights):
        recorder.add(FindingKind.CPU_TRAINING, "This optimizer's weights are all on the CPU.")
    on_target = [weight for weight in trained if weight.device.type == target]
    if not on_target:
        recorder.record.stepped_without_gradients = True
    elif all(map(_is_finite, on_target)):
        recorder.withdraw(FindingKind.NOT_FINITE, key)
    else:
        message = "After this step, some weights are NaN or Inf."
        recorder.add(FindingKind.NOT_FINITE, message, key=key)


def install(after_step: Sequence[AfterStep]) -> None:
    original = Optimizer.__init__
    start_counter = functools.cache(lambda: _StepCounter(after_step))  # it imports the compiler

    @functools.wraps(original)
    def create(self: Optimizer, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)  # type: ignore[arg-type]
        start_counter()
        recorder = get_recorder()
        _note_process_group(recorder.record)
        if not recorder.record.made_optimizer:
            recorder.record.made_optimizer = True
            recorder.save()

    Optimizer.__init__ = create  # type: ignore[method-assign]
