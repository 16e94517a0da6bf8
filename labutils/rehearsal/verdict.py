"""Is this script worth an hour on a card? `decide` answers, for the command and for lesson 09.

A `no-go` is something seen to be wrong. A `go` needs evidence. Without either, it is `unknown`.
"""

import os
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from labutils import porting
from labutils.porting.finding import MANUAL, place
from labutils.rehearsal.protection import ProtectedFileError
from labutils.rehearsal.report.notes import Facts
from labutils.system.text import counted

GO, NO_GO, UNKNOWN = "go", "no-go", "unknown"
_Reason = tuple[str, str]
"""The verdict that it supports, and a sentence."""
_ALWAYS_BLOCK = ("grad-scaler", "int64-cut")
# Errors that a rehearsal raises about its own limits, and a card would not.
_OUR_LIMIT = re.compile(
    r"\b(NotImplementedError|ImportError|MemoryError): .*\brehearsal\b|DefaultCPUAllocator"
    r"|\" not implemented for '"  # the CPU's kernel lacks a dtype that the card's may have
)
# What one process raises when another has ended.
ECHO = re.compile(
    r"by peer|DataLoader worker|signal|BrokenPipe|EOFError|Connection\w+Error|DistNetworkError"
)


@dataclass(frozen=True)
class Ending:
    status: int
    was_stopped: bool = False
    """By a time limit or a signal."""
    last_error: str | None = None
    """From the run's output, if that was kept."""


@dataclass(frozen=True)
class Finding:
    kind: str
    path: str
    line: int
    message: str
    topics: frozenset[str] = frozenset()

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Run:
    target: str
    mode: str
    ending: Ending
    processes: list[Facts]
    findings: list[Finding]
    scanned: porting.Result
    """Of the files that the run imported."""
    root: Path

    def any(self, fact: str) -> bool:
        return any(getattr(facts, fact) for facts in self.processes)

    @property
    def steps_by_rank(self) -> dict[str, int]:
        """A rank that ended with no optimizer had another job. One that was stopped is behind."""
        steps: dict[str, int] = {}
        for facts in self.processes:
            if facts.rank is not None and (facts.made_optimizer or self.ending.was_stopped):
                steps[facts.rank] = max(steps.get(facts.rank, 0), facts.steps)
        return steps

    @property
    def steps(self) -> int:
        """Those of the slowest rank."""
        most = max((facts.steps for facts in self.processes), default=0)
        return min(self.steps_by_rank.values(), default=most)


def _failure(run: Run) -> Iterator[_Reason]:
    ending = run.ending
    errors = sorted((f.error for f in run.processes if f.error), key=lambda error: error["time"])
    if ending.was_stopped:
        errors = [error for error in errors if not ECHO.search(error["text"])]
    has_failed = ending.status != 0 and not ending.was_stopped
    if errors:  # the first, since one rank's error makes the others fail
        text, at = errors[0]["text"], errors[0]["place"]
        text += f" (at {at[0]}:{at[1]})" if at else ""
    elif not has_failed:
        return
    elif ending.status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        yield UNKNOWN, "The run was killed, perhaps because this computer ran out of memory."
        return
    elif ending.status < 0:
        text = f"it crashed with signal {-ending.status}"
    else:
        text = ending.last_error or f"exit status {ending.status}"
    if ProtectedFileError.__name__ in text:
        yield UNKNOWN, f"The run was stopped to protect your files: {text}"
    elif run.mode == "rehearsal" and _OUR_LIMIT.search(text):
        yield UNKNOWN, f"The rehearsal could not go on: {text}"
    else:
        what = "The run" if has_failed else "A process or thread of the run"
        yield NO_GO, f"{what} failed: {text}"


def _weight_of(finding: Finding, run: Run, has_failed: bool) -> str | None:
    """The verdict that a finding supports. None for advice."""
    kind = finding.kind
    if kind == "device-unused":
        return None if has_failed or run.ending.was_stopped else NO_GO
    if kind == "cuda-call":  # a question, such as is_available(), does no harm by itself
        return NO_GO if "turned off" in finding.topics else None
    if kind == "swallowed-error":
        return UNKNOWN if _OUR_LIMIT.search(finding.message) else NO_GO
    if kind == "cpu-training":  # beside training on the device, it may be meant, as offloading is
        may_be_meant = run.steps or (run.any("ran_model") and run.any("ran_backward"))
        return UNKNOWN if may_be_meant else NO_GO
    if kind == "not-finite":
        if finding.topics != {"read"}:
            return NO_GO
        return None if run.steps else UNKNOWN
    if kind == "unsupported":
        is_outside_limits = any(topic.startswith("undocumented") for topic in finding.topics)
        return UNKNOWN if is_outside_limits else None
    return NO_GO if kind in _ALWAYS_BLOCK else None


def _left_in_the_source(run: Run, listed: set[str], has_failed: bool) -> Iterator[_Reason]:
    """What a scan sees in the imported files, and the run has not shown to be harmless."""
    if run.any("uses_shim"):  # the vendor's shim answers for CUDA
        return
    saw_float64 = any(f.kind == "float64" and f.topics != {"library"} for f in run.findings)
    for found in run.scanned.findings:
        path = Path(found.path)
        shown = os.path.relpath(path, run.root) if path.is_relative_to(run.root) else found.path
        at = place(shown, found.line, found.cell)
        text = f"{at}: {found.rule}: {found.message} {found.remedy}"
        if not found.reached or at in listed:
            continue
        if found.rule == "float64" and run.mode == "rehearsal" and not saw_float64:
            continue  # it stayed on the CPU
        if found.silent and found.fix == MANUAL:
            yield NO_GO, text
        elif not found.silent and run.ending.was_stopped and not has_failed:
            yield UNKNOWN, f"{text} The run was stopped, and may not have got this far."


def _evidence_of_training(run: Run) -> _Reason:
    if run.steps:
        taken = f"It took {counted(run.steps, 'optimizer step')} on {run.target}"
        if len(run.steps_by_rank) > 1:
            taken += f" on each of {len(run.steps_by_rank)} ranks"
        if run.ending.was_stopped:
            return GO, f"{taken}, with finite weights. Then it was stopped, so the rest is untried."
        return GO, f"{taken}, with finite weights after them, and ran to its end."
    behind = sorted(rank for rank, steps in run.steps_by_rank.items() if not steps)
    if 0 < len(behind) < len(run.steps_by_rank):
        return UNKNOWN, f"Rank {', '.join(behind)} took no optimizer step on {run.target}."
    if run.ending.was_stopped:
        return UNKNOWN, "It was stopped before its first step. Give it more time, or less data."
    if run.any("stepped_without_gradients"):
        return UNKNOWN, (
            f"The optimizer stepped, but none of its weights had a gradient on {run.target}. Check "
            "that backward() runs first, and that these are the weights of the model that ran."
        )
    return UNKNOWN, (
        f"It made an optimizer, but took no step on {run.target}. A gradient scaler skips steps "
        "that overflow, and accumulation delays them: if so, run more of them."
    )


def _evidence_without_training(run: Run) -> _Reason:
    if run.ending.was_stopped:
        return UNKNOWN, (
            "It was stopped before it took a step or ended. Give it more time, or less data."
        )
    if run.mode != "rehearsal":
        return UNKNOWN, "It made no optimizer, and on a card only an optimizer's steps are watched."
    if not run.any("computations"):
        return UNKNOWN, f"It made or moved tensors on {run.target}, but computed nothing there."
    if run.any("made_model") and not run.any("ran_model"):
        return UNKNOWN, f"It built a model, but no model ran on {run.target}."
    computed = counted(sum(facts.computations for facts in run.processes), "operator")
    return GO, f"It made no optimizer, computed {computed} on {run.target}, and ran to its end."


def decide(run: Run) -> tuple[str, list[str]]:
    """The verdict, and its reasons with the gravest first."""
    reasons = list(_failure(run))
    has_failed, listed = bool(reasons), set()
    for finding in run.findings:
        if weight := _weight_of(finding, run, has_failed):
            reasons.append((weight, f"{finding.place}: {finding.kind}: {finding.message}"))
            listed.add(finding.place)
    is_cut_short = bool(reasons)
    reasons += _left_in_the_source(run, listed, has_failed)
    if run.any("made_optimizer"):
        evidence = _evidence_of_training(run)
    else:
        evidence = _evidence_without_training(run)
    if not reasons or (evidence[0] != GO and not is_cut_short):
        reasons.append(evidence)

    order = (NO_GO, UNKNOWN, GO)
    reasons.sort(key=lambda reason: order.index(reason[0]))
    return reasons[0][0], list(dict.fromkeys(text for _, text in reasons))
