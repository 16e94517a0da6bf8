"""Make programs from idioms, names and contexts; port them; run them; and judge the results.

python tests/porting/trials.py IDIOMS      prints the share that needs no hand
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from pathlib import Path

from labutils import porting
from labutils.porting import saving

HERE = Path(__file__).parent
# What an idiom's NAME and THING become. Most of them once misled a rule that went by names.
NAMES = "device name label key kind config path tag target opts dest where mode".split()
THINGS = "labels model_name x config batch args tags file".split()
# The ports that run on each machine. A process holds one rehearsal, so each list takes a child.
JOBS = {
    None: ["original:gpu", "any:gpu", "original:cpu", "any:cpu"],
    "hpu": ["hpu:hpu", "any:hpu"],
    "npu": ["original:npu", "npu:npu", "any:npu"],
}
CONTEXTS = [
    "{}",
    "def main():\n{>}\n    return OUT\nOUT = main()\n",
    "class Job:\n    def run(self):\n{>>}\n        return OUT\nOUT = Job().run()\n",
    "if __name__ == '__main__':\n{>}\n",
]
HEAD = "import argparse, io, json, os, sys\nimport torch\nfrom torch import nn\n"


def read_idioms(path):
    """`## title` begins an idiom, and `#> file` another file of it."""
    found = re.split(r"^## (.*)\n", path.read_text(encoding="utf-8"), flags=re.M)[1:]
    return dict(zip(found[::2], found[1::2], strict=True))


def write_programs(found, folder, variants):
    chance = random.Random(0)
    for title, text in found.items():
        for variant in range(variants):
            text_now = text.replace("NAME", chance.choice(NAMES))
            text_now = text_now.replace("THING", chance.choice(THINGS))
            main, *others = re.split(r"^#> (.*)\n", text_now, flags=re.M)
            context = chance.choice(CONTEXTS) if variant else "{}"
            if re.search(r"global |import \*|^from torch", main, re.M):
                context = "{}"
            for mark, margin in (("{>>}", " " * 8), ("{>}", " " * 4), ("{}", "")):
                if mark in context:
                    main = context.replace(mark, textwrap.indent(main.rstrip(), margin))
                    break
            files = {
                "main.py": f"{HEAD}{main}\n",
                **dict(zip(others[::2], others[1::2], strict=True)),
            }
            for name, content in files.items():
                path = folder / f"{title.replace(' ', '-')}.{variant}" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content, encoding="utf-8")


def port_all(originals, out, to):
    """Port each program, and return the rules of its manual findings."""
    manual = {}
    for program in sorted(originals.iterdir()):
        result = porting.port(program, to)
        assert not result.problems, result.problems
        saving.write_copy(result, program, out / program.name)
        manual[program.name] = sorted({finding.rule for finding in result.manual})
    return manual


def run_jobs(scratch, rehearsal):
    command = [str(HERE / "run_programs.py"), str(scratch), *JOBS[rehearsal]]
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    if rehearsal:
        command = ["-m", "labutils", "rehearse", "--as", rehearsal, *command]
    else:
        variables["TORCHDYNAMO_DISABLE"] = "1"  # inductor would take most of the time
    done = subprocess.run([sys.executable, *command], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]


def get_idiom(program):
    return program.rpartition(".")[0]


def find_fault(result, right, device):
    """Say what is wrong with a run, if anything."""
    if "error" in result:
        return result["error"]
    if result["device"] != device:
        return f"it ended on {result['device']}"
    if any("notation is not supported" in warning for warning in result["warnings"]):
        return "it names a card that a Gaudi process does not have"
    pairs = zip(result["values"], right["values"], strict=False)
    is_close = all(abs(ours - theirs) <= 0.03 * max(1, abs(theirs)) for ours, theirs in pairs)
    if not is_close or len(result["values"]) != len(right["values"]):
        return f"it gave {result['values'][:4]}, not {right['values'][:4]}"
    return None


class Trials:
    def __init__(self, idioms_file, scratch, variants):
        self.scratch, originals = scratch, scratch / "original"
        write_programs(read_idioms(idioms_file), originals, variants)
        self.manual = {to: port_all(originals, scratch / to, to) for to in ("hpu", "npu", "any")}
        self.reference = self.run("original", "gpu")
        invalid = {name: r for name, r in self.reference.items() if r.get("device") != "cuda"}
        assert not invalid, f"These idioms are not valid CUDA code: {invalid}"

    def run(self, to, on):
        """`on` is a rehearsal's device, `gpu` for the pretend GPU, or `cpu`."""
        results = self.scratch / f"{to}-on-{on}.json"
        if not results.exists():
            run_jobs(self.scratch, on if on in JOBS else None)
        return json.loads(results.read_text())

    def find_silently_wrong(self, to, on):
        """Find the programs that have no manual finding, and yet do not run as on a GPU."""
        device, wrong = "cuda" if on == "gpu" else on, {}
        for name, result in self.run(to, on).items():
            right = self.reference[name]
            fault = find_fault(result, right, device)
            if on == "gpu" and not fault and result["asked"] != right["asked"]:
                fault = f"it asked CUDA for {result['asked']}, and before for {right['asked']}"
            # On CUDA, one code base must run as before even where it has work left for other cards.
            if fault and (on == "gpu" or not self.manual.get(to, {}).get(name)):
                wrong[name] = fault
        return wrong


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(os.environ.get("KEEP_IN", temporary))
        for stale in scratch.glob("*-on-*.json"):
            stale.unlink()
        trials = Trials(Path(sys.argv[1]), scratch, variants=int(os.environ.get("VARIANTS", 2)))
        for job in ("hpu:hpu", "npu:npu", "any:hpu", "any:npu", "any:gpu"):
            to, on = job.split(":")
            wrong, manual = trials.find_silently_wrong(to, on), trials.manual[to]
            listed = Counter(f"{get_idiom(n)} ({' '.join(r)})" for n, r in manual.items() if r)
            print(
                f"--to {to}, on {on}: {listed.total()} of {len(manual)} manual, {len(wrong)} wrong"
            )
            print(*(f"  wrong: {name}: {why}\n" for name, why in wrong.items()), sep="", end="")
            if to == on or on == "gpu":
                print(f"  manual: {', '.join(listed)}")
