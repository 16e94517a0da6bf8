"""A device trace for readers with no card. It is simulated, and says so: every time is invented."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labutils import targets

_HOST, _DEVICE = 1, 0
_COMPUTE, _NETWORK = 1, 2
_LAYERS = (("conv", 1400), ("batch_norm", 250), ("gelu", 150)) * 3 + (("matmul", 700),)
_ALL_REDUCE = f"{targets.get(targets.REHEARSABLE[0]).backend}_all_reduce"


@dataclass(frozen=True)
class Workload:
    """A training job, by default a well tuned one. Times are in microseconds."""

    loading: int = 300
    jitter: int = 0
    """How much the loader's time varies between steps."""
    launch: int = 150
    speed: int = 1
    """How many times quicker the kernels are."""
    all_reduce: int = 4800
    buckets: Sequence[int] = (2, 5, 7, 9)
    """The layers of the backward pass, from 0 to 9, after which gradients are reduced."""
    reads: Sequence[int] = ()
    """Likewise, those after which the host reads a value. 10 is the optimizer."""
    after_a_read: int = 1500
    compiling: Sequence[int] = (0, 0, 0, 0)
    """In each of the four steps."""
    queue: int = 3000
    """How far the host may run ahead of the device."""


_UNTUNED = Workload(loading=7000, jitter=900, buckets=[9], reads=[10])


class _Simulator:
    """A host that queues work, and two streams that each do theirs in order."""

    def __init__(self, job: Workload) -> None:
        self.job = job
        self.events: list[dict[str, object]] = []
        self.now = 0
        self.free = {_COMPUTE: 0, _NETWORK: 0}

    def add(self, category: str, name: str, start: int, end: int, stream: int = 0) -> None:
        where = {"pid": _DEVICE if stream else _HOST, "tid": stream}
        event = {"ph": "X", "cat": category, "name": name, "ts": start, "dur": end - start}
        self.events.append(event | where)

    def run_on_host(self, name: str, time: int) -> None:
        self.add("cpu_op", name, self.now, self.now + time)
        self.now += time

    def launch(self, operator: str, kernel: str, time: int, stream: int = _COMPUTE) -> None:
        self.run_on_host(operator, self.job.launch)
        start = max(self.now, self.free[_COMPUTE], self.free[stream])
        self.free[stream] = start + time
        self.add("kernel", kernel, start, start + time, stream)

    def read(self) -> None:
        self.run_on_host("aten::item", self.free[_COMPUTE] - self.now)
        self.now += self.job.after_a_read

    def run_step(self, number: int) -> None:
        job, start = self.job, self.now
        self.run_on_host("enumerate(DataLoader)#next", job.loading + job.jitter * (number % 3))
        if job.compiling[number - 1]:
            self.run_on_host("compile_graph", job.compiling[number - 1])
        for name, time in _LAYERS:
            self.launch(f"aten::{name}", name, time // job.speed)
        for depth, (name, time) in enumerate(reversed(_LAYERS)):
            operator = f"autograd::engine::evaluate_function: {name}"
            self.launch(operator, f"{name}_grad", 2 * time // job.speed)
            if depth in job.buckets:
                share = job.all_reduce // len(job.buckets)
                self.launch("c10d::allreduce_", _ALL_REDUCE, share, _NETWORK)
            if depth in job.reads:
                self.read()
        self.free[_COMPUTE] = max(self.free.values())  # the update needs the gradients
        self.launch("Optimizer.step#AdamW.step", "adamw", 900 // job.speed)
        if len(_LAYERS) in job.reads:
            self.read()
        self.now = max(self.now, self.free[_COMPUTE] - job.queue)
        self.add("user_annotation", f"ProfilerStep#{number}", start, self.now)


def simulate(job: Workload) -> str:
    """Return the trace of four steps of one rank."""
    simulator = _Simulator(job)
    for number in range(1, 5):
        simulator.run_step(number)
    return json.dumps({"labutils_synthetic": 1, "traceEvents": simulator.events})


def write(path: Path, tuned: bool) -> None:
    """Untuned, the job has a slow loader, one gradient bucket and a read."""
    path.write_text(simulate(Workload() if tuned else _UNTUNED), "utf-8")
