"""Hold each rule of the rehearsal against a stack: the card's, or the rehearsal's own."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labutils import launch
from labutils.doctor import privacy
from labutils.fleet import rule_probe
from labutils.rehearsal import coverage, settings
from labutils.system import children, tables
from labutils.targets import Target

TIME_LIMIT = 900
_SAMPLE_INPUT = "x = (torch.eye(4) + 0.5).to(device).requires_grad_(); F = torch.nn.functional"


def _table_sample(target: Target) -> Iterator[tuple[str, dict[str, Any]]]:
    """With fallback forbidden, a call fails exactly if the table says that it falls back."""
    forbidden = target.facts("unsupported")["no_fallback"]
    for operator, call in tables.beside(__file__, "operator_sample.yaml").items():
        status = coverage.look_up(target.name, operator).status
        code = f"{_SAMPLE_INPUT}\n{call}\ngetattr(torch, device).synchronize()\n'ran'"
        rule = {"env": forbidden["env"], "code": code}
        if status == "kernel":
            yield f"{operator} has a kernel", {**rule, "expect": "^'ran'"}
        elif status == "fallback":
            yield f"{operator} has no kernel", {**rule, "expect": forbidden["error"]}


def _batches(target: Target) -> Iterator[dict[str, Any]]:
    """Rules with the same settings share a process, one after another, as a Gaudi needs."""
    rules = {**tables.beside(__file__, "card_rules.yaml"), **target.facts("card_rules")}
    rules.update(_table_sample(target))
    batches: dict[str, dict[str, Any]] = {}
    for name, rule in rules.items():
        key = name if rule.get("alone") else json.dumps([rule.get("env"), rule.get("ranks")])
        batches.setdefault(key, {})[name] = rule
    yield from batches.values()


def _run(target: Target, mode: str, batch: dict[str, Any]) -> tuple[dict[str, str], str]:
    first = next(iter(batch.values()))
    program = launch.torchrun("--nproc-per-node=1") if first.get("ranks") else [sys.executable]
    code = json.dumps({name: rule["code"] for name, rule in batch.items()})
    with tempfile.TemporaryDirectory() as folder:
        variables = {settings.TARGET: ""}  # a stand-in must never pass for the card
        if mode == "rehearsal":
            variables = settings.environment(target.name, 1, Path(folder, "cards"))
        # Away from our package, whose modules would hide others of the same name.
        probe = Path(folder, "probe.py")
        probe.write_bytes(Path(rule_probe.__file__).read_bytes())
        child = children.run(
            [*program, str(probe), target.name, str(target.plugin), code],
            timeout=TIME_LIMIT,
            variables={**variables, **first.get("env", {})},
            folder=Path(folder),
        )
    answers = re.findall(rf"^{rule_probe.ANSWER} (.*)", child.output, re.M)
    last = "".join(child.output.strip().splitlines()[-1:])
    no_answer = f"no answer; exit status {child.status}: {privacy.quote(last, os.environ)}"
    return dict(map(json.loads, answers)), no_answer


def check(target: Target, mode: str) -> Iterator[dict[str, Any]]:
    for batch in _batches(target):
        answers, silence = _run(target, mode, batch)
        for name, rule in batch.items():
            seen = answers.get(name)
            expected = rule.get(f"in_{mode}", rule["expect"])
            agrees = None if seen is None else bool(re.search(expected, seen, re.S))
            yield {
                "rule": name,
                "expected": expected,
                "seen": seen or silence,
                "agrees": agrees,
            }
