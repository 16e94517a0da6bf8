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
from labutils.run.probes import get_request, hooks, nans, stopping, summaries
from labutils.run.probes.recorder import get_recorder, guard
from labutils.run.probes.tracing import Tracer
from labutils.run.record import NanSource, ProcessRecord

AfterStep = Callable[[ProcessRecord, list[torch.Tensor]], None]
"""Updates the record after a call of `step`, given the optimizer's weights."""


@dataclass
class _OptimizerState:
    steps: Counter[str] = field(default_factory=Counter)
    is_stepping: bool = False
    had_gradients: list[torch.Tensor] = field(default_factory=list)
    spoilt_by: NanSource | None = None


def _list_weights(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _list_weights_with_gradients(optimizer: Optimizer) -> list[torch.Tensor]:
    return [weight for weight in _list_weights(optimizer) if weight.grad is not None]


def _has_skipped_step(optimizer: Optimizer) -> bool:
    """A fused optimizer skips inside its step if the gradients overflowed."""
    overflow = getattr(optimizer, "found_inf", None)
    return isinstance(overflow, torch.Tensor) and bool(summaries.read_values(overflow).any())


def _note_process_group(record: ProcessRecord) -> None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        record.rank = torch.distributed.get_rank()
        record.backend = str(torch.distributed.get_backend())


def _check_weights(state: _OptimizerState, weights: list[torch.Tensor]) -> None:
    recorder = get_recorder()
    if get_request().target != "cpu" and all(weight.is_cpu for weight in weights):
        recorder.add(FindingKind.CPU_TRAINING, "This optimizer's weights are all on the CPU.")
    source = nans.check_weights(weights)
    if source and not state.spoilt_by:
        state.spoilt_by, source.spoilt_weights = source, True
        recorder.save()
    elif state.spoilt_by and not source:  # the script has gone back to earlier weights
        state.spoilt_by.spoilt_weights, state.spoilt_by = False, None


class _StepCounter:
    def __init__(self, after_step: Sequence[AfterStep], tracer: Tracer | None) -> None:
        """Reading a value makes the host wait for a card, so that happens only with a `tracer`."""
        self._after_step, self._tracer = after_step, tracer
        self._states: WeakKeyDictionary[Optimizer, _OptimizerState] = WeakKeyDictionary()
        # A compiled step must call them, and not trace them.
        register_optimizer_step_pre_hook(torch.compiler.disable(self._begin_step))
        register_optimizer_step_post_hook(torch.compiler.disable(self._end_step))

    def _get_tracer(self, weights: list[torch.Tensor]) -> Tracer | None:
        return self._tracer if weights and not hooks.is_capturing_graph(weights[0].device) else None

    @guard
    @torch.no_grad()
    def _begin_step(self, optimizer: Optimizer, *_: object) -> None:
        state = self._states.setdefault(optimizer, _OptimizerState())
        weights = _list_weights(optimizer)
        state.is_stepping, state.had_gradients = True, _list_weights_with_gradients(optimizer)
        if tracer := self._get_tracer(weights):
            tracer.begin_step(optimizer, weights, state.had_gradients)

    def _end_step(self, optimizer: Optimizer, *_: object) -> None:
        state, limit = self._states[optimizer], get_request().steps
        if state.is_stepping:  # unless a subclass's step has called its parent's
            self._count_step(optimizer, state)
            if limit and max(state.steps.values(), default=0) >= limit:
                stopping.stop()

    @guard
    @torch.no_grad()
    def _count_step(self, optimizer: Optimizer, state: _OptimizerState) -> None:
        # A closure makes the gradients during the step, and some optimizers clear them in it.
        trained = state.had_gradients or _list_weights_with_gradients(optimizer)
        state.is_stepping, state.had_gradients = False, []
        recorder, weights = get_recorder(), _list_weights(optimizer)
        record, tracer = recorder.record, self._get_tracer(weights)
        record.devices = sorted({*record.devices, *(str(weight.device) for weight in weights)})
        record.stepped_without_gradients |= not trained
        _note_process_group(record)

        has_stepped = trained and not (tracer and _has_skipped_step(optimizer))
        for device in {weight.device.type for weight in trained} if has_stepped else ():
            state.steps[device] += 1
            record.steps[device] = max(record.steps.get(device, 0), state.steps[device])
        if tracer:
            tracer.end_step(optimizer, weights, max(state.steps.values()) if has_stepped else None)
            _check_weights(state, weights)
        for update in self._after_step:
            update(record, weights)
        if state.steps.total() == 1:
            recorder.save()
        recorder.note_work()


def install(after_step: Sequence[AfterStep], tracer: Tracer | None) -> None:
    original = Optimizer.__init__
    # It imports the compiler, so it waits for the first optimizer.
    start_counter = functools.cache(lambda: _StepCounter(after_step, tracer))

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
