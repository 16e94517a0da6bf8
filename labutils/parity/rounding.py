"""How much of a gap is only rounding?

1. The reference runs again with the last bits of its weights and of each module's inputs changed at
   random. For half precision it runs in float32, and for gradients in the half precision too. How
   far each module's result moves is that module's noise.
2. The candidate runs again, and each result that agrees is replaced by the reference's. So rounding
   cannot build up, and each module answers for its own work. In float16 the loss is scaled, as in
   training.
3. In float32, a module is allowed 10 times its noise. In half precision it is allowed 5 times for
   its largest gap, and 2.5 times for its mean gap. A difference is never excused because it fades
   in later layers.
4. If the noise explains an error above 0.25, or a mean error above 0.1, the answer is unknown.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import torch
from msgspec.structs import replace

from labutils import targets
from labutils.errors import BadInput
from labutils.parity import records, tensors
from labutils.parity.adapters import InterceptTorch, TorchAdapter
from labutils.parity.capture import Substitution, record_run
from labutils.parity.records import HALF_PRECISIONS, Arithmetic, PassSpec, Recording, TensorRecord
from labutils.parity.tensors import Gap, flatten, max_abs, mean_abs, measure_gap

ROUNDING_UNITS = dict(zip(Arithmetic, (2**-8, 2**-11, 2**-22, 2**-22), strict=True))
"""The size of one rounding. float32 counts four, for its long sums."""
_MARGIN, _HALF_MARGIN, _MEAN_MARGIN = 10, 5, 2.5
"""How many times the noise a gap may be. A mean varies less by chance than a largest gap does."""
MAX_ERROR, _MAX_MEAN_ERROR = 0.25, 0.1
"""A larger error is no evidence of agreement, even if rounding can explain it."""
_MAX_SCALED_GRADIENT = 256
"""In float16, that leaves room for 256 times as much inside a module."""
_TANH_ERROR = 2e-5
_TANH_FUNCTIONS = ("tanh", "gru", "gru_cell", "lstm_cell", "rnn_tanh", "rnn_tanh_cell", "mish")


def find_coarsest_arithmetic(reference: Recording, candidate: Recording) -> Arithmetic:
    dtype = max(reference.dtype, candidate.dtype, key=ROUNDING_UNITS.__getitem__)
    is_rough = candidate.target in records.load_framework_facts(candidate.framework).rough_tanh_on
    return Arithmetic.ROUGH_TANH if is_rough and dtype is Arithmetic.FLOAT32 else dtype


class ErrorCheck(NamedTuple):
    gap: float
    error: float
    allowed: float
    is_mean: bool = False

    @property
    def excess(self) -> float:
        """The error as a multiple of what is allowed."""
        return self.error / self.allowed if self.allowed else math.inf if self.error else 0

    @property
    def ok(self) -> bool:
        return self.error <= self.allowed

    @property
    def unclear(self) -> bool:
        return self.ok and self.error > (_MAX_MEAN_ERROR if self.is_mean else MAX_ERROR)


@dataclass(frozen=True)
class Tolerance:
    base: float
    """What is allowed in any case."""
    for_matching: float
    """The error up to which two results show that their calls correspond."""
    is_explicit: bool
    """The caller set it, and so nothing else counts."""
    arithmetic: Arithmetic | None = None
    """The one whose measured noise is allowed too."""

    def check(self, expected: TensorRecord, actual: TensorRecord, floor: float = 0.0) -> ErrorCheck:
        gap = None if floor else actual.measure_gap_from(expected)
        return self.check_tensors(expected.data, actual.data, expected.noise, floor, gap)

    def check_tensors(
        self,
        expected: torch.Tensor,
        actual: torch.Tensor,
        noise: records.Noise,
        floor: float = 0.0,
        gap: Gap | None = None,
    ) -> ErrorCheck:
        """`floor` is the least magnitude to divide by."""
        gap = gap or measure_gap(expected, actual, floor)
        if self.arithmetic is None or not 0 < gap.relative < math.inf:
            return ErrorCheck(*gap, self.base)
        max_noise, mean_noise = noise.get(self.arithmetic, (0.0, 0.0))
        scale = gap.absolute / gap.relative
        if self.arithmetic not in HALF_PRECISIONS or not expected.is_floating_point():
            return ErrorCheck(*gap, max(self.base, _MARGIN * max_noise / scale))

        unit = ROUNDING_UNITS[self.arithmetic]
        by_chance = 1 + 4 / expected.numel()  # a few numbers give only a rough idea of the noise
        max_noise = max(by_chance * max_noise, unit * max_abs(expected))
        largest = ErrorCheck(*gap, max(self.base, _HALF_MARGIN * max_noise / scale))

        size, mean_gap = mean_abs(expected), mean_abs(flatten(expected) - flatten(actual))
        mean_noise, scale = by_chance * max(mean_noise, 0.6 * unit * size), max(size, floor) or 1
        allowed = max(self.base, _MEAN_MARGIN * mean_noise / scale)
        mean = ErrorCheck(mean_gap, mean_gap / scale, allowed, is_mean=True)
        return mean if largest.ok and (mean.unclear or not mean.ok) else largest


def choose_tolerance(reference: Recording, candidate: Recording, given: float | None) -> Tolerance:
    def look_up(dtype: Arithmetic) -> float:
        return max(targets.get_tolerance(target, mode, dtype) for target, mode in runs)

    # All cards share a row, so CUDA's serves a device that the table does not know.
    both = reference, candidate
    runs = [(run.target if run.target in targets.TARGETS else "cuda", run.mode) for run in both]
    dtype = max(reference.dtype, candidate.dtype, key=ROUNDING_UNITS.__getitem__)
    base = look_up(Arithmetic.FLOAT32) if given is None else given
    return Tolerance(base, max(10 * (given or look_up(dtype)), 1e-4), given is not None)


def is_additive_mask(host: torch.Tensor) -> bool:
    """Such a mask's "minus infinity" differs by dtype, which is no rounding."""
    return host.is_floating_point() and bool(host.any() and ((host == 0) | (host < -6e4)).all())


class RoundingNoise:
    """Moves numbers by up to one rounding, and records how far results move."""

    def __init__(self, arithmetic: Arithmetic, sign: int) -> None:
        self.arithmetic, self.sign = arithmetic, sign
        self.generator = torch.Generator().manual_seed(0)

    def draw(self, like: torch.Tensor) -> torch.Tensor:
        return (torch.rand(like.shape, generator=self.generator, device="cpu") * 2 - 1) * self.sign

    def perturb(self, host: torch.Tensor) -> torch.Tensor:
        if not host.is_floating_point() or torch.equal(host, host.round()):
            return host  # counts are exact
        size = host.abs().float() * ROUNDING_UNITS[self.arithmetic]
        return host + size.nan_to_num(0, 0, 0) * self.draw(host)

    def record_gap(self, noise: records.Noise, first: torch.Tensor, again: torch.Tensor) -> None:
        largest = measure_gap(first, again).absolute
        if 0 < largest < math.inf:
            mean = mean_abs(flatten(first) - flatten(again))
            before = noise.get(self.arithmetic, (0.0, 0.0))
            noise[self.arithmetic] = max(before[0], largest), max(before[1], mean)

    def replace_value(self, first: TensorRecord, again: TensorRecord) -> torch.Tensor | None:
        if is_additive_mask(first.data):
            return None
        self.record_gap(first.noise, first.data, again.data)
        return self.perturb(first.data)

    def replace_gradient(self, first: TensorRecord, again: torch.Tensor) -> torch.Tensor:
        assert first.gradient is not None
        self.record_gap(first.gradient_noise, first.gradient, again)
        return self.perturb(first.gradient)

    def roughen_tanh(self, func: Callable[..., object], args: tuple, kwargs: dict) -> object:
        def roughen(exact: torch.Tensor) -> torch.Tensor:
            slope = (exact - exact.detach()) * 5  # zero, but for its gradient
            return exact + (exact * self.draw(exact).to(exact) + slope) * _TANH_ERROR

        result, uses_tanh = func(*args, **kwargs), getattr(func, "__name__", "") in _TANH_FUNCTIONS
        return tensors.map_tensors(result, roughen) if uses_tanh else result


def scale_loss(spec: PassSpec, reference: Recording, arithmetic: Arithmetic | None) -> PassSpec:
    """As in training, enlarge float16's gradients, so that the small ones do not underflow."""
    if arithmetic is not Arithmetic.FLOAT16 or not (spec.gradients and reference.gradients):
        return spec
    outputs = (value for call in reference.calls for value in call.outputs.values())
    inner = [v.gradient for v in outputs if v.gradient is not None and v.gradient.ndim]
    largest = max(map(max_abs, [*inner, *reference.gradients.values()]))
    scales = (2**power for power in range(12, 0, -1) if 2**power * largest < _MAX_SCALED_GRADIENT)
    return replace(spec, loss_scale=next(scales, 1))


def measure_noise(
    adapter: TorchAdapter, spec: PassSpec, reference: Recording, arithmetic: Arithmetic
) -> None:
    """Fill in, for this arithmetic, the noise of each tensor and gradient of the reference."""
    calls = {call.key: call for call in reference.calls}
    spec = scale_loss(spec, reference, arithmetic)
    # A run in float32 shows how far the reference's own rounding is from the truth. One in the
    # candidate's dtype shows what long sums lose in that. They are perturbed in opposite ways, so
    # that an activation on the edge of a ReLU crosses it in one of them.
    half = getattr(torch, arithmetic) if arithmetic in HALF_PRECISIONS else None
    for sign, dtype in ((1, half and torch.float32), (-1, half)):
        noise = RoundingNoise(arithmetic, sign)
        substitution = Substitution(calls, noise.replace_value, noise.replace_gradient, False)
        is_rough = arithmetic is Arithmetic.ROUGH_TANH
        tanh = InterceptTorch(noise.roughen_tanh) if is_rough else nullcontext()
        with adapter.preserve_state(), adapter.cast(dtype) if dtype else nullcontext(), tanh:
            for weight in records.list_weights(adapter.layers):
                if weight.tensor.is_floating_point():
                    adapter.overwrite(weight.tensor, noise.perturb(tensors.to_host(weight.tensor)))
            try:
                again = record_run(adapter, spec, reference, substitution)
            except BadInput:  # its loss or its backward pass requires its own dtype
                continue
        for name, gradient in (again.gradients or {}).items():
            if reference.gradients and name in reference.gradients:
                known = reference.weight_noise.setdefault(name, {})
                noise.record_gap(known, reference.gradients[name], gradient)
        if not (spec.gradients or again.root.exception):
            break
