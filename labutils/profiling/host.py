"""Where the host's time goes in each training step, from any of the three profilers' traces."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from labutils.errors import BadInput
from labutils.profiling import trace
from labutils.profiling.dialects import Kind
from labutils.profiling.trace import Span, TraceOrigin
from labutils.system.enums import StrEnum


class Phase(StrEnum):
    LOAD = "load data"
    FORWARD = "forward, copies"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"
    READ = "read a value"
    BETWEEN = "Python, idle"


# How the names that PyTorch itself gives to events start. The outermost event decides.
_PREFIXES = {
    Phase.LOAD: ("enumerate(DataLoader)",),
    Phase.FORWARD: ("aten::",),
    Phase.BACKWARD: ("autograd::engine::evaluate_function",),
    Phase.OPTIMIZER: ("Optimizer.",),
    Phase.READ: ("aten::item", "aten::is_nonzero"),
}
_VIEWS = ("aten::select", "aten::slice")
"""They only look rows up, and compute nothing."""
_VARIABLE_SHAPE = ("aten::nonzero", "aten::masked_select", "aten::_unique", "aten::unique")
"""The host must read the size of the result. Indexing with a mask calls the first of these."""


@dataclass(frozen=True)
class Profile:
    rehearsal: bool
    steps: list[Span]
    phases: list[Span]
    """In order and never overlapping. Times are microseconds from the first step's start."""
    loader_operators: int
    """Operators that a step runs inside the data loader."""
    reads: float
    """A step's reads: `.item()`, `int(tensor)`, `if tensor`, `tensor[mask]` and the like."""
    operators: int
    """Operators that a step runs outside the data loader."""

    def milliseconds(self) -> dict[str, float]:
        """Return the mean time of a step, by phase."""
        totals: dict[str, float] = dict.fromkeys(_PREFIXES, 0.0)
        for span in self.phases:
            totals[span.name] += span.end - span.start
        whole = sum(step.end - step.start for step in self.steps)
        totals[Phase.BETWEEN] = whole - sum(totals.values())
        return {name: total / len(self.steps) / 1000 for name, total in totals.items()}


def _find_phase(name: str) -> Phase | None:
    # From the end, since "aten::item" also starts with "aten::".
    return next((x for x in reversed(_PREFIXES) if name.startswith(_PREFIXES[x])), None)


def _keep_outermost(spans: Iterable[Span]) -> list[Span]:
    """Drop what is nested in an earlier span, and cut what overlaps one."""
    kept: list[Span] = []
    for span in spans:
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
        elif span.end > kept[-1].end:
            kept.append(span._replace(start=kept[-1].end))
    return kept


def _keep_inside(spans: Iterable[Span], outer: list[Span]) -> list[Span]:
    """Return the spans that lie within one of `outer`, which are in order."""
    starts = [span.start for span in outer]
    return [s for s in spans if (i := bisect_right(starts, s.start)) and s.end <= outer[i - 1].end]


def read(path: Path) -> Profile:
    """Read a trace file, or the newest one in a folder."""
    return measure_phases(trace.read(path))


def measure_phases(recorded: trace.Trace) -> Profile:
    steps = recorded.list_steps()
    if not steps:
        raise BadInput(
            f"{recorded.path} marks no steps. Give the profiler a schedule, and call step()."
        )

    spans = _keep_inside(recorded.list_spans(Kind.OPERATOR), steps)
    phases = _keep_outermost(
        s._replace(name=phase) for s in spans if (phase := _find_phase(s.name))
    )
    loading = [span for span in phases if span.name == Phase.LOAD]
    operators = _keep_outermost(span for span in spans if span.name.startswith("aten::"))
    operators = [span for span in operators if span.name not in _VIEWS]
    sizes_read = _keep_outermost(span for span in spans if span.name.startswith(_VARIABLE_SHAPE))
    reads = sum(span.name == Phase.READ for span in phases)
    reads += len(sizes_read) - len(_keep_inside(sizes_read, loading))
    in_loader = len(_keep_inside(operators, loading))

    def shift_to_zero(some: list[Span]) -> list[Span]:
        return [Span(s.start - steps[0].start, s.end - steps[0].start, s.name) for s in some]

    return Profile(
        rehearsal=recorded.origin is TraceOrigin.REHEARSAL,
        steps=shift_to_zero(steps),
        phases=shift_to_zero(phases),
        loader_operators=round(in_loader / len(steps)),
        reads=reads / len(steps),
        operators=round((len(operators) - in_loader) / len(steps)),
    )
