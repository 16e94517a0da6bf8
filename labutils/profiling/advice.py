"""Why the device waited, and what to do about it.

Each idle moment goes to one cause at most, so the times at stake never add up to more than the
trace took. Without device events, the host's own time in a cause is all there is to go by.
"""

from dataclasses import dataclass

import numpy as np

from labutils.profiling.callers import UNKNOWN, Caller, CallerIndex
from labutils.profiling.dialects import COMPUTE, DEVICE, Kind, shorten_kernel_name
from labutils.profiling.intervals import Intervals
from labutils.profiling.trace import Events, Trace, join_events
from labutils.system.enums import StrEnum
from labutils.system.text import format_count

MIN_SHARE = 0.03
"""The least share of the trace's time, or for avoidable kernels of compute, that earns advice."""
LOADING = r"^enumerate\(DataLoader\)"
_HOST = (Kind.OPERATOR, Kind.RUNTIME)
COMPILING = r"(?i)compile_?graph|graph_?compile|opCompile$|compile_inner|entire_frame_compile"
_WAITING = r"(?i)(stream|device|event|ctx)_?synchronize|synchronize(stream|device|event)"
_READING = r"^aten::(item|_local_scalar_dense)$"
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
    AI_CPU = "ai_cpu"
    LAYOUT_CONVERSION = "layout_conversion"


@dataclass(frozen=True)
class Advice:
    kind: Bottleneck
    at_stake_us: float | None
    """None where the trace shows the habit but cannot show its cost."""
    message: str
    fix: str
    callers: list[Caller]


_FIXES = {
    Bottleneck.INPUT_STARVATION: "Prepare the data once, and not in every epoch. Raise the "
    "DataLoader's num_workers, and set its pin_memory.",
    Bottleneck.EXPOSED_COMMUNICATION: "First compare the ranks' traces, because one slow rank "
    "makes the others wait here. Then try a larger batch, no_sync() while accumulating gradients, "
    "or another bucket_cap_mb.",
    Bottleneck.HOST_BOUND_LAUNCHES: "Send fewer and larger kernels: use a larger batch, "
    "torch.compile or a fused optimizer. The profiler itself adds to this time, especially with "
    "with_stack=True.",
    Bottleneck.SYNCHRONISATION: "Keep losses and metrics on the device, and read them less "
    "often. Look for .item(), .cpu(), print(tensor) and `if tensor`.",
    Bottleneck.RECOMPILATION: "Keep the shapes fixed. Pad to a few fixed lengths, mask rows "
    "instead of removing them, and drop a short last batch. If only the first step compiles, warm "
    "up before you record.",
    Bottleneck.START_UP: "That is the runtime starting and loading its kernels. Warm up before you "
    "record.",
    Bottleneck.CPU_FALLBACK: "Replace the operator, or give it a dtype that the card has a kernel "
    "for.",
}


def _find_fallbacks(trace: Trace) -> list[Events]:
    """PyTorch's fallback copies an operator's inputs with `_to_cpu`, inside that operator."""
    found = trace.select(*_HOST, named=r"^aten::_to_cpu$|(?i:cpu.?fallback|fallback.?to.?cpu)")
    if moments := [span.start for span in trace.list_spans(*_HOST, named="^aten::_to_cpu$")]:
        for group in trace.select(Kind.OPERATOR, named=f"^(?!{_COPYING})aten::"):
            before, after = np.searchsorted(moments, [group.starts, group.ends])
            found.append(group.select(after > before))
    return found


def _list_names(trace: Trace, groups: list[Events]) -> set[str]:
    return {trace.names[name] for group in groups for name in np.unique(group.names)}


def _sum_durations(groups: list[Events]) -> float:
    return sum(float((group.ends - group.starts).sum()) for group in groups)


def _merge_by_thread(groups: list[Events], during: Intervals) -> list[Events]:
    """Merge nested events of the host, so that one call counts once."""
    merged = []
    for thread in sorted({group.thread for group in groups}):
        calls = join_events([group for group in groups if group.thread == thread]) & during
        names = np.full(len(calls), UNKNOWN)
        merged.append(Events(Kind.OPERATOR, thread, calls.starts, calls.ends, names))
    return merged


def _find_reads(trace: Trace) -> Intervals:
    """Find calls of `.item()`, except a loader's and an optimizer's, which read CPU tensors."""
    reads = trace.get_intervals(Kind.OPERATOR, named=_READING)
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

    def __init__(self, trace: Trace, window: Intervals, index: CallerIndex) -> None:
        self.window, self.index = window, index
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

    def add(
        self, kind: Bottleneck, stake: float | None, message: str, callers: list[Caller]
    ) -> None:
        self.advice.append(Advice(kind, stake and round(stake, 3), message, _FIXES[kind], callers))

    def rank_calls(self, groups: list[Events], during: Intervals | None = None) -> list[Caller]:
        """List the callers of these events of the host."""
        return self.index.rank(_merge_by_thread(groups, self.window if during is None else during))


def _advise_on_queue(trace: Trace, budget: _IdleBudget) -> None:
    """Divide the remaining idle time between the host's waits and its launches."""
    waiting, share = find_waits(trace) & budget.window, budget.format_share
    # A wait costs the gap that it ends in, up to the lead that the host gave away by waiting.
    stake = min(budget.idle.select_touching(waiting).total, waiting.total)
    if stake >= budget.min_us or waiting.total >= 3 * budget.min_us:
        message = (
            f"The host waits for the device {format_count(len(waiting), 'time')}, which takes "
            f"{share(waiting.total)} of the trace. After those waits, the device is idle for "
            f"{share(stake)} of the trace."
        )
        callers = budget.rank_calls(trace.select(*_HOST, named=f"{_WAITING}|{_READING}"), waiting)
        budget.add(Bottleneck.SYNCHRONISATION, stake, message, callers)
    if (rest := budget.idle.total - stake) >= budget.min_us:
        message = f"The device waits for the host to send a kernel for {share(rest)} of the time."
        callers = budget.index.rank(trace.select(*COMPUTE), by_count=True)
        budget.add(Bottleneck.HOST_BOUND_LAUNCHES, rest, message, callers)


def _advise_on_kernels(trace: Trace, budget: _IdleBudget) -> None:
    """Explain the compute that is avoidable: layout conversions, and work on slow cores."""
    dialect, compute = trace.dialect, _sum_durations(trace.select(*COMPUTE))
    layout = trace.select(*COMPUTE, named=dialect.layout_kernels) if dialect.layout_advice else []
    for kind, groups, words in (
        (Bottleneck.LAYOUT_CONVERSION, layout, dialect.layout_advice),
        (Bottleneck.AI_CPU, trace.select(Kind.AI_CPU), dialect.ai_cpu_advice),
    ):
        if words and (share := _sum_durations(groups) / (compute or 1)) >= MIN_SHARE:
            stake = join_events(groups).total
            parse_type = dialect.parse_operator_type or shorten_kernel_name
            types = sorted(set(map(parse_type, _list_names(trace, groups))))
            message = (
                f"{sum(len(group.names) for group in groups):,} call(s) of {', '.join(types[:5])} "
                f"take {share:.0%} of compute, and {budget.format_share(stake)} of the "
                f"time. {words.explanation}"
            )
            callers = budget.index.rank(groups)
            budget.advice.append(Advice(kind, round(stake, 3), message, words.fix, callers))


def advise(
    trace: Trace, window: Intervals, exposed: float | None, index: CallerIndex
) -> list[Advice]:
    """`exposed`, the exposed communication, is None for a trace with no device events."""
    budget, steps = _IdleBudget(trace, window, index), len(trace.list_steps())
    least, share = budget.min_us, budget.format_share

    loads = trace.select(Kind.OPERATOR, named=LOADING)
    loading = join_events(loads) & window
    if (stake := budget.claim(loading)) >= least:
        starved = "" if exposed is None else f", and leaves the device idle for {share(stake)}"
        message = f"The data loader takes {share(loading.total)} of the time{starved}."
        budget.add(Bottleneck.INPUT_STARVATION, stake, message, budget.rank_calls(loads))

    if exposed and exposed >= least:
        message = f"Communication runs with no computation for {share(exposed)} of the time."
        callers = index.rank(trace.select_collectives())
        budget.add(Bottleneck.EXPOSED_COMMUNICATION, exposed, message, callers)

    compiles = trace.select(*_HOST, named=COMPILING)
    compiling = join_events(compiles) & window
    ragged = count_new_shapes(trace) or 0
    shapes = f"{ragged} of the {steps - 1} steps after the first had new input shapes."
    if (stake := budget.claim(compiling)) >= least or compiling.total >= least:
        message = f"Compiling takes {share(compiling.total)} of the time."
        message += f" {shapes}" if ragged else ""
        budget.add(Bottleneck.RECOMPILATION, stake, message, budget.rank_calls(compiles))
    elif ragged > 1:  # one is just the short batch at an epoch's end
        message = f"{shapes} Some cards compile again for each new shape."
        budget.add(Bottleneck.RECOMPILATION, None, message, [])  # the shapes are made elsewhere

    if fallbacks := _find_fallbacks(trace):
        names = sorted(_list_names(trace, fallbacks) - {"aten::_to_cpu"})
        message = f"These operators ran on the host's CPU: {', '.join(names[:5])}."
        stake = budget.claim(join_events(fallbacks))
        budget.add(Bottleneck.CPU_FALLBACK, stake, message, budget.rank_calls(fallbacks))

    runtime_calls = trace.select(Kind.RUNTIME, named=_STARTING)
    calls = join_events(runtime_calls) & window
    slow = calls.select(calls.ends - calls.starts > _SLOW_CALL_US)
    if (stake := budget.claim(slow)) >= least:
        message = f"A few very slow runtime calls take {share(stake)} of the time."
        budget.add(Bottleneck.START_UP, stake, message, budget.rank_calls(runtime_calls, slow))

    if exposed is not None:
        _advise_on_queue(trace, budget)
        _advise_on_kernels(trace, budget)
    elif steps and len(reads := _find_reads(trace) & window) >= steps:
        message = f"A step reads back {len(reads) / steps:.3g} value(s) with .item()."
        message += " On a card, each read empties the queue."
        callers = budget.rank_calls(trace.select(Kind.OPERATOR, named=_READING), reads)
        budget.add(Bottleneck.SYNCHRONISATION, None, message, callers)
    return sorted(budget.advice, key=lambda one: 1 if one.at_stake_us is None else -one.at_stake_us)
