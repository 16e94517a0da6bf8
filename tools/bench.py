"""Measure the figures in docs/figures.md: `make bench`.

python tools/bench.py [start-up | overhead | lessons]...
"""

import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from labutils import targets
from labutils.course import lessons

LABUTILS = [sys.executable, "-m", "labutils"]
SECONDS, LONGER, GIGABYTES = 90, {"07": 180, "10": 120, "11": 180}, 1.8


def report(what: str, value: float, limit: float, unit: str) -> bool:
    verdict = "ok" if value <= limit else "MISSED"
    print(f"{what:52}{value:7.2f} {unit:3} at most {limit:<5g} {verdict}", flush=True)
    return value <= limit


def timed(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def start_up() -> list[bool]:
    ratios = [
        timed([*LABUTILS, "--help"]) / timed([sys.executable, "-c", "import torch"])
        for _ in range(5)
    ]
    return [report("labutils --help / import torch", statistics.median(ratios), 0.25, "x")]


def start_stepper(launcher: list[str], device: str, model: str) -> subprocess.Popen[str]:
    command = [*launcher, str(Path(__file__).with_name("bench_steps.py")), device, model]
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True)


def take_steps(stepper: subprocess.Popen[str], steps: int) -> float:
    assert stepper.stdin and stepper.stdout
    print(steps, file=stepper.stdin, flush=True)
    return float(stepper.stdout.readline())


def measure_overhead(target: str, model: str, steps: int) -> float:
    """The rehearsal measures everything, at every step. The CPU's side is plain Python."""
    rehearse = [*LABUTILS, "rehearse", "--as", target, "--steps", "1000"]
    with (
        start_stepper(rehearse, target, model) as rehearsed,
        start_stepper([sys.executable], "cpu", model) as plain,
    ):
        rounds = [take_steps(rehearsed, steps) / take_steps(plain, steps) for _ in range(12)]
    return statistics.median(rounds[1:])  # the first is a warm-up


def overhead() -> list[bool]:
    results = []
    for target in targets.REHEARSABLE:
        for model, steps, limit in (("the course's model", 30, 3), ("ResNet-18", 1, 1.3)):
            ratio = measure_overhead(target, model, steps)
            results.append(report(f"{target} rehearsal / CPU, {model}", ratio, limit, "x"))
    return results


def tree_memory(root: psutil.Process) -> int:
    """Proportional set size, which counts a shared library once, as a container's limit does."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                memory = process.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
    return total


def each_lesson() -> list[bool]:
    results = []
    for lesson in lessons.LESSONS.values():
        with tempfile.TemporaryDirectory() as out:
            run = ["run", "--target", lesson.always or "hpu", "--mode", "rehearsal"]
            command = [*LABUTILS, *run, "--lesson", lesson.number, "--out", out]
            child, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
            while child.poll() is None:
                peak = max(peak, tree_memory(child))
                time.sleep(0.5)
            (entry,) = json.loads(Path(out, "results.json").read_text())["lessons"]
        if entry["status"] != "passed":
            sys.exit(f"{lesson.name} did not pass: {entry['reason']}")
        limit = LONGER.get(lesson.number, SECONDS)
        results.append(report(f"{lesson.name}, time", entry["seconds"], limit, "s"))
        results.append(report(f"{lesson.name}, peak memory", peak / 1e9, GIGABYTES, "GB"))
    return results


if __name__ == "__main__":
    parts = {"start-up": start_up, "overhead": overhead, "lessons": each_lesson}
    met = [result for name in sys.argv[1:] or parts for result in parts[name]()]
    sys.exit(0 if all(met) else 1)
