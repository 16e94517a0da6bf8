"""What a run showed about each finding of a scan."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from labutils import porting, targets
from labutils.errors import BadInput
from labutils.porting.finding import Finding
from labutils.run.code import ReadersCode
from labutils.run.guards import GuardFinder
from labutils.run.record import Location, RunRecord
from labutils.system.enums import StrEnum


class Reach(StrEnum):
    CLEARED = "cleared"
    """It ran, and did no harm."""
    FAILED = "failed"
    RAN = "ran"
    """It ran in a run that failed at another line, so it may still be the cause."""
    NOT_REACHED = "not-reached"


@dataclass(frozen=True)
class ScanFinding:
    finding: Finding
    reach: Reach
    is_guarded: bool = False
    """It was not reached, because a test of the machine or of a version keeps it from running."""

    @property
    def location(self) -> Location:
        return locate(self.finding)


def locate(finding: Finding) -> Location:
    return Location(finding.path, finding.line, finding.cell)


def scan(record: RunRecord, code: ReadersCode) -> list[Finding]:
    """Scan the files that ran. A run on a GPU or the CPU is of an original, and has no findings."""
    root = record.folder
    paths = [root / name for name in code.list_paths() if name.endswith((".py", ".ipynb"))]
    if not paths or record.target not in targets.DESTINATIONS:
        return []
    try:
        findings = porting.scan(paths, record.target).findings
    except BadInput:  # the script has removed a file
        return []
    return [
        replace(found, path=os.path.relpath(found.path, root))
        if Path(found.path).is_relative_to(root)
        else found
        for found in findings
    ]


def classify(
    findings: Sequence[Finding], code: ReadersCode, faults: Sequence[Location | None]
) -> list[ScanFinding]:
    """`faults` has the place of each thing that went wrong in the run."""
    guards, classified = GuardFinder(code), []
    for finding in findings:
        location = locate(finding)
        if not code.has_run(location):
            is_guarded = not finding.reached or guards.is_guarded(location)
            classified.append(ScanFinding(finding, Reach.NOT_REACHED, is_guarded))
        elif any(code.is_same_statement(location, fault) for fault in faults):
            classified.append(ScanFinding(finding, Reach.FAILED))
        else:
            classified.append(ScanFinding(finding, Reach.RAN if faults else Reach.CLEARED))
    return classified
