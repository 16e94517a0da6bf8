"""One reader for every profiler: a trace becomes arrays of times and names, by kind of event."""

import math
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from labutils.errors import BadInput
from labutils.profiling import dialects, frames, stream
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
    thread: int
    """Stands for the `tid` alone, since Huawei gives a thread another `pid` in each layer."""
    starts: np.ndarray
    ends: np.ndarray
    names: np.ndarray
    """Indices into `Trace.names`."""

    def select(self, keep: np.ndarray | slice) -> "Events":
        return self._replace(starts=self.starts[keep], ends=self.ends[keep], names=self.names[keep])


def join_events(groups: list[Events]) -> Intervals:
    return Intervals.join([g.starts for g in groups], [g.ends for g in groups])


_FLOW_POINT = np.dtype([("id", "=q"), ("thread", "=i"), ("time", "=d")])
_FLOW_POINT_BYTES = struct.Struct("=qid")


class Flows:
    """A trace's arrows, each from a moment on one of the host's threads to an event's start."""

    def __init__(self, starts: bytearray, finishes: bytearray, host_threads: list[int]) -> None:
        sources, ends = (np.frombuffer(points, _FLOW_POINT) for points in (starts, finishes))
        sources = sources[np.isin(sources["thread"], host_threads)]
        _, left, right = np.intersect1d(sources["id"], ends["id"], return_indices=True)
        order = np.lexsort((ends["time"][right], ends["thread"][right]))
        self._sources, ends = sources[left[order]], ends[right[order]]
        self._end_threads, self._end_times = ends["thread"].copy(), ends["time"].copy()

    def find_sources(self, group: Events) -> tuple[np.ndarray, np.ndarray]:
        """Return the thread and the moment of each event's source. With none, the thread is -1."""
        first, last = self._end_threads.searchsorted([group.thread, group.thread + 1])
        if first == last:
            return np.broadcast_to(-1, len(group.starts)), group.starts
        at = first + self._end_times[first : last - 1].searchsorted(group.starts)
        sources = self._sources[at]
        return np.where(self._end_times[at] == group.starts, sources["thread"], -1), sources["time"]


@dataclass(frozen=True)
class Trace:
    """Times are microseconds from the first event in the file."""

    path: Path
    vendor: str
    origin: TraceOrigin
    names: list[str]
    groups: list[Events]
    launch_flows: Flows
    backward_flows: Flows
    """From a forward operator to the backward operator that it caused."""
    shapes: list[float]
    """When each distinct set of input shapes first came. Empty without `record_shapes`."""
    notes: list[str]

    @property
    def dialect(self) -> Dialect:
        return dialects.load_dialects()[self.vendor]

    def select(self, *kinds: Kind, named: str = "") -> list[Events]:
        """Return the events of these kinds whose name has the pattern in it."""
        groups = [group for group in self.groups if group.kind in kinds]
        if not named:
            return groups
        wanted = np.array([bool(re.search(named, name)) for name in self.names])
        picked = ((g, wanted[g.names]) for g in groups)
        return [group.select(keep) for group, keep in picked if keep.any()]

    def get_intervals(self, *kinds: Kind, named: str = "") -> Intervals:
        return join_events(self.select(*kinds, named=named))

    def select_collectives(self) -> list[Events]:
        return self.select(Kind.COLLECTIVE) or self.select(Kind.COLLECTIVE_PART)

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
    raise BadInput(f"{path} contains no trace_view.json and no *.pt.trace.json.")


class _EventCollector:
    """Keeps 20 bytes of each timed event or flow point. Lanes' names may come last."""

    def __init__(self) -> None:
        self.lanes: dict[tuple[object, ...], tuple[array, array, array]] = defaultdict(
            lambda: (array("d"), array("d"), array("i"))
        )
        self.names: dict[str, int] = {}
        self.labels: dict[tuple[str, ...], str] = {}
        self.shapes: dict[int, float] = {}
        self.flow_points: dict[tuple[bool, str], bytearray] = defaultdict(bytearray)
        """By whether the flow leads to a backward operator, and by phase."""
        self.unreadable = 0
        self._threads: dict[str, int] = {}
        self._zero: int | None = None
        self._open: dict[tuple[object, object], list[dict[str, Any]]] = defaultdict(list)

    def _parse_time(self, stamp: str | float) -> float:
        if self._zero is None:
            self._zero = int(float(stamp))
        if isinstance(stamp, str) and (whole := stamp.partition("."))[0].isdigit():
            # Huawei's stamps have 19 digits, which is more than a float holds.
            return int(whole[0]) - self._zero + float("0." + whole[2])
        return float(stamp) - self._zero

    def number_thread(self, tid: object) -> int:
        return self._threads.setdefault(str(tid), len(self._threads))

    def _add_flow_point(self, event: dict[str, Any], phase: str) -> None:
        key, thread = (event.get("cat"), str(event.get("id"))), self.number_thread(event.get("tid"))
        point = _FLOW_POINT_BYTES.pack(hash(key), thread, self._parse_time(event["ts"]))
        self.flow_points[event.get("cat") == "fwdbwd", phase] += point

    def _add_timed(self, event: dict[str, Any], duration: float) -> None:
        category = event.get("cat")
        if category == "python_function" and not frames.is_readers_frame(str(event["name"])):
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
            if category != "python_function" and (stack := args.get("Call stack")):
                if frame := frames.find_readers_frame(str(stack)):
                    self._add_timed(
                        event | {"cat": "call_stack", "name": frame, "args": 0}, duration
                    )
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
            elif phase in ("s", "f"):
                self._add_flow_point(event, phase)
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


def _group_by_kind(
    lane: Lane, thread: int, columns: Iterable[array], names: list[str]
) -> list[Events]:
    starts, ends, ids = (np.asarray(column) for column in columns)
    table = np.zeros(len(names), np.int8)
    present = np.flatnonzero(np.bincount(ids))
    table[present] = [dialects.classify(lane, names[index]) for index in present]
    groups, kinds = [], set(table[present].tolist())
    for kind in sorted(kinds - {Kind.IGNORED}):
        keep = table[ids] == kind if len(kinds) > 1 else slice(None)
        groups.append(Events(Kind(kind), thread, starts, ends, ids).select(keep))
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
        groups += (new := _group_by_kind(lane, found.number_thread(key[1]), columns, names))
        devices |= {key[0] for group in new if group.kind == Kind.COMPUTE}
    if all(group.kind in (Kind.STEP, *dialects.NOT_COUNTED) for group in groups):
        raise BadInput(
            f"{path} is JSON, but not a trace that this release can read: none of its "
            "entries is known to be an operator or a kernel."
        )
    if found.unreadable:
        notes.append(f"Left out {found.unreadable:,} events that have no valid name or time.")
    if len(devices) > 1:
        notes.append(
            f"The trace covers {len(devices)} devices. Busy means that at least one was busy."
        )
    marks = {key for key, full in header.items() if full} | {key[0] for key in found.labels}
    origin = next((one for one in TraceOrigin if f"labutils_{one}" in marks), TraceOrigin.HARDWARE)
    points, hosts = found.flow_points, [g.thread for g in groups if g.kind == Kind.OPERATOR]
    launches, backward = (Flows(points[b, "s"], points[b, "f"], hosts) for b in (False, True))
    shapes = sorted(found.shapes.values())
    return Trace(path, vendor or "cuda", origin, names, groups, launches, backward, shapes, notes)
