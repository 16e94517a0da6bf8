"""The report on a run: its verdict and findings, as sentences and as JSON."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from labutils import porting
from labutils.errors import BadInput
from labutils.porting.finding import Finding
from labutils.rehearsal import operator_table
from labutils.run.findings import RunFinding, list_findings
from labutils.run.record import OperatorCalls, RunRecord
from labutils.run.verdict import Reason, ReasonKind, Verdict, decide
from labutils.system.text import format_count, strip_controls
from labutils.targets import Mode

CANNOT_TELL = (
    "speed",
    "whether the model fits in the card's memory",
    "whether your release has the kernels that the lists predict",
    "the card's rounding",
)
_PEAK = "a lower bound: the bytes of live tensors on one card, with no workspace, cache or padding"
_MOST_SHOWN_OF_A_KIND = 5
_SENTENCES = {
    ReasonKind.FAILED: "The run failed: {error}",
    ReasonKind.WORKER_FAILED: "A process or thread of the run failed: {error}",
    ReasonKind.BAD_STATUS: "The run failed: exit status {status}",
    ReasonKind.CRASHED: "The run failed: it crashed with signal {status}",
    ReasonKind.KILLED: "The run was killed, perhaps because this computer ran out of memory.",
    ReasonKind.FILES_PROTECTED: "The run was stopped to protect your files: {error}",
    ReasonKind.REHEARSAL_LIMIT: "The rehearsal could not go on: {error}",
    ReasonKind.RUN_FINDING: "{finding}",
    ReasonKind.SCAN_FINDING: "{finding}",
    ReasonKind.SCAN_FINDING_UNTRIED: (
        "{finding} The run was stopped, and may not have got this far."
    ),
    ReasonKind.TRAINED: "It took {steps}, with finite weights after them, and ran to its end.",
    ReasonKind.TRAINED_UNTIL_STOPPED: (
        "It took {steps}, with finite weights. Then it was stopped, so the rest is untried."
    ),
    ReasonKind.RANKS_BEHIND: "Rank {ranks_behind} took no optimizer step on {target}.",
    ReasonKind.STOPPED_BEFORE_STEP: (
        "It was stopped before its first step. Give it more time, or less data."
    ),
    ReasonKind.NO_GRADIENTS: (
        "The optimizer stepped, but none of its weights had a gradient on {target}. Check that "
        "backward() runs first, and that these are the weights of the model that ran."
    ),
    ReasonKind.NO_STEP: (
        "It made an optimizer, but took no step on {target}. A gradient scaler skips steps that "
        "overflow, and accumulation delays them: if so, run more of them."
    ),
    ReasonKind.COMPUTED: (
        "It made no optimizer, computed {operators} on {target}, and ran to its end."
    ),
    ReasonKind.STOPPED_BEFORE_END: (
        "It was stopped before it took a step or ended. Give it more time, or less data."
    ),
    ReasonKind.NOT_WATCHED: (
        "It made no optimizer, and on a card only an optimizer's steps are watched."
    ),
    ReasonKind.NOTHING_COMPUTED: (
        "It made or moved tensors on {target}, but computed nothing there."
    ),
    ReasonKind.MODEL_NOT_RUN: "It built a model, but no model ran on {target}.",
    ReasonKind.UNFINISHED: "The run has not ended, or the command that watched it was killed.",
    ReasonKind.NOT_RUN: "This version has not been run. Run the cell with rehearse().",
}


@dataclass(frozen=True)
class Report:
    record: RunRecord
    reasons: list[Reason]
    """The gravest comes first."""
    findings: list[RunFinding] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return self.reasons[0].verdict

    @property
    def advice(self) -> list[RunFinding]:
        """The findings that are not among the verdict's reasons."""
        decisive = {reason.run_finding for reason in self.reasons}
        # The scan's rule for float64 has the name of the run's kind of finding.
        scanned = {(r.location, r.scan_finding.rule) for r in self.reasons if r.scan_finding}
        return [
            f for f in self.findings if f not in decisive and (f.location, f.kind) not in scanned
        ]

    @property
    def operators(self) -> list[OperatorCalls]:
        """The calls of all the processes, by name and status."""
        merged: dict[str, OperatorCalls] = {}
        for process in self.record.processes:
            for key, calls in process.operators.items():
                total = merged.setdefault(key, replace(calls, count=0))
                total.count += calls.count
                total.dtypes = sorted({*total.dtypes, *calls.dtypes})
        return [merged[key] for key in sorted(merged)]

    @property
    def operators_from(self) -> str:
        """The release whose lists judged the operators."""
        return operator_table.load(self.record.target).release

    @property
    def peak_bytes(self) -> int:
        return max((process.peak_bytes for process in self.record.processes), default=0)


def _scan_imported_files(record: RunRecord) -> list[Finding]:
    """A library in a checkout elsewhere is not the reader's code."""
    root = record.folder
    names = {record.script, *(name for one in record.processes for name in one.imported_files)}
    homes = [root.resolve(), (root / record.script).parent.resolve()]
    paths = [
        path
        for path in sorted(root / name for name in names)
        if path.suffix in (".py", ".ipynb") and path.is_file()
        if any(path.resolve().is_relative_to(home) for home in homes)
    ]
    try:
        findings = porting.scan(paths, record.target).findings
    except BadInput:  # there is no such file, as with a library's own module
        return []
    return [
        replace(found, path=os.path.relpath(found.path, root))
        if Path(found.path).is_relative_to(root)
        else found
        for found in findings
    ]


def make_report(record: RunRecord) -> Report:
    """Judge a run. This scans the reader's files, so `record.folder` must still be there."""
    return Report(record, decide(record, _scan_imported_files(record)), list_findings(record))


def make_empty_report(target: str, mode: Mode, why: ReasonKind) -> Report:
    return Report(RunRecord(target, mode, status=0), [Reason(Verdict.UNKNOWN, why)])


def _describe_finding(finding: RunFinding) -> str:
    return f"{finding.location}: {finding.kind}: {finding.message}"


def describe_reason(reason: Reason, record: RunRecord) -> str:
    finding = _describe_finding(reason.run_finding) if reason.run_finding else ""
    if found := reason.scan_finding:
        finding = f"{reason.location}: {found.rule}: {found.message} {found.remedy}"
    by_rank = record.steps_by_rank
    steps = f"{format_count(record.steps, 'optimizer step')} on {record.target}"
    return _SENTENCES[reason.kind].format(
        error=f"{reason.error} (at {reason.location})" if reason.location else reason.error,
        finding=finding,
        operators=format_count(record.computations, "operator"),
        ranks_behind=", ".join(str(rank) for rank in sorted(by_rank) if not by_rank[rank]),
        status=abs(record.status),
        steps=f"{steps} on each of {len(by_rank)} ranks" if len(by_rank) > 1 else steps,
        target=record.target,
    )


def describe_reasons(report: Report) -> list[str]:
    return list(dict.fromkeys(describe_reason(one, report.record) for one in report.reasons))


def format_summary(report: Report) -> str:
    """Return the text that `labutils rehearse` prints at the end."""
    record = report.record
    lines = [
        f"{record.device_ops:,} operators ran on {record.target}, judged by the lists of "
        f"{report.operators_from}."
    ]
    if report.peak_bytes:
        size = f"{report.peak_bytes / 2**20:,.1f} MiB"
        lines.append(f"Live tensors peaked at {size}. That is a lower bound on a card's memory.")
    advice = report.advice
    for kind in dict.fromkeys(finding.kind for finding in advice):
        found = [finding for finding in advice if finding.kind is kind]
        lines += map(_describe_finding, found[:_MOST_SHOWN_OF_A_KIND])
        if more := found[_MOST_SHOWN_OF_A_KIND:]:
            lines.append(f"{len(more)} more lines of {kind} are in the report.")
    lines.append(f"A rehearsal cannot tell {', '.join(CANNOT_TELL[:-1])}, or {CANNOT_TELL[-1]}.")
    lines += [f"Verdict: {report.verdict}", *(f"  {text}" for text in describe_reasons(report))]
    return "".join(f"[{record.mode}] {strip_controls(line)}\n" for line in lines)


def to_json(report: Report, scrub: Callable[[str], str]) -> dict[str, object]:
    """Return the stored form. It may be shared, and its sentences quote the script's errors."""
    record, has_ended = report.record, report.reasons[0].kind is not ReasonKind.UNFINISHED
    return {
        "target": record.target,
        "mode": record.mode,
        "verdict": report.verdict,
        "reasons": list(map(scrub, describe_reasons(report))),
        "steps": record.steps if has_ended else None,
        "device_ops": record.device_ops if has_ended else None,
        "peak_bytes": report.peak_bytes if has_ended else None,
        "peak_bytes_is": _PEAK,
        "operators_from": report.operators_from,
        "operators": list(map(asdict, report.operators)),
        "findings": [
            {"kind": found.kind, **found.location._asdict(), "message": scrub(found.message)}
            for found in report.findings
        ],
        "cannot_tell": list(CANNOT_TELL),
    }
