"""A summary as plain text, for the command and the lesson alike."""

import statistics
import textwrap
from pathlib import Path

from labutils.profiling.advice import Advice, Bottleneck
from labutils.profiling.callers import Caller
from labutils.profiling.summary import TraceSummary, compare
from labutils.profiling.trace import TraceOrigin
from labutils.system.text import join_to_one_line

_LABELS = {
    "step_us": "mean step",
    "span_us": "whole span",
    "kernel_count": "kernels",
    "compute_us": "compute",
    "communication_us": "communication",
    "exposed_communication_us": "  exposed part",
    "copy_us": "only copying",
    "idle_us": "idle",
}
_TOP_TYPES = 10
_WIDTH = 68
"""Of the tables, which must fit in half a window. A sentence is not wrapped."""
_MODES = {
    TraceOrigin.HARDWARE: "",
    TraceOrigin.REHEARSAL: "a rehearsal: the CPU's times, not a card's",
    TraceOrigin.SYNTHETIC: "synthetic: not from a card",
}


def _format_ms(microseconds: float | None) -> str:
    return "unknown" if microseconds is None else f"{microseconds / 1000:,.3f} ms"


def _format_row(time: float, count: int, name: str) -> list[str]:
    """A long name continues below itself, so that the columns stay in line."""
    start = f"{_format_ms(time):>14}{count:>7,} x  "
    lines = textwrap.wrap(name, _WIDTH - len(start), break_on_hyphens=False) or [""]
    return [start + lines[0], *(" " * len(start) + line for line in lines[1:])]


def _describe_caller(caller: Caller) -> str:
    if not (at := caller.location):
        return caller.operator or "(the trace does not say)"
    where = (
        f"at {at.path}:{at.line}" if at.is_exact else f"inside {at.function} ({at.path}:{at.line})"
    )
    return f"{caller.operator or ''} {where}".lstrip()


def describe_origin(summary: TraceSummary) -> str:
    where = "host events only" if summary.kernel_count is None else summary.device
    return "; ".join(filter(None, [where, _MODES[summary.mode]]))


def _format_advice_heading(summary: TraceSummary) -> str:
    if summary.advice:
        return "Advice, in order of the time that each cause costs"
    if summary.advice_withheld:
        return "No advice is given, since our totals disagree with the vendor's."
    if not summary.is_understood:
        return "No advice can be given, since part of this trace was not understood."
    return "No advice."


def _format_advice(number: int, advice: Advice) -> list[str]:
    title = f"{number}. {advice.kind.replace('_', ' ')}: {_format_ms(advice.at_stake_us)}"
    lines = [title, f"{advice.message} {advice.fix}"]
    if advice.callers:
        is_launch = advice.kind is Bottleneck.HOST_BOUND_LAUNCHES
        lines.append("The most kernels come from:" if is_launch else "Called from:")
    for caller in advice.callers:
        lines += _format_row(caller.total_us, caller.count, _describe_caller(caller))
    return lines


def format_summary(summary: TraceSummary) -> str:
    lines = [f"{Path(summary.path).name} ({describe_origin(summary)})"]
    if times := [step.duration_us for step in summary.steps]:
        median, least, most = map(_format_ms, (statistics.median(times), min(times), max(times)))
        spread = f"{len(times)} steps: median {median}, {least} to {most}"
        lines.append(spread if len(times) > 1 else f"1 step: {median}")
    if summary.kernel_count is not None:
        lines += ["", f"{summary.kernel_count:,} kernels in {_format_ms(summary.span_us)}"]
        for key, time in summary.totals.items():
            share = (time or 0) / (summary.span_us or 1)
            lines.append(f"  {_LABELS[key]:16}{_format_ms(time):>16}{share:6.0%}")
    title = (
        "Top kernels"
        if summary.kernel_count
        else "Top operators on the host, without the operators that they call"
    )
    lines += ["", title]
    for one in summary.top_operators:
        lines += _format_row(one.total_us, one.count, one.name.removeprefix("void ")[:68])
    if any(one not in summary.top_operators for one in summary.operator_types[:_TOP_TYPES]):
        lines += ["", "Compute by operator type"]
        whole = sum(one.total_us for one in summary.operator_types) or 1
        for one in summary.operator_types[:_TOP_TYPES]:
            name = f"{one.total_us / whole:4.0%}  {one.name[:62]}"
            lines += _format_row(one.total_us, one.count, name)
    lines += ["", _format_advice_heading(summary)]
    for number, advice in enumerate(summary.advice, 1):
        lines += ["", *_format_advice(number, advice)]
    for note in summary.notes:
        lines += ["", f"Note: {note}"]
    return "\n".join(map(join_to_one_line, lines))


def format_changes(before: TraceSummary, after: TraceSummary) -> str:
    changes = compare(before, after)
    lines = [f"{'Per ' + changes.per:16}{'before':>14}{'after':>14}{'change':>8}"]
    # The device's times add up to the span, which outlasts the steps if the host runs ahead.
    span, step = changes.figures["span_us"], changes.figures["step_us"]
    shows_span = changes.per == "trace" or any(
        (whole or 0) > 1.01 * (mean or 0)
        for whole, mean in ((span.before, step.before), (span.after, step.after))
    )
    for key, change in changes.figures.items():
        old, new = change.before, change.after
        if (old, new) != (None, None) and (key != "span_us" or shows_span):
            shown = [
                f"{v:,.0f}" if key == "kernel_count" and v is not None else _format_ms(v)
                for v in (old, new)
            ]
            ratio = f"{new / old - 1:+8.0%}" if old and new is not None else ""
            lines.append(f"  {_LABELS[key]:14}{shown[0]:>14}{shown[1]:>14}{ratio}")
    for title, kinds in (("Causes gone", changes.advice_gone), ("New causes", changes.advice_new)):
        if kinds:
            lines.append(f"{title}: {', '.join(kinds).replace('_', ' ')}")
    return "\n".join([*lines, *(f"Note: {note}" for note in changes.notes)])
