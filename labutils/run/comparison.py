"""Compare a port's run with the original's, and find the first place where they differ.

Only results decide: the loss, the gradient, the optimizer's settings, the update, and a model's
output. The first weights, the input and the model's mode explain a difference. So a port may pad
its batches, if it still computes the same.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

from labutils.run.gaps import Gap, GapMeter, Part, measure_settings
from labutils.run.record import RunRecord
from labutils.run.trace import Recording, StepSummary
from labutils.system.enums import StrEnum

_GROWTH_PER_STEP = 10
"""Training magnifies a gap that rounding made, but by less than this from step to step."""
_GROWTH_OF_NORM = 2
"""A norm strays by less than this many times the earlier gaps between the gradients."""
_CLOSE_SCORES = 1e-5
"""Outputs that are nearer than this are unlikely to put two scores in another order."""
_FEWEST_STEPS_BEFORE_DRIFT = 3
_EXPLANATIONS = (Part.FIRST_WEIGHTS, Part.INPUT, Part.MODE)
_CHOICES = (Part.MODE, Part.LEARNING_RATE, Part.SETTINGS)
"""The script chooses these. Neither rounding nor a random number changes them."""
_Pair = tuple[StepSummary, StepSummary]
"""The port's, and the original's."""


class Outcome(StrEnum):
    AGREES = "agrees"
    DRIFTS_LATE = "drifts-late"
    """The runs agree, and then part gradually, as rounding makes them do."""
    DIFFERS = "differs"
    ENDS_SOONER = "ends-sooner"
    OTHER_RANDOM_NUMBERS = "other-random-numbers"
    OTHER_STEPS_SKIPPED = "other-steps-skipped"
    MAY_BE_ROUNDING = "may-be-rounding"
    OTHER_RANKS = "other-ranks"
    NOTHING_TO_COMPARE = "nothing-to-compare"


@dataclass
class Comparison:
    outcome: Outcome
    port: Recording
    original: Recording
    dtype: str = "float32"
    rank: int = 0
    steps: int = 0
    """How many agreed."""
    calls: int = 0
    """How many calls of a model outside training agreed."""
    largest: dict[Part, float] = field(default_factory=dict)
    """The largest gaps in those."""
    gap: Gap | None = None
    """The first that is too large."""
    is_in_call: bool = False

    @property
    def agrees(self) -> bool:
        return self.outcome in (Outcome.AGREES, Outcome.DRIFTS_LATE)


def make_recording(record: RunRecord, has_device_generator: bool = False) -> Recording:
    processes = sorted(record.processes, key=lambda process: process.rank or 0)
    stepping = [process.trace for process in processes if process.trace.steps]
    traces = stepping or [process.trace for process in processes if process.trace.calls]
    counts = (max(one.steps.values(), default=one.backward_passes) for one in processes)
    ran_to_end = record.status == 0 and not record.was_cut_short
    steps = max(counts, default=0)
    return Recording(record.target, record.mode, traces, steps, ran_to_end, has_device_generator)


def _has_other_generator(port: Recording, original: Recording) -> bool:
    streams = {"cpu" if run.is_on_cpu else run.target for run in (port, original)}
    return len(streams) > 1 and (port.has_device_generator or original.has_device_generator)


class _RankComparer:
    def __init__(self, port: Recording, original: Recording, rank: int) -> None:
        self._ours, self._theirs = port.traces[rank], original.traces[rank]
        self._meter = GapMeter(port, original, rank)
        self._found = Comparison(Outcome.AGREES, port, original, self._meter.dtype, rank)
        self._follows_call = self._has_chosen_other_input = False

    def _pair_calls(self, after_steps: int) -> list[_Pair]:
        ours = [call for call in self._ours.calls if call.number == after_steps]
        theirs = [call for call in self._theirs.calls if call.number == after_steps]
        # A port may begin with some calls that warm the card up.
        for start, call in enumerate(ours if theirs else []):
            gaps = self._meter.measure_tensors(Part.INPUT, call.input, theirs[0].input)
            if not any(gap.is_outside for gap in gaps):
                return list(zip(ours[start:], theirs, strict=False))
        is_comparable = len(ours) == len(theirs) or not self._theirs.steps
        return list(zip(ours, theirs, strict=False)) if is_comparable else []

    def _list_pairs(self) -> Iterator[tuple[_Pair, bool]]:
        """List the steps and the calls in order, and say which are calls."""
        yield from ((pair, True) for pair in self._pair_calls(0))
        steps = zip(self._ours.steps, self._theirs.steps, strict=False)
        for number, of_each_optimizer in groupby(steps, lambda pair: pair[1].number):
            yield from ((pair, False) for pair in of_each_optimizer)
            yield from ((pair, True) for pair in self._pair_calls(number))

    def _is_drift(self, gap: Gap) -> bool:
        """Whether the gap may have grown from those that came before it."""
        largest = self._found.largest
        gradient, update = largest.get(Part.GRADIENT, 0.0), largest.get(Part.UPDATE, 0.0)
        if gap.part in _CHOICES or gap.part is Part.FIRST_WEIGHTS:
            return False
        if self._has_chosen_other_input or gap.part is Part.INPUT:
            return self._has_chosen_other_input
        if gap.is_of_norm:
            return gap.size <= _GROWTH_OF_NORM * gradient
        if gap.is_of_direction:  # the share of ReLUs that switch grows with the gap
            return gap.size <= _GROWTH_PER_STEP * math.sqrt(max(gradient, update))
        return gap.size <= max(_GROWTH_PER_STEP * max(largest.get(gap.part, 0.0), gradient), update)

    def _explain(self, pair: _Pair, outside: list[Gap]) -> tuple[Outcome, Gap] | None:
        """Decide whether a difference is the port's fault. Return None if it does not matter."""
        (ours, theirs), found, first = pair, self._found, outside[0]
        choice = next((gap for gap in outside if gap.part in _CHOICES), None)
        if ours.skipped != theirs.skipped:
            return Outcome.OTHER_STEPS_SKIPPED, first
        has_other_state = ours.random_state != theirs.random_state
        if has_other_state or _has_other_generator(found.port, found.original):
            return (Outcome.DIFFERS, choice) if choice else (Outcome.OTHER_RANDOM_NUMBERS, first)
        sudden = [gap for gap in outside if not self._is_drift(gap)]
        if not sudden:
            if self._theirs.steps and all(gap.part is not Part.LOSS for gap in outside):
                return None  # the loss still follows
            agreed = found.steps if self._theirs.steps else found.calls
            is_late = agreed >= _FEWEST_STEPS_BEFORE_DRIFT
            return Outcome.DRIFTS_LATE if is_late else Outcome.MAY_BE_ROUNDING, first
        # In a deep model, less precise arithmetic alone can turn the first gradient.
        if not (found.steps or self._meter.is_exact) and all(g.is_of_direction for g in outside):
            return Outcome.MAY_BE_ROUNDING, first
        return Outcome.DIFFERS, sudden[0]

    def _find_other_setting(self) -> Comparison | None:
        """Even where the results cannot be compared, the optimizer's settings can."""
        for ours, theirs in zip(self._ours.steps, self._theirs.steps, strict=False):
            gaps = measure_settings(ours, theirs) if ours.skipped == theirs.skipped else ()
            if gap := next((gap for gap in gaps if gap.is_outside), None):
                steps = theirs.number - 1
                return replace(self._found, outcome=Outcome.DIFFERS, gap=gap, steps=steps)
        return None

    def compare(self) -> Comparison:
        found = self._found
        for pair, is_call in self._list_pairs():
            gaps = [] if found.steps else list(self._meter.measure_first_weights())
            gaps += self._meter.measure_step(*pair)
            self._watch_for_tie(gaps, is_call)
            results = [gap for gap in gaps if gap.part not in _EXPLANATIONS]
            found.steps = pair[1].number if is_call else pair[1].number - 1
            outside = [gap for gap in gaps if gap.is_outside]
            if any(gap in results for gap in outside) and (why := self._explain(pair, outside)):
                found = replace(found, outcome=why[0], gap=why[1], is_in_call=is_call)
                is_settled = found.outcome is Outcome.DIFFERS
                return found if is_settled else self._find_other_setting() or found
            found.steps = pair[1].number
            if not (is_call and outside):
                self._count_agreement(results, is_call)
        has_compared = found.steps if self._theirs.steps else found.largest
        return found if has_compared else replace(found, outcome=Outcome.NOTHING_TO_COMPARE)

    def _watch_for_tie(self, gaps: list[Gap], is_call: bool) -> None:
        """A model that chooses its next input may choose another, where two scores are close.

        Its later calls then differ too, until the next step.
        """
        is_noisy = self._found.largest.get(Part.OUTPUT, 0.0) > _CLOSE_SCORES
        is_other = any(gap.part is Part.INPUT and gap.size > _CLOSE_SCORES for gap in gaps)
        has_chosen = (is_call and self._has_chosen_other_input) or (is_noisy and is_other)
        self._has_chosen_other_input = self._follows_call and has_chosen
        self._follows_call = is_call

    def _count_agreement(self, gaps: list[Gap], is_call: bool) -> None:
        largest = self._found.largest
        for gap in gaps:
            largest[gap.part] = max(largest.get(gap.part, 0.0), gap.size)
        if is_call and gaps:
            self._found.calls += 1


def _count_skipped(run: Recording) -> int:
    return max((step.skipped for trace in run.traces for step in trace.steps), default=0)


def _has_ended_sooner(port: Recording, original: Recording) -> bool:
    if not port.ran_to_end or _count_skipped(port) != _count_skipped(original):
        return False
    if original.steps:
        return port.steps < original.steps
    ours, theirs = (sum(len(trace.calls) for trace in run.traces) for run in (port, original))
    return ours < theirs


def _sort_key(found: Comparison) -> tuple[bool, int, int]:
    """A difference on one rank reaches the others through their gradients, so take the first."""
    part = list(Part).index(found.gap.part) if found.gap else 0
    return found.agrees, found.steps, part


def compare(port: Recording, original: Recording) -> Comparison:
    if not port.traces or not original.traces:
        return Comparison(Outcome.NOTHING_TO_COMPARE, port, original)
    if len(port.traces) != len(original.traces):
        return Comparison(Outcome.OTHER_RANKS, port, original)
    ranks = (_RankComparer(port, original, rank).compare() for rank in range(len(port.traces)))
    found = min(ranks, key=_sort_key)
    if found.outcome is Outcome.AGREES and _has_ended_sooner(port, original):
        return replace(found, outcome=Outcome.ENDS_SOONER)
    return found
