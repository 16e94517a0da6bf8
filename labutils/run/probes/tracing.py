"""Write a process's `Trace`, as its models are called and its optimizers step."""

import functools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from labutils.rehearsal import settings
from labutils.run.probes import get_request, hooks, seeding
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.summaries import find_tensors, fold, read_all, read_number, summarize
from labutils.run.record import ProcessRecord
from labutils.run.trace import PROJECTIONS, StepSummary, Summary

MOST_STEPS = 200
"""Unless `--steps` asks for more."""
_MOST_CALLS = 200
_MOST_CALLS_BETWEEN_STEPS = 10
_SETTINGS = ("lr", "weight_decay", "momentum", "betas")


@dataclass
class _Pending:
    """What has happened since the last step."""

    input: Tensor | None = None
    mode: Literal["train", "eval"] | None = None
    loss: float | None = None
    awaits_input: bool = True
    """Only the first model before a backward pass is given data. Later ones get its results."""


class _BeforeStep(NamedTuple):
    gradient: Summary | None
    settings: dict[str, float]


def _average_settings(optimizer: Optimizer) -> dict[str, float]:
    """Weighted by each group's size, so that it does not matter how the weights are grouped."""
    sizes = [sum(weight.numel() for weight in group["params"]) for group in optimizer.param_groups]
    means: dict[str, float] = {}
    for group, size in zip(optimizer.param_groups, sizes, strict=True):
        values = {name: group.get(name) for name in _SETTINGS}
        # To train weights of 16 bits loses the small updates, which few steps would not show.
        values["bits for each weight"] = min([32, *(8 * w.element_size() for w in group["params"])])
        if betas := values.pop("betas"):
            values.update((f"beta{number}", beta) for number, beta in enumerate(betas, 1))
        for name, value in values.items():
            if isinstance(value, (int, float, Tensor)):
                share = size / max(sum(sizes), 1)
                means[name] = means.get(name, 0.0) + read_number(value) * share
    return {name: mean for name, mean in means.items() if math.isfinite(mean)}


class Tracer:
    def __init__(self) -> None:
        self._pending = _Pending()
        self._input: Tensor | None = None
        self._first_weights: Tensor | None = None
        self._known_weights: set[int] = set()
        self._device = "cpu"
        self._unscaled_loss: object = None
        self._scaler_steps = self._optimizer_steps = 0
        self._before_step: WeakKeyDictionary[Optimizer, _BeforeStep] = WeakKeyDictionary()
        self._last_weights: WeakKeyDictionary[Optimizer, Tensor | None] = WeakKeyDictionary()

    @property
    def _record(self) -> ProcessRecord:
        return get_recorder().record

    def _count_steps(self) -> int:
        return max(self._record.steps.values(), default=0)

    def _has_room_for_step(self) -> bool:
        steps = self._record.trace.steps
        return not steps or steps[-1].number < max(MOST_STEPS, get_request().steps or 0)

    def _has_room_for_call(self) -> bool:
        calls, steps = self._record.trace.calls, self._count_steps()
        latest = calls[-_MOST_CALLS_BETWEEN_STEPS:]
        has_enough = sum(call.number == steps for call in latest) == _MOST_CALLS_BETWEEN_STEPS
        return len(calls) < _MOST_CALLS and not (self._record.made_optimizer and has_enough)

    def _start_summary(self, number: int) -> StepSummary:
        state = seeding.read_state("cpu" if os.environ.get(settings.TARGET) else self._device)
        return StepSummary(number, state, max(self._scaler_steps - self._optimizer_steps, 0))

    def _add_first_weights(self, weights: Iterable[Tensor]) -> None:
        if self._record.trace.steps:
            return
        new = {id(weight): weight for weight in weights if id(weight) not in self._known_weights}
        self._known_weights.update(new)
        devices = (weight.device.type for weight in new.values())
        self._device = next((d for d in devices if d not in ("cpu", "meta")), self._device)
        if new:
            self._first_weights = fold(new.values(), self._first_weights)
            self._record.trace.first_weights = summarize(self._first_weights)

    def note_dtype(self, dtype: torch.dtype) -> None:
        trace = self._record.trace
        if dtype is torch.bfloat16:
            trace.dtype = "bfloat16"
        elif dtype is torch.float16 and trace.dtype == "float32":
            trace.dtype = "float16"

    def begin_call(self, inputs: list[Tensor]) -> None:
        """Summarize the inputs now, because the model may change them in place."""
        is_wanted = self._pending.awaits_input and self._has_room_for_step()
        self._input = fold(inputs) if is_wanted or self._has_room_for_call() else None

    def end_call(self, model: nn.Module, outputs: list[Tensor]) -> None:
        self._add_first_weights(model.parameters())
        for output in outputs[:1]:  # for a compiled model, whose layers we do not see
            self.note_dtype(output.dtype)
            if not output.is_meta and torch.is_autocast_enabled(output.device.type):
                self.note_dtype(torch.get_autocast_dtype(output.device.type))
        pending, has_graph = self._pending, any(output.requires_grad for output in outputs)
        mode: Literal["train", "eval"] = "train" if model.training else "eval"
        if has_graph and pending.awaits_input:
            pending.input = fold(find_tensors(self._input), pending.input)
            if not self._record.backward_passes:
                many = (output for output in outputs if output.numel() > PROJECTIONS)
                self._record.trace.first_output = summarize(fold(many))
            pending.mode, pending.awaits_input = mode, False
        may_train = has_graph and (self._record.made_optimizer or self._record.backward_passes)
        if not may_train and self._has_room_for_call():
            given, result = summarize(self._input), summarize(fold(outputs))
            call = self._start_summary(self._count_steps())
            call = replace(call, input=given, mode=mode, output=result)
            self._record.trace.calls.append(call)

    def begin_backward(self, losses: list[Tensor]) -> None:
        if isinstance(self._unscaled_loss, Tensor):
            losses = [self._unscaled_loss]
        self._unscaled_loss, pending = None, self._pending
        pending.awaits_input = True
        if not self._has_room_for_step():
            return
        for values in read_all(loss for loss in losses if loss.numel() == 1):
            pending.loss = (pending.loss or 0.0) + values.item()
        if not self._record.made_optimizer:
            self._record.trace.steps.append(self._take_pending(self._record.backward_passes))

    def _take_pending(self, number: int) -> StepSummary:
        pending, self._pending = self._pending, _Pending()
        loss = pending.loss if pending.loss is not None and math.isfinite(pending.loss) else None
        return replace(
            self._start_summary(number),
            input=summarize(pending.input),
            mode=pending.mode,
            loss=loss,
        )

    def begin_step(
        self, optimizer: Optimizer, weights: list[Tensor], trained: list[Tensor]
    ) -> None:
        if not self._has_room_for_step():
            return
        self._add_first_weights(weights)
        gradients = fold(weight.grad for weight in trained if weight.grad is not None)
        scale = getattr(optimizer, "grad_scale", None)
        if gradients is not None and isinstance(scale, Tensor):  # a fused optimizer unscales them
            gradients /= read_number(scale)
        gradient = summarize(gradients)
        self._before_step[optimizer] = _BeforeStep(gradient, _average_settings(optimizer))
        if optimizer not in self._last_weights:
            self._last_weights[optimizer] = fold(weights)

    def end_step(self, optimizer: Optimizer, weights: list[Tensor], number: int | None) -> None:
        """`number` is None if the optimizer skipped this step."""
        begun = self._before_step.pop(optimizer, None)
        if number is None or begun is None:
            return
        self._optimizer_steps += 1
        before, after = self._last_weights[optimizer], fold(weights)
        self._last_weights[optimizer] = after
        update = None if before is None or after is None else summarize(after - before)
        step = self._take_pending(number)
        step = replace(step, gradient=begun.gradient, settings=begun.settings, update=update)
        self._record.trace.steps.append(step)

    def watch_scaler(self, scaler: type[object]) -> None:
        """A vendor's scaler is a subclass of PyTorch's, and may have methods of its own."""
        self._watch_method(scaler, "scale", self._note_unscaled_loss)
        self._watch_method(scaler, "step", self._count_scaler_step)
        for subclass in scaler.__subclasses__():
            self.watch_scaler(subclass)

    def _note_unscaled_loss(self, loss: object = None, *_: object) -> None:
        self._unscaled_loss = loss

    def _count_scaler_step(self, *_: object) -> None:
        self._scaler_steps += 1

    def _watch_method(self, owner: type, name: str, note: Callable[..., None]) -> None:
        if original := vars(owner).get(name):
            hook = hooks.make_hook(note)

            @functools.wraps(original)
            def call(scaler: object, *args: object, **kwargs: object) -> object:
                if getattr(type(scaler), name) is call:  # and not a subclass's call of its parent's
                    hook(*args)
                return original(scaler, *args, **kwargs)

            setattr(owner, name, call)


def make_tracer() -> Tracer:
    tracer, scaler = Tracer(), torch.amp.GradScaler
    tracer.watch_scaler(scaler)
    scaler.__init_subclass__ = classmethod(tracer.watch_scaler)  # type: ignore[assignment,method-assign,arg-type]
    return tracer
