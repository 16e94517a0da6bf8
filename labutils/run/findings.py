"""Merge the observations of a run's processes into one finding for each kind and line."""

from collections import defaultdict
from dataclasses import dataclass, replace

from labutils.rehearsal.schemas import FindingKind
from labutils.run.record import Detail, ErrorCause, Location, Observation, RunError, RunRecord
from labutils.targets import Mode


@dataclass(frozen=True)
class RunFinding:
    kind: FindingKind
    location: Location
    message: str = ""
    details: frozenset[Detail | None] = frozenset()
    """The detail of each observation that it joins."""
    error: RunError | None = None


def _merge_lines(record: RunRecord) -> list[RunFinding]:
    """Ranks run the same lines, so they make the same observations."""
    by_line: dict[tuple[FindingKind, Location], dict[str, Observation]] = defaultdict(dict)
    for process in record.processes:
        for seen in process.observations:
            by_line[seen.kind, seen.location][seen.key] = seen
    findings = []
    for (kind, location), by_key in by_line.items():
        if kind is FindingKind.CUDA_CALL and (FindingKind.SWALLOWED_ERROR, location) in by_line:
            continue
        group = list(by_key.values())
        message = " ".join(dict.fromkeys(seen.message for seen in group))
        details = frozenset(seen.detail for seen in group)
        findings.append(RunFinding(kind, location, message, details, group[0].error))
    return sorted(findings, key=_sort_key)


def _sort_key(finding: RunFinding) -> tuple[str, str, int, int]:
    path, line, cell = finding.location
    return finding.kind, path, cell or 0, line


def list_uncaught_errors(record: RunRecord) -> list[RunError]:
    """Return them earliest first, since one rank's error makes the others fail."""
    raised = [seen.error for process in record.processes for seen in process.observations]
    locations = {str(error): error.location for error in raised if error}
    errors = [process.error for process in record.processes if process.error]
    # A worker hands its error to its parent. The worker's line is nearer the cause.
    errors = [replace(one, location=locations.get(str(one), one.location)) for one in errors]
    return sorted(errors, key=lambda error: error.time)


def _was_swallowed(error: RunError, record: RunRecord) -> bool:
    """The error may have reached another process, or its rank may have been ended meanwhile."""
    if any(str(process.error) == str(error) for process in record.processes):
        return False
    ended_badly = record.status != 0 or record.was_stopped
    return not (ended_badly and error.cause is ErrorCause.OTHER_PROCESS)


def list_findings(record: RunRecord) -> list[RunFinding]:
    findings = [f for f in _merge_lines(record) if not f.error or _was_swallowed(f.error, record)]
    if record.mode is Mode.HARDWARE or record.device_ops:
        return findings
    cuda_calls = [f.location for f in findings if f.kind is FindingKind.CUDA_CALL]
    location = cuda_calls[0] if cuda_calls else Location(record.script, 1)
    message = f"Nothing ran on {record.target}. The script chose the CPU, or ended too soon."
    others = [finding for finding in findings if finding.kind is not FindingKind.CPU_TRAINING]
    return [RunFinding(FindingKind.DEVICE_UNUSED, location, message), *others]
