"""One summary for every profiler's trace, and what changed between two."""

import math
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from labutils.profiling import advice, dialects
from labutils.profiling.advice import Advice, Bottleneck
from labutils.profiling.callers import UNKNOWN, CallerIndex, sum_by_pair
from labutils.profiling.dialects import COMMUNICATION, COMPUTE, DEVICE, NOT_COUNTED, Kind
from labutils.profiling.intervals import Intervals
from labutils.profiling.trace import STEP, Events, Trace, TraceOrigin

TOTALS = ("compute_us", "communication_us", "exposed_communication_us", "copy_us", "idle_us")
_TOP_COUNT = 10
_TOLERANCE = 0.01
"""Two totals agree within this share of the larger, or within 2 microseconds."""
_NO_DEVICE = (
    "This trace has no device events, so the device's times are unknown. That does not mean that "
    "a device was idle: "
)


@dataclass(frozen=True)
class StepTime:
    name: str
    start_us: float
    duration_us: float


@dataclass(frozen=True)
class OperatorTime:
    name: str
    count: int
    total_us: float


@dataclass(frozen=True)
class LeftOut:
    """Events on a device's lanes that no total counts."""

    markers: int
    unknown: int
    unknown_us: float
    """The time that unknown events cover and no known work does. It is reported as idle."""
    unknown_names: list[str]
    """The commonest few."""


@dataclass(frozen=True)
class TraceSummary:
    path: str
    device: str | None
    mode: TraceOrigin
    steps: list[StepTime]
    span_us: float
    kernel_count: int | None
    compute_us: float | None
    communication_us: float | None
    exposed_communication_us: float | None
    copy_us: float | None
    idle_us: float | None
    steps_with_new_shapes: int | None
    top_operators: list[OperatorTime]
    operator_types: list[OperatorTime]
    """Every compute kernel, by the type of its operator."""
    advice: list[Advice]
    advice_withheld: list[Bottleneck]
    """The kinds that were not judged, since they rest on totals that differ from the vendor's."""
    left_out: LeftOut
    vendor_totals: dict[str, float] | None
    """The vendor's own figures, under our keys, where the trace holds them."""
    notes: list[str]

    @property
    def totals(self) -> dict[str, float | None]:
        return {key: getattr(self, key) for key in TOTALS}

    @property
    def is_understood(self) -> bool:
        """Whether all that the device did is known, and the vendor's totals agree with ours."""
        disagreements = _find_disagreements(self.totals, self.vendor_totals or {})
        return not (self.left_out.unknown_us or disagreements)


@dataclass(frozen=True)
class FigureChange:
    before: float | None
    after: float | None


@dataclass(frozen=True)
class TraceComparison:
    per: Literal["step", "trace"]
    figures: dict[str, FigureChange]
    advice_gone: list[Bottleneck]
    advice_new: list[Bottleneck]
    notes: list[str]


def _compute_self_times(group: Events) -> np.ndarray:
    """Return each event's time, less that of the events inside it."""
    order = np.lexsort((-group.ends, group.starts))
    starts, ends, own = group.starts.data, group.ends.data, group.ends - group.starts
    left, outer = own.data, [-1]
    for event in order.data:
        while outer[-1] >= 0 and ends[outer[-1]] <= starts[event]:
            outer.pop()
        if outer[-1] >= 0:
            inside = min(ends[event], ends[outer[-1]]) - starts[event]
            left[outer[-1]] -= inside  # type: ignore[call-overload]
        outer.append(event)
    return own.clip(0)


def _find_top_operators(trace: Trace, groups: list[Events]) -> list[OperatorTime]:
    times, counts = np.zeros(len(trace.names)), np.zeros(len(trace.names), int)
    for group in groups:
        is_host = group.kind == Kind.OPERATOR
        own = _compute_self_times(group) if is_host else group.ends - group.starts
        times += np.bincount(group.names, own, len(times))
        counts += np.bincount(group.names, minlength=len(times))
    # Huawei numbers each collective, and MindSpore each operator.
    numbering = re.compile(r"^(hcom_[A-Za-z]+)_.*|-op\d+$")
    return _sum_by_name(
        (numbering.sub(r"\1", trace.names[index]), int(counts[index]), float(times[index]))
        for index in np.flatnonzero(counts)
        if not trace.names[index].startswith(STEP)
    )[:_TOP_COUNT]


def _sum_by_operator_type(trace: Trace, index: CallerIndex) -> list[OperatorTime]:
    def name_type(kernel: int, operator: int) -> str:
        if trace.dialect.parse_operator_type:
            return trace.dialect.parse_operator_type(trace.names[kernel])
        if operator == UNKNOWN:
            return dialects.shorten_kernel_name(trace.names[kernel])
        return trace.names[operator]

    sums = sum_by_pair((g.names, index.find_callers(g)[0], g) for g in trace.select(*COMPUTE))
    return _sum_by_name((name_type(*key), count, time) for key, (count, time) in sums.items())


def _sum_by_name(rows: Iterable[tuple[str, int, float]]) -> list[OperatorTime]:
    times: dict[str, float] = defaultdict(float)
    counts: Counter[str] = Counter()
    for name, count, time in rows:
        times[name] += time
        counts[name] += count
    names = sorted(times, key=lambda name: (-times[name], name))
    return [OperatorTime(name, counts[name], round(times[name], 3)) for name in names]


def _explain_missing_device(trace: Trace) -> str:
    if trace.origin is TraceOrigin.REHEARSAL:
        return "it comes from a rehearsal, and its times are the CPU's."
    if trace.select(Kind.UNKNOWN):
        return "its device's rows have only events of a kind that this release does not know."
    if trace.select(Kind.RUNTIME, named="(?i)launch"):
        return "the host launched kernels, but the device's tracer recorded none of them."
    return "the run was on the CPU, or the profiler's activities did not include the device."


def find_window(trace: Trace) -> Intervals:
    """Span the steps and the device events. With neither, span all of the host's work."""
    groups = trace.select(Kind.OPERATOR, named=f"^{STEP}") + trace.select(Kind.STEP, *DEVICE)
    groups = groups or [group for group in trace.groups if group.kind not in NOT_COUNTED]
    first, last = min(g.starts.min() for g in groups), max(g.ends.max() for g in groups)
    return Intervals.union([first], [last])


def _sum_device_times(trace: Trace, span: float) -> dict[str, float | None]:
    compute, communication, working, busy = (
        trace.get_intervals(*kinds).total
        for kinds in (COMPUTE, COMMUNICATION, COMPUTE + COMMUNICATION, DEVICE)
    )
    times = (compute, communication, working - compute, busy - working, span - busy)
    return {key: round(max(0.0, time), 3) for key, time in zip(TOTALS, times, strict=True)}


def _count_left_out(trace: Trace, window: Intervals) -> LeftOut:
    markers = sum(len(group.names) for group in trace.select(Kind.MARKER))
    names: Counter[str] = Counter()
    for group in trace.select(Kind.UNKNOWN):
        for index, count in zip(*np.unique(group.names, return_counts=True), strict=True):
            names[trace.names[index][:40]] += int(count)
    if not names:
        return LeftOut(markers, 0, 0.0, [])
    doubtful = (trace.get_intervals(Kind.UNKNOWN) & window) - trace.get_intervals(*DEVICE)
    commonest = [name for name, _ in names.most_common(3)]
    return LeftOut(markers, names.total(), round(doubtful.total, 3), commonest)


def _read_vendor_totals(trace: Trace) -> dict[str, float] | None:
    if not trace.select(Kind.VENDOR_TOTAL):
        return None
    return {
        key: round(trace.get_intervals(Kind.VENDOR_TOTAL, named=f"^{re.escape(name)}$").total, 3)
        for key, name in trace.dialect.totals.items()
    }


def _find_disagreements(ours: Mapping[str, float | None], theirs: Mapping[str, float]) -> list[str]:
    """Return the keys of the totals that differ."""
    return [
        key
        for key, time in theirs.items()
        if not math.isclose(ours[key] or 0, time, rel_tol=_TOLERANCE, abs_tol=2)
    ]


def _describe_agreement(ours: Mapping[str, float | None], theirs: Mapping[str, float]) -> str:
    differences = []
    for key in _find_disagreements(ours, theirs):
        figure, our_ms = key.removesuffix("_us").replace("_", " "), (ours[key] or 0) / 1000
        differences.append(f"{theirs[key] / 1000:,.3f} ms of {figure}, not {our_ms:,.3f}")
    if not differences:
        return "The vendor's own totals in this trace agree with ours."
    return (
        f"The vendor's own totals in this trace DISAGREE with ours: {'; '.join(differences)}. "
        "Use the vendor's totals."
    )


def _list_withheld(disagreements: list[str]) -> list[Bottleneck]:
    """Idle time is what compute and exposed communication leave, so it rests on both."""
    if "compute_us" in disagreements:
        return list(Bottleneck)
    if "exposed_communication_us" in disagreements:
        return [k for k in Bottleneck if k not in (Bottleneck.AI_CPU, Bottleneck.LAYOUT_CONVERSION)]
    return []


def _withhold(found: list[Advice], withheld: list[Bottleneck]) -> list[Advice]:
    """The host's own events prove a fallback or a compilation, though not what it costs."""
    proven = (Bottleneck.CPU_FALLBACK, Bottleneck.RECOMPILATION)
    kept = [one for one in found if one.kind not in withheld]
    return kept + [
        replace(one, at_stake_us=None)
        for one in found
        if one.kind in withheld and one.kind in proven
    ]


def _make_notes(trace: Trace, summary: TraceSummary) -> list[str]:
    """Say how far the summary can be trusted."""
    notes, left, has_device = [], summary.left_out, summary.kernel_count is not None
    if not has_device:
        notes.append(_NO_DEVICE + _explain_missing_device(trace))
    elif not trace.select(*COMPUTE):
        notes.append(
            "It lists no compute kernel, so it may be only a part of the profiler's output."
        )
    if left.markers:
        notes.append(
            f"Left out {left.markers:,} device events that are not work themselves: labels, "
            "waits, and details of other events."
        )
    if left.unknown:
        notes.append(
            f"Left out {left.unknown:,} device events of an unknown kind, such as "
            f"{', '.join(left.unknown_names)}. They cover {left.unknown_us / 1000:,.3f} ms "
            "in which no known work ran."
        )
    if summary.vendor_totals:
        notes.append(_describe_agreement(summary.totals, summary.vendor_totals))
    if summary.advice_withheld:
        notes[-1] += " Advice that depends on our totals is withheld, because it may be wrong."
    has_frames = bool(trace.select(Kind.FRAME, Kind.CALL_STACK))
    if summary.advice and not has_frames and trace.origin is not TraceOrigin.SYNTHETIC:
        notes.append("To see which lines of your script cause this, record with with_stack=True.")
    if not summary.steps:
        notes.append("This trace marks no steps. Give the profiler a schedule, and call step().")
    if has_device and trace.dialect.note:
        notes.append(trace.dialect.note)
    return notes


def summarize(trace: Trace) -> TraceSummary:
    kernels, steps = trace.select(*COMPUTE) + trace.select_collectives(), trace.list_steps()
    whole, has_device = find_window(trace), bool(trace.select(*DEVICE))
    totals = _sum_device_times(trace, whole.total) if has_device else dict.fromkeys(TOTALS)
    zero = float(whole.starts[0]) if whole else 0.0
    is_real_device = has_device and trace.origin is not TraceOrigin.SYNTHETIC
    index, vendor_totals = CallerIndex(trace), _read_vendor_totals(trace)
    withheld = _list_withheld(_find_disagreements(totals, vendor_totals or {}))
    found = advice.advise(trace, whole, totals["exposed_communication_us"], index)
    summary = TraceSummary(
        path=str(trace.path),
        device=trace.vendor if is_real_device else None,
        mode=trace.origin,
        steps=[
            StepTime(s.name, round(s.start - zero, 3), round(s.end - s.start, 3)) for s in steps
        ],
        span_us=round(whole.total, 3),
        kernel_count=sum(len(group.names) for group in kernels) if has_device else None,
        **totals,
        steps_with_new_shapes=advice.count_new_shapes(trace),
        top_operators=_find_top_operators(trace, kernels or trace.select(Kind.OPERATOR)),
        operator_types=_sum_by_operator_type(trace, index),
        advice=_withhold(found, withheld),
        advice_withheld=withheld,
        left_out=_count_left_out(trace, whole),
        vendor_totals=vendor_totals,
        notes=list(trace.notes),
    )
    summary.notes.extend(_make_notes(trace, summary))
    return summary


def compare(before: TraceSummary, after: TraceSummary) -> TraceComparison:
    """Give each figure for a mean step if both traces have steps, since lengths may differ."""
    by_step = bool(before.steps and after.steps)

    def get_figures(summary: TraceSummary) -> dict[str, float | None]:
        count = len(summary.steps) if by_step else 1
        values = {key: getattr(summary, key) for key in ("span_us", "kernel_count", *TOTALS)}
        step = statistics.fmean(s.duration_us for s in summary.steps) if summary.steps else None
        return {"step_us": step} | {key: value and value / count for key, value in values.items()}

    old, new = get_figures(before), get_figures(after)
    was, now = ([advice.kind for advice in summary.advice] for summary in (before, after))
    notes = []
    if before.advice_withheld or after.advice_withheld:
        notes.append("Some totals differ from the vendor's, so withheld advice is not compared.")
    if before.mode != after.mode:
        notes.append(
            f"One trace is {before.mode} and one is {after.mode}, so do not compare their times."
        )
    return TraceComparison(
        per="step" if by_step else "trace",
        figures={key: FigureChange(old[key], new[key]) for key in old},
        advice_gone=[kind for kind in was if kind not in now + after.advice_withheld],
        advice_new=[kind for kind in now if kind not in was + before.advice_withheld],
        notes=notes,
    )
