"""Runs in which every module is handed the reference's own inputs and gradients.

Rounding then cannot build up from layer to layer, and each module answers for its own work. The
reference is run so with its last bits shaken, to measure what rounding does to each module.
"""

import math
from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import torch

from labutils.errors import BadInput
from labutils.parity import rounding, values
from labutils.parity.recording import Job, Side, Steering, record
from labutils.parity.records import Call, Recording, weights_of
from labutils.parity.values import Noise, Value

_ROOM = 256
"""The largest that a scaled gradient may be. That leaves 256 times as much inside a module."""
_TANH_ERROR = 2e-5
_USE_TANH = ("tanh", "gru", "gru_cell", "lstm_cell", "rnn_tanh", "rnn_tanh_cell", "mish")


def _is_mask(host: torch.Tensor) -> bool:
    """One that is added to scores. Its "minus infinity" differs by dtype, which is no rounding."""
    return host.is_floating_point() and bool(host.any() and ((host == 0) | (host < -6e4)).all())


class _Shaker(torch.overrides.TorchFunctionMode):
    """Moves numbers by up to one rounding. As a mode, it makes tanh rough too."""

    def __init__(self, arithmetic: str, sign: int) -> None:
        super().__init__()
        self.arithmetic, self.sign = arithmetic, sign
        self.generator = torch.Generator().manual_seed(0)

    def random(self, like: torch.Tensor) -> torch.Tensor:
        return (torch.rand(like.shape, generator=self.generator, device="cpu") * 2 - 1) * self.sign

    def shaken(self, host: torch.Tensor) -> torch.Tensor:
        if not host.is_floating_point() or torch.equal(host, host.round()):
            return host  # counts are exact
        size = host.abs().float() * rounding.ARITHMETICS[self.arithmetic]
        return host + size.nan_to_num(0, 0, 0) * self.random(host)

    def keep(self, noises: dict[str, Noise], first: torch.Tensor, again: torch.Tensor) -> None:
        largest = values.gap(first, again).absolute
        if 0 < largest < math.inf:
            mean = values.mean(values.flat(first) - values.flat(again))
            before = noises.get(self.arithmetic, (0.0, 0.0))
            noises[self.arithmetic] = max(before[0], largest), max(before[1], mean)

    def value(self, first: Value, again: Value) -> torch.Tensor | None:
        if _is_mask(first.data):
            return None
        self.keep(first.noise, first.data, again.data)
        return self.shaken(first.data)

    def gradient(self, first: Value, again: torch.Tensor) -> torch.Tensor | None:
        assert first.gradient is not None
        self.keep(first.gradient_noise, first.gradient, again)
        return self.shaken(first.gradient)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if getattr(func, "__name__", "") in _USE_TANH:
            return values.converted(result, self.roughened)
        return result

    def roughened(self, exact: torch.Tensor) -> torch.Tensor:
        slope = (exact - exact.detach()) * 5  # zero, but for its gradient
        return exact + (exact * self.random(exact).to(exact) + slope) * _TANH_ERROR


def with_loss_scale(job: Job, reference: Recording, arithmetic: str | None) -> Job:
    """As in training, float16's gradients are enlarged, so that the small ones do not underflow."""
    if arithmetic != "float16" or not (job.gradients and reference.gradients):
        return job
    outputs = (value for call in reference.calls for value in call.outputs.values())
    inner = [v.gradient for v in outputs if v.gradient is not None and v.gradient.ndim]
    largest = max(map(values.peak, [*inner, *reference.gradients.values()]))
    scale = next((2**power for power in range(12, 0, -1) if 2**power * largest < _ROOM), 1)
    return replace(job, scale=scale)


def measure(side: Side, job: Job, reference: Recording, arithmetic: str) -> None:
    """Fill in, for this arithmetic, the noise of each value and gradient of the reference."""
    twins = {call.key: call for call in reference.calls}
    job = with_loss_scale(job, reference, arithmetic)
    # A run in float32 shows how far the reference's own rounding is from the truth. One in the
    # candidate's dtype shows what long sums lose in that. They are shaken in opposite ways, so
    # that an activation on the edge of a ReLU crosses it in one of them.
    half = getattr(torch, arithmetic) if arithmetic in rounding.HALVES else None
    for sign, dtype in ((1, half and torch.float32), (-1, half)):
        shaker = _Shaker(arithmetic, sign)
        steering = Steering(twins, shaker.value, shaker.gradient, exact=False)
        rough = shaker if arithmetic == rounding.ROUGH_TANH else nullcontext()
        with side.borrowed(), side.cast(dtype) if dtype else nullcontext(), rough:
            for weight in weights_of(side.layers):
                if weight.tensor.is_floating_point():
                    side.overwrite(weight.tensor, shaker.shaken(values.on_host(weight.tensor)))
            try:
                again = record(side, job, reference, steering)
            except BadInput:  # its loss or its backward pass insists on its own dtype
                continue
        for name, gradient in (again.gradients or {}).items():
            if reference.gradients and name in reference.gradients:
                noises = reference.weight_noise.setdefault(name, {})
                shaker.keep(noises, reference.gradients[name], gradient)
        if not (job.gradients or again.calls[-1].raised):
            break


def steered(
    side: Side,
    job: Job,
    reference: Recording,
    pairs: dict[Call, Call],
    allowance: rounding.Allowance,
    imposed: Collection[Value] = (),
) -> Recording:
    """Run the candidate, and put the reference's value in place of each one that agrees.

    One that differs stays, so that its effects show, unless it is among those `imposed`.
    """

    def value(ours: Value, theirs: Value) -> torch.Tensor | None:
        check = allowance.of_values(ours, theirs)
        is_rounded = check.ok and check.error and not _is_mask(ours.data)
        return ours.data if is_rounded or ours in imposed else None

    def gradient(ours: Value, theirs: torch.Tensor) -> torch.Tensor | None:
        assert ours.gradient is not None
        check = allowance.of_tensors(ours.gradient, theirs, ours.gradient_noise)
        return ours.gradient if check.ok else None

    twins = {twin.key: call for call, twin in pairs.items()}
    job = replace(job, gradients=job.gradients and not imposed)
    job = with_loss_scale(job, reference, allowance.arithmetic)
    return record(side, job, reference, Steering(twins, value, gradient, exact=True))
