"""Measure the figures for `profile` in docs/figures.md.

python tools/bench_profile.py [speed | scale]...

`speed` needs LABUTILS_SAMPLES. It installs HolisticTraceAnalysis in .cache/hta, unless HTA_PYTHON
names a Python that has it.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench import LABUTILS, report, timed

# Each prints the time of its work alone, after its imports.
THEIRS = """import sys, time
from hta.trace_analysis import TraceAnalysis
started = time.perf_counter()
TraceAnalysis(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)
print(time.perf_counter() - started)"""
OURS = """import pathlib, sys, time
from labutils.profiling import summary, trace
started = time.perf_counter()
summary.summarize(trace.read(pathlib.Path(sys.argv[1])))
print(time.perf_counter() - started)"""


HOST = (("ProfilerStep#1", 0, 50_000), ("enumerate(DataLoader)", 0, 900), ("aten::item", 999, 900))


def install_hta() -> str:
    folder = Path(__file__).parents[1] / ".cache/hta"
    python = os.environ.get("HTA_PYTHON") or str(folder / "bin/python")
    if not Path(python).exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "HolisticTraceAnalysis==0.5.0"], check=True)
    return python


def bench_speed() -> list[bool]:
    if "LABUTILS_SAMPLES" not in os.environ:
        sys.exit("Set LABUTILS_SAMPLES to the folder that holds profiles/cuda_a100_ddp.json.gz.")
    python, whole, work = install_hta(), [], []
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(os.environ["LABUTILS_SAMPLES"], "profiles/cuda_a100_ddp.json.gz"), folder)
        for _ in range(5):
            started = time.perf_counter()
            theirs = subprocess.run([python, "-c", THEIRS, folder], check=True, capture_output=True)
            seconds = time.perf_counter() - started
            whole.append(timed([*LABUTILS, "profile", folder]) / seconds)
            ours = subprocess.check_output([sys.executable, "-c", OURS, folder])
            work.append(float(ours) / float(theirs.stdout.split()[-1]))
    return [
        report("profile / HTA, the whole process", statistics.median(whole), 0.5, "x"),
        report("profile / HTA, less the imports", statistics.median(work), 0.5, "x"),
    ]


def write_trace(path: Path, megabytes: int) -> int:
    """Almost all short kernel events, each with a gap after it: the most work for each byte."""
    event = '{"ph":"X","cat":"kernel","name":"%s","pid":0,"tid":%d,"ts":%d,"dur":3},\n'
    count = 0
    with path.open("w") as file:
        file.write('{"traceEvents":[')
        while file.tell() < megabytes * 10**6:
            for i in range(count, count + 10_000):
                name = "ncclKernel_AllReduce" if i % 10 == 0 else f"elementwise_kernel_{i % 300}"
                file.write(event % (name, i % 4, 1_700_000_000_000_000 + 5 * i))
            start = 1_700_000_000_000_000 + 5 * count
            for name, offset, length in HOST:
                host = {"ph": "X", "cat": "cpu_op", "name": name, "pid": 1, "tid": 1}
                file.write(json.dumps(host | {"ts": start + offset, "dur": length}) + ",")
            count += 10_000
        file.write('{"ph":"i"}]}')
    return count


def bench_scale() -> list[bool]:
    seconds, peak = {}, 0.0
    for megabytes in (100, 500):
        with tempfile.TemporaryDirectory() as folder:
            count = write_trace(Path(folder, "trace.json"), megabytes)
            command = [*LABUTILS, "profile", "--json", folder]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
                assert child.stdout is not None
                result = json.load(child.stdout)
                usage = os.wait4(child.pid, 0)[2]
        assert result["kernel_count"] == count and result["compute_us"] == 3 * count * 9 // 10
        seconds[megabytes] = usage.ru_utime + usage.ru_stime
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 10**6
        print(f"{megabytes} MB, {count:,} events: {seconds[megabytes]:.1f} s of CPU, {peak:.0f} MB")
    return [
        report("peak memory / size of a 500 MB trace", peak / 500, 1, "x"),
        report("time for each byte, 500 MB / 100 MB", seconds[500] / seconds[100] / 5, 1.3, "x"),
    ]


if __name__ == "__main__":
    parts = {"speed": bench_speed, "scale": bench_scale}
    met = [result for name in sys.argv[1:] or parts for result in parts[name]()]
    sys.exit(0 if all(met) else 1)
