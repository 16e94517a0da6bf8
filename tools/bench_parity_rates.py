"""How often `compare` is right in half precision, over seeded right copies and planted faults.

python tools/bench_parity_rates.py [--count 200] [--first-seed N]

Tune parity on seeds below 100,000, and keep the default ones for the figure. Half of the
candidates are on a rehearsal of npu.

The models have random weights. Each case is in half precision by a cast or by autocast, and about
half compare gradients. A right copy rounds differently, through other attention, norms and sums.
"""

import argparse
import copy
import os
import random
import subprocess
import sys
from collections import Counter

import torch
from bench import report
from parity_cases import copies, faults, models
from torch import nn

from labutils.parity import compare
from labutils.parity.result import Comparison
from labutils.system.enums import StrEnum

_SET_UPS = ("both cast", "candidate cast", "both under autocast", "candidate under autocast")


class CaseOutcome(StrEnum):
    AGREE = "agree"
    UNKNOWN = "unknown"
    RIGHT_MODULE = "right module"
    OTHER_MODULE = "other module"


WANTED = {False: CaseOutcome.AGREE, True: CaseOutcome.RIGHT_MODULE}
"""By whether the case has a fault."""


def _use_half_precision(model: nn.Module, dtype: torch.dtype, device: str, autocast: bool) -> None:
    if autocast:
        model.forward = torch.autocast(device, dtype)(model.forward)
    else:
        model.to(dtype)


def _plant_fault(model: nn.Module, inputs: models.Inputs, rng: random.Random) -> tuple[str, str]:
    """Plant a fault in a module that the model calls. Return the names of both."""
    called: set[nn.Module] = set()
    hooks = [m.register_forward_hook(lambda m, *_: called.add(m)) for m in model.modules()]
    state = copy.deepcopy(model.state_dict())
    model(**inputs)
    model.load_state_dict(state)
    for hook in hooks:
        hook.remove()
    places = {
        name: [path for path, m in model.named_modules() if m in called and fault.fits(m)]
        for name, fault in faults.FAULTS.items()
    }
    name = rng.choice([name for name in places if places[name]])
    path = rng.choice(places[name])
    if other := faults.FAULTS[name].plant(model.get_submodule(path)):
        model.set_submodule(path, other.eval())
    return name, path


def run_case(seed: int, faulty: bool, device: str) -> tuple[CaseOutcome, str, Comparison]:
    """Return one case's outcome, its description, and what `compare` said."""
    rng = random.Random(seed)
    torch.manual_seed(seed)
    builders = models.ARCHITECTURES
    architecture = list(builders)[seed % len(builders)]
    reference, inputs = builders[architecture]()
    if rng.random() < 0.5:
        copies.swap_attention(reference)
    dtype, set_up = rng.choice([torch.bfloat16, torch.float16]), rng.choice(_SET_UPS)
    device, gradients = rng.choice(["cpu", device]), rng.random() < 0.5

    candidate, fault, place = copy.deepcopy(reference), "", None
    rewrites = rng.sample(copies.REWRITES, rng.randint(2, 4))
    for rewrite in rewrites:
        rewrite(candidate)
    if faulty:
        fault, place = _plant_fault(candidate, inputs, rng)
        gradients = gradients or faults.FAULTS[fault].backward
    _use_half_precision(candidate.to(device), dtype, device, "autocast" in set_up)
    if set_up.startswith("both"):
        _use_half_precision(reference, dtype, "cpu", "autocast" in set_up)

    loss = (lambda output: output.loss) if gradients and rng.random() < 0.5 else None
    result = compare(reference, candidate, kwargs=inputs, gradients=gradients, loss=loss)
    if result.first_divergence is None:
        outcome = CaseOutcome.AGREE if result.ok else CaseOutcome.UNKNOWN
    elif result.first_divergence == place:
        outcome = CaseOutcome.RIGHT_MODULE
    else:
        outcome = CaseOutcome.OTHER_MODULE
    words = [f"seed {seed}", architecture, str(dtype), set_up, device, f"gradients={gradients}"]
    words += [rewrite.__name__ for rewrite in rewrites]
    return outcome, ", ".join([*words, f"{fault} in {place}" if faulty else "no fault"]), result


def main() -> list[bool]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=100_000)
    given = parser.parse_args()
    wrong = {}
    for faulty, wanted in WANTED.items():
        counts: Counter[CaseOutcome] = Counter()
        for seed in range(given.first_seed, given.first_seed + given.count):
            outcome, case, result = run_case(seed, faulty, "npu")
            counts[outcome] += 1
            if outcome != wanted:
                print(
                    f"{outcome}: {case}\n    {' '.join(str(result).splitlines()[:3])}", flush=True
                )
        print("Faults:" if faulty else "Right copies:", dict(counts))
        wrong[faulty] = 100 * (1 - counts[wanted] / given.count)
    return [
        report("right copies that did not agree", wrong[False], 2, "%"),
        report("faults not found at the right module", wrong[True], 5, "%"),
    ]


if __name__ == "__main__":
    if not os.environ.get("LABUTILS_REHEARSAL"):
        rehearse = [sys.executable, "-m", "labutils", "rehearse", "--as", "npu"]
        sys.exit(subprocess.run([*rehearse, *sys.argv]).returncode)
    sys.exit(0 if all(main()) else 1)
