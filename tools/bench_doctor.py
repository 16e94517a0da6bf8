"""Measure the figures for `doctor` and `explain` in docs/figures.md."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import LABUTILS, report, timed

SHAPES = {
    "many lines": "[rank{n}]: 2026-01-02 03:04:05 INFO step {n} loss 0.{n}, 0 errors\n",
    "one line": "[rank{n}]: 2026-01-02 03:04:05 INFO step {n} loss 0.{n}, 0 errors ",
    "one line of near misses": "failed call aclnn{n} undefined torch_npu symbol WARNING Error: ",
}


def bench_doctor() -> list[bool]:
    ratios = [
        timed([*LABUTILS, "doctor"]) / timed([sys.executable, "-c", "import torch"])
        for _ in range(5)
    ]
    return [report("labutils doctor / import torch", statistics.median(ratios), 1.5, "x")]


def measure_explain(shape: str, megabytes: int) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of `explain` on a log that ends in an error."""
    block = "".join(shape.format(n=n) for n in range(30_000))[:1_000_000]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "job.log")
        with log.open("w") as file:
            for _ in range(megabytes):
                file.write(block)
            file.write("\nRuntimeError: NPU out of memory\n")
        with subprocess.Popen([*LABUTILS, "explain", str(log)], stdout=subprocess.PIPE) as child:
            assert child.stdout is not None
            if b"The Ascend is out of memory" not in child.stdout.read():
                sys.exit("explain missed the error")
            usage = os.wait4(child.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak / 1e6


def bench_explain() -> list[bool]:
    results = []
    for name, shape in SHAPES.items():
        (short, _), (long, peak) = measure_explain(shape, 25), measure_explain(shape, 100)
        results.append(report(f"explain, 100 MB in {name}: memory", peak, 100, "MB"))
        # Linear growth gives 4, and quadratic 16.
        results.append(report(f"  its {long:.1f} s / the time for 25 MB", long / short, 6, "x"))
    return results


if __name__ == "__main__":
    sys.exit(0 if all([*bench_doctor(), *bench_explain()]) else 1)
