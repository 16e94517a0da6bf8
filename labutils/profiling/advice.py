"""Why the device waited, and what to do about it.

Each idle moment goes to one cause at most, so the times at stake never add up to more than the
trace took. Without device events, the host's own time in a cause is all there is to go by.
"""

from dataclasses import dataclass

import numpy as np

from labutils.profiling.dialects import DEVICE, Kind
from labutils.profiling.intervals import Intervals
from labutils.profiling.trace import Trace
from labutils.system.enums import StrEnum

MIN_SHARE = 0.03
"""The least share of the trace's time that earns advice."""
LOADING = r"^enumerate\(DataLoader\)"
_HOST = (Kind.OPERATOR, Kind.RUNTIME)
COMPILING = r"(?i)compile_?graph|graph_?compile|opCompile$|compile_inner|entire_frame_compile"
_WAITING = r"(?i)(stream|device|event|ctx)_?synchronize|synchronize(stream|device|event)"
_STARTING = r"(?i)^(?!.*(synchronize|memcpy))"
_SLOW_CALL_US = 200_000
_COPYING = r"^aten::(to|_to_copy|copy_|cpu|_to_cpu|_copy_from\w*)$"


class Bottleneck(StrEnum):
    INPUT_STARVATION = "input_starvation"
    EXPOSED_COMMUNICATION = "exposed_communication"
    HOST_BOUND_LAUNCHES = "host_bound_launches"
    SYNCHRONISATION = "synchronisation"
    RECOMPILATION = "recompilation"
    START_UP = "start_up"
    CPU_FALLBACK = "cpu_fallback"


@dataclass(frozen=True)
class Advice:
    kind: Bottleneck
    at_stake_us: float | None
    """None where the trace shows the habit but cannot show its cost."""
    message: str
    fix: str


_FIXES = {
    Bottleneck.INPUT_STARVATION: "Prepare data once rather than in every epoch, raise the "
    "DataLoader's num_workers, and pin its memory.",
    Bottleneck.EXPOSED_COMMUNICATION: "Compare the ranks' traces first: the others wait here for a "
    "slow one. Then try a larger batch, no_sync() while accumulating, or another bucket_cap_mb.",
    Bottleneck.HOST_BOUND_LAUNCHES: "Send fewer, larger kernels: a larger batch, torch.compile, a "
    "fused optimizer. The profiler itself adds to this, most of all with with_stack.",
    Bottleneck.SYNCHRONISATION: "Keep losses and metrics on the device, and read them every so "
    "many steps. Look for .item(), .cpu(), print(tensor) and `if tensor`.",
    Bottleneck.RECOMPILATION: "Keep shapes fixed: pad or bucket, mask rather than filter, and drop "
    "the last batch. If this is only the first step, warm up before you record.",
    Bottleneck.START_UP: "That is the runtime starting and loading its kernels. Warm up before you "
    "record.",
    Bottleneck.CPU_FALLBACK: "Replace the operator, or give it a dtype that the card has a kernel "
    "for.",
}


def _find_fallbacks(trace: Trace) -> tuple[Intervals, set[str]]:
    """PyTorch's fallback copies an operator's inputs with `_to_cpu`, inside that operator."""
    marks = trace.list_spans(*_HOST, named=r"^aten::_to_cpu$|(?i:cpu.?fallback|fallback.?to.?cpu)")
    if not marks:
        return Intervals.union([], []), set()
    moments = np.array([mark.start for mark in marks if mark.name == "aten::_to_cpu"])
    starts, ends = [mark.start for mark in marks], [mark.end for mark in marks]
    names = {mark.name for mark in marks} - {"aten::_to_cpu"}
    for group in trace.select(Kind.OPERATOR, named=f"^(?!{_COPYING})aten::"):
        holds = np.searchsorted(moments, group.ends) > np.searchsorted(moments, group.starts)
        starts += group.starts[holds].tolist()
        ends += group.ends[holds].tolist()
        names |= {trace.names[name] for name in np.unique(group.names[holds])}
    return Intervals.union(starts, ends), names


def _find_reads(trace: Trace) -> Intervals:
    """Find calls of `.item()`, except a loader's and an optimizer's, which read CPU tensors."""
    reads = trace.get_intervals(Kind.OPERATOR, named=r"^aten::(item|_local_scalar_dense)$")
    harmless = trace.get_intervals(Kind.OPERATOR, named=rf"{LOADING}|^Optimizer\.")
    return reads.select(~harmless.contains(reads.starts))


def find_waits(trace: Trace) -> Intervals:
    """Find when the host was waiting for the device."""
    return _find_reads(trace) | trace.get_intervals(*_HOST, named=_WAITING)


def count_new_shapes(trace: Trace) -> int | None:
    """Count the steps, after the first, that brought input shapes that no earlier one had."""
    steps = trace.list_steps()
    if not trace.shapes or not steps:
        return None
    before = np.searchsorted(trace.shapes, [[step.start, step.end] for step in steps])
    return int((before[1:, 1] > before[1:, 0]).sum())


class _IdleBudget:
    """The device's idle time that no cause has claimed yet, and the advice so far."""

    def __init__(self, trace: Trace, window: Intervals) -> None:
        self.window = window
        self.idle = window - trace.get_intervals(*DEVICE, Kind.UNKNOWN)  # which may be work
        self.min_us = max(MIN_SHARE * window.total, 1e-9)
        self.advice: list[Advice] = []

    def format_share(self, time: float) -> str:
        return f"{time / (self.window.total or 1):.0%}"

    def claim(self, during: Intervals) -> float:
        """Take these intervals out of the idle time, and return how much that removed."""
        if not during:
            return 0.0
        before, self.idle = self.idle.total, self.idle - during
        return before - self.idle.total

    def add(self, kind: Bottleneck, stake: float | None, message: str) -> None:
        self.advice.append(Advice(kind, stake and round(stake, 3), message, _FIXES[kind]))


def _advise_on_queue(trace: Trace, budget: _IdleBudget) -> None:
    """Divide the remaining idle time between the host's waits and its launches."""
    waiting, share = find_waits(trace) & budget.window, budget.format_share
    # A wait costs the gap that it ends in, up to the lead that the host gave away by waiting.
    stake = min(budget.idle.select_touching(waiting).total, waiting.total)
    if stake >= budget.min_us or waiting.total >= 3 * budget.min_us:
        message = (
            f"The host waits for the device {len(waiting)} time(s), for {share(waiting.total)} of "
            f"the time. Its queue is then empty for {share(stake)} of the time."
        )
        budget.add(Bottleneck.SYNCHRONISATION, stake, message)
    if (rest := budget.idle.total - stake) >= budget.min_us:
        message = f"The device waits for the host's next launch for {share(rest)} of the time."
        budget.add(Bottleneck.HOST_BOUND_LAUNCHES, rest, message)


def advise(trace: Trace, window: Intervals, exposed: float | None) -> list[Advice]:
    """`exposed`, the exposed communication, is None for a trace with no device events."""
    budget, steps = _IdleBudget(trace, window), len(trace.list_steps())
    least, share = budget.min_us, budget.format_share

    loading = trace.get_intervals(Kind.OPERATOR, named=LOADING) & window
    if (stake := budget.claim(loading)) >= least:
        starved = "" if exposed is None else f", and starves the device for {share(stake)}"
        message = f"The data loader takes {share(loading.total)} of the time{starved}."
        budget.add(Bottleneck.INPUT_STARVATION, stake, message)

    if exposed and exposed >= least:
        message = f"Communication that no compute overlaps takes {share(exposed)} of the time."
        budget.add(Bottleneck.EXPOSED_COMMUNICATION, exposed, message)

    compiling = trace.get_intervals(*_HOST, named=COMPILING) & window
    ragged = count_new_shapes(trace) or 0
    shapes = f"{ragged} of the {steps - 1} steps after the first brought new input shapes."
    if (stake := budget.claim(compiling)) >= least or compiling.total >= least:
        message = f"Compiling takes {share(compiling.total)} of the time."
        budget.add(Bottleneck.RECOMPILATION, stake, f"{message} {shapes}" if ragged else message)
    elif ragged > 1:  # one is just the short batch at an epoch's end
        message = f"{shapes} A card that compiles by shape does so for each."
        budget.add(Bottleneck.RECOMPILATION, None, message)

    on_host, names = _find_fallbacks(trace)
    stake = budget.claim(on_host) + trace.get_intervals(Kind.AI_CPU).total
    names |= {trace.names[n] for group in trace.select(Kind.AI_CPU) for n in np.unique(group.names)}
    if on_host or stake >= least:
        where = "the host's CPU" if on_host else trace.dialect.slow_cores
        message = f"Falling back to {where}: {', '.join(sorted(names)[:5])}."
        budget.add(Bottleneck.CPU_FALLBACK, stake, message)

    calls = trace.get_intervals(Kind.RUNTIME, named=_STARTING) & window
    if (stake := budget.claim(calls.select(calls.ends - calls.starts > _SLOW_CALL_US))) >= least:
        message = f"A few very slow runtime calls take {share(stake)} of the time."
        budget.add(Bottleneck.START_UP, stake, message)

    if exposed is not None:
        _advise_on_queue(trace, budget)
    elif steps and (reads := len(_find_reads(trace) & window)) >= steps:
        message = f"A step reads back {reads / steps:.3g} value(s) with .item()."
        message += " On a card, each read empties the queue."
        budget.add(Bottleneck.SYNCHRONISATION, None, message)
    return sorted(budget.advice, key=lambda one: 1 if one.at_stake_us is None else -one.at_stake_us)
