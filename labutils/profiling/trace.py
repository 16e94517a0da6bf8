"""One reader for every profiler: a trace becomes arrays of times and names, by kind of event."""

import math
import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from labutils.errors import BadInput
from labutils.profiling import dialects, stream
from labutils.profiling.dialects import Dialect, Kind, Lane
from labutils.profiling.intervals import Intervals
from labutils.system.enums import StrEnum

STEP = "ProfilerStep#"
MAX_NAMES = 100_000
"""Past this many, names that differ only in their digits count as one, to bound the memory."""
# The operators whose input shapes decide what a card must compile.
_SHAPE_SENSITIVE = re.compile(r"aten::(linear|conv\w*|b?mm|addmm|matmul|embedding|scaled_dot\w+)")


class TraceOrigin(StrEnum):
    """What made a trace. Our own say so, in a member or a label such as `labutils_rehearsal`."""

    REHEARSAL = "rehearsal"
    SYNTHETIC = "synthetic"
    HARDWARE = "hardware"


class Span(NamedTuple):
    start: float
    end: float
    name: str


class Events(NamedTuple):
    """Events of one kind on one thread."""

    kind: Kind
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray
    """Indices into `Trace.names`."""


@dataclass(frozen=True)
class Trace:
    """Times are microseconds from the first event in the file."""

    path: Path
    vendor: str | None
    origin: TraceOrigin
    names: list[str]
    groups: list[Events]
    shapes: list[float]
    """When each distinct set of input shapes first came. Empty without `record_shapes`."""
    notes: list[str]

    @property
    def dialect(self) -> Dialect:
        return dialects.load_dialects()[self.vendor] if self.vendor else Dialect()

    def select(self, *kinds: Kind, named: str = "") -> list[Events]:
        """Return the events of these kinds whose name has the pattern in it."""
        groups = [group for group in self.groups if group.kind in kinds]
        if not named:
            return groups
        wanted = np.array([bool(re.search(named, name)) for name in self.names])
        picked = ((g, wanted[g.names]) for g in groups)
        return [Events(g.kind, g.starts[k], g.ends[k], g.names[k]) for g, k in picked if k.any()]

    def get_intervals(self, *kinds: Kind, named: str = "") -> Intervals:
        groups = self.select(*kinds, named=named)
        return Intervals.join([g.starts for g in groups], [g.ends for g in groups])

    def list_spans(self, *kinds: Kind, named: str = "") -> list[Span]:
        """List events in order of their start, and an outer one before what it holds."""
        spans = (
            Span(start, end, self.names[name])
            for g in self.select(*kinds, named=named)
            for start, end, name in zip(g.starts.data, g.ends.data, g.names.data, strict=True)
        )
        return sorted(spans, key=lambda span: (span.start, -span.end))

    def list_steps(self) -> list[Span]:
        """List the steps as the host marks them, or failing that as the device does."""
        return self.list_spans(Kind.OPERATOR, named=f"^{STEP}") or self.list_spans(Kind.STEP)


def _find_trace_file(path: Path, notes: list[str]) -> Path:
    if not path.is_dir():
        return path
    for patterns in (["trace_view.json", "*.pt.trace.json"], ["*.json"]):
        found = [f for p in patterns for gz in ("", ".gz") for f in path.rglob(p + gz)]
        found = [f for f in found if f.is_file() and not f.name.startswith(("profiler_", "._"))]
        if found:
            newest = max(found, key=lambda trace: (trace.stat().st_mtime, trace))
            if len(found) > 1:
                notes.append(f"Read the newest of {len(found)} traces: {newest.relative_to(path)}")
            return newest
        for dialect in dialects.load_dialects().values():
            dialect.refuse_raw_data(path)
    raise BadInput(f"{path} holds no trace_view.json and no *.pt.trace.json.")


class _EventCollector:
    """Keeps 20 bytes of each timed event. Lanes are named later: their names may come last."""

    def __init__(self) -> None:
        self.lanes: dict[tuple[object, ...], tuple[array, array, array]] = defaultdict(
            lambda: (array("d"), array("d"), array("i"))
        )
        self.names: dict[str, int] = {}
        self.labels: dict[tuple[str, ...], str] = {}
        self.shapes: dict[int, float] = {}
        self.unreadable = 0
        self._zero: int | None = None
        self._open: dict[tuple[object, object], list[dict[str, Any]]] = defaultdict(list)

    def _parse_time(self, stamp: str | float) -> float:
        if self._zero is None:
            self._zero = int(float(stamp))
        if isinstance(stamp, str) and (whole := stamp.partition("."))[0].isdigit():
            # Huawei's stamps have 19 digits, which is more than a float holds.
            return int(whole[0]) - self._zero + float("0." + whole[2])
        return float(stamp) - self._zero

    def _add_timed(self, event: dict[str, Any], duration: float) -> None:
        category = event.get("cat")
        if category == "python_function":
            return
        start, name, args = self._parse_time(event["ts"]), str(event["name"]), event.get("args")
        if not (duration >= 0 and math.isfinite(start + duration)):
            raise ValueError
        task = None
        if isinstance(args, dict):
            task, shapes = args.get("Task Type"), args.get("Input Dims")
            if shapes and len(self.shapes) < MAX_NAMES and _SHAPE_SENSITIVE.fullmatch(name):
                key = hash((name, str(shapes)))
                self.shapes[key] = min(start, self.shapes.get(key, start))
        if name not in self.names:
            if len(self.names) >= MAX_NAMES and not name.startswith(STEP):
                name = re.sub(r"0x[0-9a-f]+|\d+", "#", name)
            self.names.setdefault(name, len(self.names))
        starts, ends, names = self.lanes[event.get("pid"), event.get("tid"), category, task]
        starts.append(start)
        ends.append(start + duration)
        names.append(self.names[name])

    def add(self, event: object) -> None:
        try:
            if not isinstance(event, dict):
                raise TypeError
            phase = event.get("ph")
            if phase == "X":
                self._add_timed(event, float(event["dur"]))
            elif phase == "M":
                name, args = str(event["name"]), event.get("args") or {}
                thread = str(event.get("tid")) if name == "thread_name" else ""
                label = args.get("name") or args.get("labels") or ""
                self.labels[name, str(event.get("pid")), thread] = str(label)
            elif phase == "B":
                self._open[event.get("pid"), event.get("tid")].append(event)
            elif phase == "E":
                begun = self._open[event.get("pid"), event.get("tid")].pop()
                duration = self._parse_time(event["ts"]) - self._parse_time(begun["ts"])
                self._add_timed(begun, duration)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            self.unreadable += 1

    def describe_lane(self, pid: object, tid: object, category: object, task: object) -> Lane:
        name, labels = (
            self.labels.get((key, str(pid), ""), "") for key in ("process_name", "process_labels")
        )
        return Lane(
            f"{name or pid} {labels}",
            self.labels.get(("thread_name", str(pid), str(tid)), str(tid)),
            str(category or "").lower(),
            str(task or ""),
        )


def _group_by_kind(lane: Lane, columns: Iterable[array], names: list[str]) -> list[Events]:
    starts, ends, ids = (np.asarray(column) for column in columns)
    table = np.zeros(len(names), np.int8)
    present = np.flatnonzero(np.bincount(ids))
    table[present] = [dialects.classify(lane, names[index]) for index in present]
    groups, kinds = [], set(table[present].tolist())
    for kind in sorted(kinds - {Kind.IGNORED}):
        keep = table[ids] == kind if len(kinds) > 1 else slice(None)
        groups.append(Events(Kind(kind), starts[keep], ends[keep], ids[keep]))
    return groups


def read(path: Path, progress: Callable[[float], None] = lambda part: None) -> Trace:
    """Read a trace file, or the newest one in a folder. `progress` hears the part read so far."""
    notes: list[str] = []
    header: dict[str, bool] = {}
    path, found, count = _find_trace_file(path, notes), _EventCollector(), 0
    for count, event in enumerate(stream.read_events(path, header, progress), 1):
        found.add(event)
        if found.unreadable == count == 1000:
            break
    if count == 0:
        raise BadInput(f"{path} is an empty trace: it has no events, and no steps. Did it record?")
    names, groups, vendor, devices = list(found.names), [], None, set()
    while found.lanes:
        key, columns = found.lanes.popitem()
        lane = found.describe_lane(*key)
        vendor = vendor or dialects.find_vendor(lane)
        groups += (new := _group_by_kind(lane, columns, names))
        devices |= {key[0] for group in new if group.kind == Kind.COMPUTE}
    if all(group.kind in (Kind.STEP, *dialects.NOT_COUNTED) for group in groups):
        raise BadInput(
            f"{path} is JSON, but not a trace that this release can read: none of its "
            "entries is known to be an operator or a kernel."
        )
    if found.unreadable:
        notes.append(f"Left out {found.unreadable:,} events that lack a valid name or time.")
    if len(devices) > 1:
        notes.append(f"The trace covers {len(devices)} devices. Busy means that any of them was.")
    marks = {key for key, full in header.items() if full} | {key[0] for key in found.labels}
    origin = next((one for one in TraceOrigin if f"labutils_{one}" in marks), TraceOrigin.HARDWARE)
    return Trace(path, vendor, origin, names, groups, sorted(found.shapes.values()), notes)
