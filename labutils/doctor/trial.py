"""Ask devices to compute something, in a child: an import may crash, hang or keep the card."""

import contextlib
import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from labutils import targets
from labutils.doctor.machine import Machine
from labutils.run.spec import RealMachine
from labutils.system.children import Finished
from labutils.system.enums import StrEnum

TIMEOUT_SECONDS = 180
"""A card's first computation compiles, and can take minutes."""
NO_CARD_TIMEOUT_SECONDS = 60
MESSAGE_PREFIX = "labutils-trial:"


class TrialStage(StrEnum):
    FRAMEWORK = "framework"
    PLUGIN = "plugin"
    COUNT = "count"
    COMPUTE = "compute"


class TrialFailure(StrEnum):
    EXCEPTION = "exception"
    AUTOLOAD = "autoload"
    """An exception too: a plugin broke `import torch`."""
    UNAVAILABLE = "unavailable"
    SHIM = "shim"
    WRONG_RESULT = "wrong result"
    TIMEOUT = "timeout"
    CRASH = "crash"
    EXIT = "exit"


class TrialResult(msgspec.Struct):
    stage: TrialStage = TrialStage.FRAMEWORK
    """The last step begun."""
    cards: int = 0
    device: str = ""
    failure: TrialFailure | None = None
    error: str = ""
    log: str = ""

    @property
    def output(self) -> str:
        """What the libraries themselves said, with none of our words."""
        was_raised = self.failure in (TrialFailure.EXCEPTION, TrialFailure.AUTOLOAD)
        return f"{self.log}\n{self.error}" if was_raised else self.log


def _parse_messages(output: str, first: str) -> dict[str, TrialResult]:
    """Return a result for each device that the child began, in order."""
    name = first
    log, *steps = output.split(MESSAGE_PREFIX)
    fields: dict[str, dict[str, object]] = defaultdict(dict, {name: {}})
    logs = defaultdict(str, {name: log})
    for step in steps:
        line, _, printed = step.partition("\n")
        with contextlib.suppress(ValueError):  # cut short, or mixed with another thread's output
            message = json.JSONDecoder().raw_decode(line)[0]
            name = message["name"]
            fields[name] |= message
        logs[name] += printed
    return {key: msgspec.convert({**fields[key], "log": logs[key]}, TrialResult) for key in fields}


def _describe_end(child: Finished, log: str, timeout: float) -> tuple[TrialFailure, str]:
    if child.timed_out:
        return TrialFailure.TIMEOUT, f"it gave no answer in {timeout:g} s"
    if child.status < 0:
        return TrialFailure.CRASH, f"it crashed Python with signal {-child.status}"
    last_line = log.strip().splitlines()[-1:]
    return TrialFailure.EXIT, ": ".join([f"Python exited with status {child.status}", *last_line])


def run_trials(machine: Machine, names: Sequence[str], timeout: float) -> dict[str, TrialResult]:
    """Try these stacks in one child, in order."""
    plugins = {name: stack.plugin for name, stack in targets.STACKS.items()}
    packages = [plugins[name] or targets.STACKS[name].framework for name in targets.DESTINATIONS]
    rewrites = set(names) & set(targets.REWRITES)
    variables = {
        **RealMachine(loads_plugins=not rewrites).make_variables(),
        "LABUTILS_PLUGINS": " ".join(package.partition(".")[0] for package in packages),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    for name in rewrites:
        plugins[name] = targets.STACKS[name].load_code("trial").__file__
    program = Path(__file__).with_name("trial_child.py").read_text(encoding="utf-8")
    wanted = [f"{name}={plugins[name] or ''}" for name in names]
    child = machine.run([sys.executable, "-c", program, str(timeout), *wanted], timeout, variables)

    results = _parse_messages(child.output, names[0])
    *_, last = results.values()
    if not last.cards and not last.failure:
        last.failure, last.error = _describe_end(child, last.log, timeout)
    rest = [name for name in names if name not in results]
    if rest and last.stage is not TrialStage.FRAMEWORK:
        return results | run_trials(machine, rest, timeout)
    return results | dict.fromkeys(rest, last)
