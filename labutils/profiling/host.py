"""Where the host's time goes in each training step, from any of the three profilers' traces."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from labutils import files
from labutils.errors import BadInput

MAX_BYTES = 200 * 2**20
"""The trace is read whole, so its size has a limit."""

# A step's phases, by the names that PyTorch itself gives them. The outermost event decides.
PHASES = {
    "load data": ("enumerate(DataLoader)",),
    "forward, copies": ("aten::",),
    "backward": ("autograd::engine::evaluate_function",),
    "optimizer": ("Optimizer.",),
    "read a value": ("aten::item",),
}
BETWEEN = "Python, idle"


class Span(NamedTuple):
    start: float
    end: float
    name: str


@dataclass(frozen=True)
class Profile:
    rehearsal: bool
    steps: list[Span]
    phases: list[Span]
    """In order and never overlapping. Times are microseconds from the first step's start."""
    loader_operators: int
    """Operators that a step runs inside the data loader."""
    reads: float
    """Values that a step reads back with `.item()`."""

    def milliseconds(self) -> dict[str, float]:
        """The mean time of a step, by phase."""
        totals = dict.fromkeys(PHASES, 0.0)
        for span in self.phases:
            totals[span.name] += span.end - span.start
        totals[BETWEEN] = sum(step.end - step.start for step in self.steps) - sum(totals.values())
        return {name: total / len(self.steps) / 1000 for name, total in totals.items()}


def _find(path: Path) -> Path:
    if not path.is_dir():
        return path
    traces = [*path.rglob("trace_view.json"), *path.rglob("*.pt.trace.json")]
    if not traces:
        raise BadInput(f"{path} holds no trace_view.json and no *.pt.trace.json.")
    return max(traces, key=lambda trace: trace.stat().st_mtime)


def _host_spans(events: Iterable[Any]) -> list[Span]:
    spans = []
    for event in events:
        if event.get("ph") == "X" and event.get("cat") in ("cpu_op", "user_annotation"):
            start = float(event["ts"])  # a string in Huawei's traces
            spans.append(Span(start, start + float(event["dur"]), str(event["name"])))
    return sorted(spans, key=lambda span: (span.start, -span.end))


def _phase(name: str) -> str | None:
    # From the end, since "aten::item" also starts with "aten::".
    return next((phase for phase in reversed(PHASES) if name.startswith(PHASES[phase])), None)


def _outermost(spans: Iterable[Span]) -> list[Span]:
    """Drop what is nested in an earlier span, and cut what overlaps one."""
    kept: list[Span] = []
    for span in spans:
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end:
            kept.append(span._replace(start=kept[-1].end))
    return kept


def _inside(spans: Iterable[Span], outer: list[Span]) -> list[Span]:
    return [s for s in spans if any(o.start <= s.start and s.end <= o.end for o in outer)]


def read(path: Path) -> Profile:
    """Read a trace file, or the newest one in a folder."""
    path = _find(path)
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise BadInput(f"{path} is over {MAX_BYTES // 2**20} MiB. Profile fewer steps.")
    trace = files.read_json(path)
    try:
        events = trace["traceEvents"] if isinstance(trace, dict) else trace
        spans = _host_spans(events)
        marks = trace if isinstance(trace, dict) else [event.get("name") for event in events]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise BadInput(f"{path} is JSON, but not a profiler's trace.") from None
    steps = [span for span in spans if span.name.startswith("ProfilerStep#")]
    if not steps:
        raise BadInput(f"{path} marks no steps. Give the profiler a schedule, and call step().")

    spans = _inside(spans, steps)
    phases = _outermost(s._replace(name=phase) for s in spans if (phase := _phase(s.name)))
    loading = [span for span in phases if span.name == "load data"]
    operators = _outermost(s for s in _inside(spans, loading) if s.name.startswith("aten::"))

    def from_zero(some: list[Span]) -> list[Span]:
        return [Span(s.start - steps[0].start, s.end - steps[0].start, s.name) for s in some]

    return Profile(
        rehearsal="labutils_rehearsal" in marks,
        steps=from_zero(steps),
        phases=from_zero(phases),
        loader_operators=round(len(operators) / len(steps)),
        reads=sum(span.name == "read a value" for span in phases) / len(steps),
    )
