"""The checks of the exercises of lesson 08."""

import itertools
import math
import numbers
from collections.abc import Callable

from labutils.course.checks.exercise import Exercise, expect
from labutils.course.checks.result import Wrong

Spans = list[tuple[int, int]]


def _list_ticks(spans: Spans) -> set[int]:
    return {tick for start, end in spans for tick in range(start, end)}


class _SimulatedDevice:
    """A simulated queue. The first step compiles, and every step costs the device 20 seconds."""

    def __init__(self) -> None:
        self.now = self.busy_until = 100.0
        self.compiled = False
        self.readings: list[str] = []
        """The device's state at each look at the clock."""

    def step(self) -> None:
        self.now += 0.001 if self.compiled else 500
        self.busy_until, self.compiled = max(self.busy_until, self.now) + 20, True

    def synchronize(self) -> None:
        self.now = max(self.now, self.busy_until)

    def clock(self) -> float:
        is_busy = self.busy_until > self.now
        self.readings.append("busy" if is_busy else "idle" if self.compiled else "cold")
        return self.now


def check_seconds_per_step(answer: Callable[..., float]) -> None:
    device = _SimulatedDevice()
    got = answer(device.step, device.synchronize, device.clock)
    readings = device.readings
    if len(readings) < 2 and got is not None:
        raise Wrong("Read clock() before and after the steps. No other clock knows this device.")
    if not isinstance(got, numbers.Real):
        raise Wrong(f"It gave {got!r}. Return one number: the seconds that one step takes.")
    if math.isclose(got, 20, rel_tol=0.001):
        return
    if not device.compiled:
        why = "It never called step()."
    elif readings[-1] == "busy":
        why = "The clock stopped while work was still queued."
    elif readings[0] == "cold":
        why = "The clock started before the first step, which compiles."
    elif "busy" in readings:
        why = "The clock started while earlier work was still queued."
    else:
        why = "The clock is right, so look at what you divide by."
    raise Wrong(f"A step takes 20 s on the simulated device, and you measured {got:.4g}. {why}")


def _expect_on_spans(answer: Callable[..., float], name: str, *lists: Spans, right: int) -> None:
    call = f"{name}({', '.join(map(str, lists))})"
    try:
        got = answer(*map(list, lists))
    except (IndexError, ValueError) as error:  # most often, on an empty list
        raise Wrong(f"{call} raised {type(error).__name__}: {error}. {right} is right.") from None
    expect(call, got, right)


def check_busy_time(answer: Callable[[Spans], float]) -> None:
    pieces = [(0, 4), (6, 12), (2, 5), (7, 8), (10, 13)]
    cases = (list(c) for size in range(4) for c in itertools.permutations(pieces, size))
    for spans in cases:
        _expect_on_spans(answer, "busy_time", spans, right=len(_list_ticks(spans)))


def check_exposed_time(answer: Callable[[Spans, Spans], float]) -> None:
    def list_choices(*pieces: tuple[int, int]) -> list[Spans]:
        return [list(c) for size in range(4) for c in itertools.combinations(pieces, size)]

    for talk in list_choices((8, 14), (2, 6), (4, 9)):
        for work in list_choices((5, 7), (0, 3), (1, 10), (20, 25)):
            right = len(_list_ticks(talk) - _list_ticks(work))
            _expect_on_spans(answer, "exposed_time", talk, work, right=right)


CHECKS = [Exercise(check_seconds_per_step), Exercise(check_busy_time), Exercise(check_exposed_time)]
