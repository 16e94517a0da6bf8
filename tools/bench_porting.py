"""Time `scan` and `port` against parsing and walking the same files.

python tools/bench_porting.py [FOLDER]

With no folder it downloads timm and diffusers, and never imports them.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import LABUTILS, report

BASELINE = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    for node in ast.walk(ast.parse(path.read_bytes())):
        pass
"""


CASES = [("scan", to, 2) for to in ("hpu", "any", "mindspore")]
CASES += [("port", to, 4) for to in ("hpu", "any")]
JOB = """\
export NCCL_DEBUG=INFO
DEVICE_{0}=cuda
if [ "$DEVICE_{0}" = cuda ]; then
  CUDA_VISIBLE_DEVICES=0,1 python train.py --device "$DEVICE_{0}" --backend nccl
fi
nvidia-smi
"""


def cost(*command: object) -> tuple[float, int]:
    """CPU seconds, start-up included, and peak memory."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def measure(folder: Path, scratch: Path) -> list[bool]:
    lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
    print(f"{folder.name}: {lines:,} lines")
    for copy in range(10):
        shutil.copytree(folder, scratch / "ten" / str(copy))
    results = []
    for name, to, limit in CASES:
        rounds = [
            (
                cost(*LABUTILS, name, folder, "--to", to),
                cost(sys.executable, "-c", BASELINE, folder),
            )
            for _ in range(3)
        ]
        ratio = statistics.median(ours[0] / theirs[0] for ours, theirs in rounds)
        results.append(report(f"{name} --to {to} / parse and walk", ratio, limit, "x"))
        if to == "hpu":
            seconds, memory = sorted(ours for ours, _ in rounds)[1]
            larger = cost(*LABUTILS, name, scratch / "ten", "--to", to)
            results.append(report(f"{name}, ten copies / one: time", larger[0] / seconds, 12, "x"))
            results.append(report(f"{name}, ten copies / one: memory", larger[1] / memory, 10, "x"))
    return results


def measure_large(folder: Path) -> list[bool]:
    lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
    print(f"{folder.name}: {lines:,} lines")
    commands = [
        (*LABUTILS, "scan", folder, "--to", "any"),
        (sys.executable, "-c", BASELINE, folder),
    ]
    rounds = [[cost(*command) for command in commands] for _ in range(3)]
    ratio = statistics.median(ours[0] / theirs[0] for ours, theirs in rounds)
    memory = max(ours[1] for ours, _ in rounds) / 1000
    return [
        report("scan --to any / parse and walk", ratio, 3, "x"),
        report("scan --to any: peak memory", memory, 400, "MB"),
    ]


def measure_scripts(scratch: Path) -> bool:
    """Ten times the lines must take ten times as long. Start-up, which flatters, is left out."""
    seconds = []
    for blocks in (1, 1_000, 10_000):
        script = scratch / "job.sh"
        script.write_text("".join(JOB.format(block) for block in range(blocks)))
        seconds.append(min(cost(*LABUTILS, "port", script, "--to", "hpu")[0] for _ in range(2)))
    start_up, small, large = seconds
    print(f"a shell script: {small:.1f} s for 6,000 lines, and {large:.1f} s for 60,000")
    return report("port, 60,000 lines / 6,000", (large - start_up) / (small - start_up), 15, "x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if not sys.argv[1:]:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
            subprocess.run(
                [*pip, "--target", temporary, "timm==1.0.32", "diffusers==0.44.0"], check=True
            )
        source = Path(*sys.argv[1:]) if sys.argv[1:] else Path(temporary, "timm")
        results = [*measure(source, Path(temporary)), measure_scripts(Path(temporary))]
        if not sys.argv[1:]:
            results += measure_large(Path(temporary, "diffusers"))
        sys.exit(0 if all(results) else 1)
