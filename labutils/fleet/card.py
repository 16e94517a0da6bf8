"""`labutils check-card`: everything that a card can settle about the course, in one folder."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labutils import doctor
from labutils.course import record
from labutils.fleet import bar, out_folder, plan, report, rules, runner, sharing
from labutils.system import children, files
from labutils.targets import Target

_VERDICTS = {True: "agrees", False: "DIFFERS", None: "NO ANSWER"}


def check(target: Target, mode: str, lessons: bool, out: Path, say: Callable[[str], None]) -> bool:
    """True if every rule agrees with the rehearsal, and every lesson passes."""
    out_folder.require_empty(out)  # before the card is tried, which an earlier check may hold
    doctor.decide(target, mode)
    with out_folder.claim(out, empty=True):
        return _check(target, mode, lessons, out, say)


def _check(target: Target, mode: str, lessons: bool, out: Path, say: Callable[[str], None]) -> bool:
    diagnosis = children.run([sys.executable, "-m", "labutils", "doctor"], timeout=rules.TIME_LIMIT)
    scrubber = sharing.make_scrubber({})
    files.write_text(out / "doctor.txt", scrubber.scrub(diagnosis.output))

    tried: list[dict[str, Any]] = []
    content = {"target": target.name, "mode": mode, "versions": record.versions(), "rules": tried}
    for rule in rules.check(target, mode):
        rule["seen"] = scrubber.scrub(rule["seen"])
        tried.append(rule)
        files.write(out / "rules.json", content)
        seen = "" if rule["agrees"] else f": {rule['seen'][:200]}"
        say(f"[{target.name}, {mode}] {_VERDICTS[rule['agrees']]:9} {rule['rule']}{seen}")
    passed = all(rule["agrees"] for rule in tried)
    if lessons:
        chosen = plan.make(target.name, mode, (), ())
        with bar.Bar(chosen) as progress:
            passed &= runner.run_in_claimed(chosen, out, progress)
        report.write([out], out / "report.html")
    if mode == "hardware":
        say(f"Read what is in {out}, and send it back whether or not all of it passed.")
    else:
        say("This held the rehearsal against itself, and says nothing of a card.")
    return passed
