"""`labutils run`: execute lessons with papermill, and keep `results.json` true at every moment."""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

from labutils import doctor
from labutils.course import opening, record
from labutils.course.reader import store
from labutils.doctor.privacy import Scrubber
from labutils.errors import BadInput, Unusable
from labutils.fleet import executed, out_folder, sharing
from labutils.fleet.bar import Bar
from labutils.fleet.plan import Plan, Step
from labutils.rehearsal import verdict
from labutils.system import children, files, watchdog

TIME_LIMIT = 3600
"""Seconds for one lesson."""


def _execute(
    step: Step, out: Path, work: Path, marks: dict[str, str], bar: Bar, scrubber: Scrubber
) -> dict[str, Any]:
    # In a child: in this process, papermill would take Ctrl-C for a dead kernel and go on.
    notebook = work / step.lesson.path.name
    measured = notebook.with_suffix(".jsonl")
    own_files = {store.HOME: str(work / "home"), record.FILE: str(measured), "TMPDIR": str(work)}
    started = time.monotonic()
    child = children.run(
        [sys.executable, "-m", "papermill", str(step.lesson.path), str(notebook)]
        + ["--log-output", "--no-progress-bar", "-y", yaml.safe_dump(step.parameters)],
        timeout=TIME_LIMIT,
        variables={**own_files, **marks},
        folder=work,
        on_line=lambda line: bar.cell_done() if line.startswith("Ending Cell") else None,
    )
    entry: dict[str, Any] = {
        "seconds": round(time.monotonic() - started, 1),
        **record.collect(measured),
    }
    try:
        content = files.read_json(notebook)
    except BadInput:  # it died before it had saved a whole notebook
        pass
    else:
        sharing.scrub_notebook(content, scrubber)
        entry.update(executed.banner(content["cells"]))
        if failure := executed.failure(content["cells"]):
            entry["reason"] = f"cell [{failure.number}]: {failure.error}"
        files.write_text(out / notebook.name, json.dumps(content, indent=1) + "\n")
    if verdicts := entry.pop("verdicts", None):  # on the reader's own script; the last one stands
        entry["verdict"] = last_word = verdicts[-1]
        if child.status == 0 and last_word["verdict"] != verdict.GO:
            reason = f"the lesson ran, but {last_word['script']} did not get a go"
            return {**entry, "status": "failed", "reason": reason}
    if child.status == 0:
        return {**entry, "status": "passed", "reason": None}
    last = "".join(child.output.strip().splitlines()[-1:])
    fallback = f"stopped after {TIME_LIMIT} s" if child.timed_out else last
    return {"reason": fallback, **entry, "status": "failed"}


def _decide(plan: Plan) -> doctor.Decision:
    """A host may have MindSpore and no torch_npu, so ask the framework that will be used."""
    frameworks = {step.lesson.framework for step in plan.steps if step.target is plan.target}
    framework = frameworks.pop() if len(frameworks) == 1 else "torch"
    return doctor.decide(plan.target, plan.mode, framework)


def _obstacle(plan: Plan, step: Step, decision: doctor.Decision) -> str | None:
    """Why this machine cannot take a lesson."""
    needed = step.lesson.cards
    is_on_cards = decision.mode == "hardware" and step.target is plan.target
    if step.is_optional and is_on_cards and decision.cards < needed:
        return f"Lesson {step.lesson.number} needs {needed} cards, and found {decision.why}."
    return opening.missing_extra(step.lesson)


def _run_steps(plan: Plan, out: Path, results: dict[str, Any], bar: Bar) -> None:
    files.write(out / out_folder.RESULTS, results)
    decision = _decide(plan)
    results.update(mode=decision.mode, device=decision.why if decision.cards else None)
    files.write(out / out_folder.RESULTS, results)

    work = Path(tempfile.mkdtemp(prefix="labutils-"))
    with watchdog.job(work) as marks:
        for step, entry in zip(plan.steps, results["lessons"], strict=True):
            bar.lesson_begins(step)
            scrubber = sharing.make_scrubber(step.parameters, step.lesson.name)
            if missing := _obstacle(plan, step, decision):
                outcome = {"reason": missing}
            else:
                outcome = _execute(step, out, work, marks, bar, scrubber)
            entry.update(sharing.scrub_json(outcome, scrubber))
            files.write(out / out_folder.RESULTS, results)
            bar.lesson_ends(entry)


def run(plan: Plan, out: Path, bar: Bar) -> bool:
    """Run every step, whatever the others did. True if all passed, but optional ones left out."""
    with out_folder.claim(out):
        return run_in_claimed(plan, out, bar)


def run_in_claimed(plan: Plan, out: Path, bar: Bar) -> bool:
    entries = [
        {
            "name": step.lesson.name,
            "target": step.target.name,
            "mode": None,
            "seconds": None,
            "status": "not-run",
            "reason": out_folder.UNFINISHED,
        }
        for step in plan.steps
    ]
    scrubber = sharing.make_scrubber(plan.parameters)
    results = {
        "target": plan.target.name,
        "mode": None if plan.mode == "auto" else plan.mode,
        "device": None,
        "versions": record.versions(),
        "parameters": sharing.scrub_json(plan.parameters, scrubber),
        "lessons": entries,
    }
    out_folder.make_room(out, [step.lesson.path.name for step in plan.steps])
    try:
        _run_steps(plan, out, results, bar)
    except (KeyboardInterrupt, Unusable, OSError) as error:
        for entry in entries:
            if entry["reason"] == out_folder.UNFINISHED:
                entry["reason"] = scrubber.scrub(str(error)) or "the run was interrupted"
        with contextlib.suppress(OSError):  # the disk may be full
            files.write(out / out_folder.RESULTS, results)
        raise
    return all(
        entry["status"] == "passed" or (step.is_optional and entry["status"] == "not-run")
        for step, entry in zip(plan.steps, entries, strict=True)
    )
