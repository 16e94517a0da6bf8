"""`labutils check-card`: try the rehearsal's rules, and then the lessons, on a card."""

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from labutils import doctor, launch
from labutils.doctor import privacy
from labutils.fleet import output_folder, plan, report, results, rule_probe, runner, scrubbing
from labutils.rehearsal import operator_table
from labutils.rehearsal.schemas import SupportStatus, UnsupportedFacts
from labutils.run import process
from labutils.run.spec import RealMachine, RehearsedMachine, RunSpec
from labutils.system import files, tables
from labutils.targets import Mode, Target

_TIMEOUT_SECONDS = 900
_SAMPLE_INPUT = "x = (torch.eye(4) + 0.5).to(device).requires_grad_(); F = torch.nn.functional"
_AGREEMENT_LABELS = {True: "agrees", False: "DIFFERS", None: "NO ANSWER"}


class CardRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row of a `card_rules.yaml`. The one in this folder explains the fields."""

    code: str
    expect: str
    in_rehearsal: str | None = None
    env: dict[str, str] = {}
    alone: bool = False
    ranks: bool = False


class RuleResult(msgspec.Struct):
    """A row of `rules.json`."""

    rule: str
    expected: str
    seen: str
    agrees: bool | None
    """None if the process ended without an answer."""


def load_rules(target: Target) -> dict[str, CardRule]:
    """Return the rules for every card, this card's own, and a sample of its operator table."""
    here = Path(__file__).parent
    rules = tables.read(here / "card_rules.yaml", dict[str, CardRule])
    rules |= target.load_facts("card_rules", dict[str, CardRule])
    # With fallback forbidden, a call fails exactly if the table says that it falls back.
    strict = target.load_facts("unsupported", UnsupportedFacts)["no_fallback"]
    for operator, call in tables.read(here / "operator_sample.yaml", dict[str, str]).items():
        status = operator_table.look_up(target.name, operator).status
        code = f"{_SAMPLE_INPUT}\n{call}\ngetattr(torch, device).synchronize()\n'ran'"
        if status is SupportStatus.KERNEL:
            rules[f"{operator} has a kernel"] = CardRule(code, "^'ran'", env=strict["env"])
        elif status is SupportStatus.FALLBACK:
            rules[f"{operator} has no kernel"] = CardRule(code, strict["error"], env=strict["env"])
    return rules


def _try_in_one_process(
    target: Target, mode: Mode, batch: dict[str, CardRule]
) -> Iterator[RuleResult]:
    first = next(iter(batch.values()))
    program = (
        launch.make_torchrun_command("--nproc-per-node=1") if first.ranks else [sys.executable]
    )
    code = json.dumps({name: rule.code for name, rule in batch.items()})
    machine = RehearsedMachine(target.name) if mode is Mode.REHEARSAL else RealMachine()
    with tempfile.TemporaryDirectory() as folder:
        # Away from our package, whose modules would hide others of the same name.
        probe = shutil.copyfile(rule_probe.__file__, os.path.join(folder, "probe.py"))
        command = [*program, probe, target.name, str(target.plugin), code]
        spec = RunSpec(
            command, Path(folder), target.name, machine, first.env, timeout_seconds=_TIMEOUT_SECONDS
        )
        child = process.run(spec)
    answers = dict(map(json.loads, re.findall(rf"^{rule_probe.ANSWER} (.*)", child.output, re.M)))
    last = "".join(child.output.strip().splitlines()[-1:])
    no_answer = f"no answer; exit status {child.status}: {privacy.quote(last, os.environ)}"
    for name, rule in batch.items():
        seen = answers.get(name)
        expected = (rule.in_rehearsal if mode is Mode.REHEARSAL else None) or rule.expect
        agrees = None if seen is None else bool(re.search(expected, seen, re.S))
        yield RuleResult(name, expected, seen or no_answer, agrees)


def try_rules(target: Target, mode: Mode, rules: dict[str, CardRule]) -> Iterator[RuleResult]:
    """Rules with the same settings share a process. One runs at a time, as a Gaudi needs."""
    batches: dict[str, dict[str, CardRule]] = {}
    for name, rule in rules.items():
        key = name if rule.alone else json.dumps([rule.env, rule.ranks])
        batches.setdefault(key, {})[name] = rule
    for batch in batches.values():
        yield from _try_in_one_process(target, mode, batch)


def _check_rules(target: Target, mode: Mode, out: Path, echo: Callable[[str], None]) -> bool:
    """Write `doctor.txt` and `rules.json`, and return whether every rule agrees."""
    command = [sys.executable, "-m", "labutils", "doctor"]
    diagnosis = process.run(RunSpec(command, Path.cwd(), timeout_seconds=_TIMEOUT_SECONDS))
    scrubber = scrubbing.make_scrubber({})
    files.write_text(out / "doctor.txt", scrubber.scrub(diagnosis.output))

    tried: list[RuleResult] = []
    header = {"target": target.name, "mode": mode, "versions": results.find_versions()}
    for result in try_rules(target, mode, load_rules(target)):
        result.seen = scrubber.scrub(result.seen)
        tried.append(result)
        files.write(out / "rules.json", {**header, "rules": msgspec.to_builtins(tried)})
        seen = "" if result.agrees else f": {result.seen[:200]}"
        echo(f"[{target.name}, {mode}] {_AGREEMENT_LABELS[result.agrees]:9} {result.rule}{seen}")
    return all(result.agrees for result in tried)


def check_card(
    target: Target, mode: Mode, out: Path, echo: Callable[[str], None], *, rules_only: bool
) -> bool:
    """Return True if every rule agrees with the rehearsal, and every lesson passes."""
    output_folder.require_empty(out)  # before the card is tried, which an earlier check may hold
    doctor.decide(target, mode)
    with output_folder.lock(out, must_be_empty=True):
        passed = _check_rules(target, mode, out, echo)
        if not rules_only:
            passed &= runner.run_lessons(plan.make_plan(target.name, mode, (), ()), out)
            report.write_report([out], out / "report.html")
    if mode is Mode.HARDWARE:
        echo(f"Read the files in {out}, and then send them to us, even if some checks failed.")
    else:
        echo("This compared the rehearsal with itself, so it says nothing about a card.")
    return passed
