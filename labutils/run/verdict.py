"""Is this script worth an hour on a card? `decide` answers, for the command and for the lessons.

A no-go is something seen to be wrong. A go needs evidence. Without either, the verdict is unknown.
This module makes no sentence: `report.describe_reason` does that.
"""

import enum
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labutils.porting.catalogue import Level
from labutils.porting.finding import Finding
from labutils.rehearsal.schemas import FindingKind
from labutils.run.errors import parse_last_error
from labutils.run.findings import RunFinding, list_findings, list_uncaught_errors
from labutils.run.record import Detail, ErrorCause, Location, RunError, RunRecord
from labutils.system.enums import StrEnum
from labutils.targets import Mode


class Verdict(StrEnum):
    """The gravest comes first."""

    NO_GO = "no-go"
    UNKNOWN = "unknown"
    GO = "go"


class ReasonKind(enum.Enum):
    # How the run ended
    FAILED = enum.auto()
    WORKER_FAILED = enum.auto()
    BAD_STATUS = enum.auto()
    CRASHED = enum.auto()
    KILLED = enum.auto()
    FILES_PROTECTED = enum.auto()
    REHEARSAL_LIMIT = enum.auto()
    # A line of the reader's
    RUN_FINDING = enum.auto()
    SCAN_FINDING = enum.auto()
    SCAN_FINDING_UNTRIED = enum.auto()
    # The evidence of a script that made an optimizer
    TRAINED = enum.auto()
    TRAINED_UNTIL_STOPPED = enum.auto()
    RANKS_BEHIND = enum.auto()
    STOPPED_BEFORE_STEP = enum.auto()
    NO_GRADIENTS = enum.auto()
    NO_STEP = enum.auto()
    # The evidence of any other script
    COMPUTED = enum.auto()
    STOPPED_BEFORE_END = enum.auto()
    NOT_WATCHED = enum.auto()
    NOTHING_COMPUTED = enum.auto()
    MODEL_NOT_RUN = enum.auto()
    # There is no finished run
    UNFINISHED = enum.auto()
    NOT_RUN = enum.auto()


@dataclass(frozen=True)
class Reason:
    verdict: Verdict
    """The verdict that it supports."""
    kind: ReasonKind
    location: Location | None = None
    error: RunError | None = None
    run_finding: RunFinding | None = None
    scan_finding: Finding | None = None


def _is_our_limit(error: RunError | None, record: RunRecord) -> bool:
    """Whether the error says nothing about a card."""
    if error is None:
        return False
    is_not_modelled = error.cause is ErrorCause.NOT_MODELLED and record.mode is Mode.REHEARSAL
    return is_not_modelled or error.cause is ErrorCause.PROTECTED_FILE


def _judge_error(error: RunError, record: RunRecord, kind: ReasonKind) -> Reason:
    if not _is_our_limit(error, record):
        return Reason(Verdict.NO_GO, kind, error.location, error)
    if error.cause is ErrorCause.PROTECTED_FILE:
        return Reason(Verdict.UNKNOWN, ReasonKind.FILES_PROTECTED, error.location, error)
    return Reason(Verdict.UNKNOWN, ReasonKind.REHEARSAL_LIMIT, error.location, error)


def _judge_ending(record: RunRecord, findings: Sequence[RunFinding]) -> Reason | None:
    """Return None if nothing failed."""
    errors = list_uncaught_errors(record)
    if record.was_stopped:
        errors = [error for error in errors if error.cause is not ErrorCause.OTHER_PROCESS]
    if record.status == 0 or record.was_stopped:
        return _judge_error(errors[0], record, ReasonKind.WORKER_FAILED) if errors else None
    if errors:
        return _judge_error(errors[0], record, ReasonKind.FAILED)
    if record.status in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return Reason(Verdict.UNKNOWN, ReasonKind.KILLED)
    if record.status < 0:
        return Reason(Verdict.NO_GO, ReasonKind.CRASHED)
    # A framework such as Hydra catches the error, prints it, and exits.
    limits = [found.error for found in findings if _is_our_limit(found.error, record)]
    if error := limits[0] if limits else parse_last_error(record.output):
        return _judge_error(error, record, ReasonKind.FAILED)
    return Reason(Verdict.NO_GO, ReasonKind.BAD_STATUS)


def _weigh_finding(finding: RunFinding, record: RunRecord, has_failed: bool) -> Verdict | None:
    """Return the verdict that a finding supports, or None if it is only advice."""
    match finding.kind:
        case FindingKind.DEVICE_UNUSED:
            return None if has_failed or record.was_stopped else Verdict.NO_GO
        case FindingKind.CUDA_CALL if finding.details & {Detail.AUTOCAST_OFF, Detail.SCALER_OFF}:
            return Verdict.NO_GO  # a question, such as is_available(), does no harm by itself
        case FindingKind.SWALLOWED_ERROR:
            return Verdict.UNKNOWN if _is_our_limit(finding.error, record) else Verdict.NO_GO
        case FindingKind.CPU_TRAINING:
            # Beside training on the device, it may be meant, as offloading is.
            ran_passes = any(one.ran_model and one.ran_backward for one in record.processes)
            return Verdict.UNKNOWN if record.steps or ran_passes else Verdict.NO_GO
        case FindingKind.NOT_FINITE if finding.details == {Detail.READ_BACK}:
            return None if record.steps else Verdict.UNKNOWN
        case FindingKind.UNSUPPORTED if Detail.OUTSIDE_LIMITS in finding.details:
            return Verdict.UNKNOWN
        case FindingKind.NOT_FINITE | FindingKind.GRAD_SCALER | FindingKind.INT64_CUT:
            return Verdict.NO_GO
    return None


def _judge_scan(
    scanned: Sequence[Finding], record: RunRecord, findings: Sequence[RunFinding], has_failed: bool
) -> Iterator[Reason]:
    """Judge what a scan sees in the imported files, and the run has not shown to be harmless."""
    if any(process.uses_vendor_shim for process in record.processes):  # it answers for CUDA
        return
    float64 = [finding for finding in findings if finding.kind is FindingKind.FLOAT64]
    float64_stayed_on_cpu = record.mode is Mode.REHEARSAL and all(
        finding.details == {Detail.IN_LIBRARY} for finding in float64
    )
    for found in scanned:
        if not found.reached or (found.rule == "float64" and float64_stayed_on_cpu):
            continue
        location = Location(found.path, found.line, found.cell)
        if found.silent and found.level is Level.MANUAL:
            yield Reason(Verdict.NO_GO, ReasonKind.SCAN_FINDING, location, scan_finding=found)
        elif not found.silent and record.was_stopped and not has_failed:
            kind = ReasonKind.SCAN_FINDING_UNTRIED
            yield Reason(Verdict.UNKNOWN, kind, location, scan_finding=found)


def _judge_training(record: RunRecord) -> Reason:
    if record.steps:
        kind = ReasonKind.TRAINED_UNTIL_STOPPED if record.was_stopped else ReasonKind.TRAINED
        return Reason(Verdict.GO, kind)
    if any(record.steps_by_rank.values()):
        kind = ReasonKind.RANKS_BEHIND
    elif record.was_stopped:
        kind = ReasonKind.STOPPED_BEFORE_STEP
    elif any(process.stepped_without_gradients for process in record.processes):
        kind = ReasonKind.NO_GRADIENTS
    else:
        kind = ReasonKind.NO_STEP
    return Reason(Verdict.UNKNOWN, kind)


def _judge_inference(record: RunRecord) -> Reason:
    made_model = any(process.made_model for process in record.processes)
    if record.was_stopped:
        kind = ReasonKind.STOPPED_BEFORE_END
    elif record.mode is Mode.HARDWARE:
        kind = ReasonKind.NOT_WATCHED
    elif not record.computations:
        kind = ReasonKind.NOTHING_COMPUTED
    elif made_model and not any(process.ran_model for process in record.processes):
        kind = ReasonKind.MODEL_NOT_RUN
    else:
        return Reason(Verdict.GO, ReasonKind.COMPUTED)
    return Reason(Verdict.UNKNOWN, kind)


def decide(record: RunRecord, scanned: Sequence[Finding] = ()) -> list[Reason]:
    """Return the reasons, gravest first. The first one's verdict is the run's.

    The record needs `Probe.VERDICT`. `scanned` is a scan of the files that the run imported.
    """
    findings = list_findings(record)
    failure = _judge_ending(record, findings)
    reasons = [failure] if failure else []
    for finding in findings:
        if verdict := _weigh_finding(finding, record, has_failed=bool(failure)):
            kind = ReasonKind.RUN_FINDING
            reasons.append(Reason(verdict, kind, finding.location, run_finding=finding))
    was_cut_short = bool(reasons)
    listed = {reason.location for reason in reasons if reason.run_finding}
    from_scan = _judge_scan(scanned, record, findings, has_failed=bool(failure))
    reasons += [reason for reason in from_scan if reason.location not in listed]

    if any(process.made_optimizer for process in record.processes):
        evidence = _judge_training(record)
    else:
        evidence = _judge_inference(record)
    if not reasons or (evidence.verdict is not Verdict.GO and not was_cut_short):
        reasons.append(evidence)
    return sorted(reasons, key=lambda reason: list(Verdict).index(reason.verdict))
