"""Read scans and runs, and work out what they say of each card."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import TypeVar

from labutils import targets
from labutils.errors import BadInput
from labutils.plan import evidence, fast_paths
from labutils.plan.evidence import Evidence, Found
from labutils.plan.fast_paths import FastPath, Replacement
from labutils.plan.jobs import Job, group_into_jobs
from labutils.porting import destination
from labutils.porting.stored import PlainVersion, StoredFinding, StoredPlace, StoredScan, load_scan
from labutils.run.stored import StoredRun
from labutils.system import files

Placed = TypeVar("Placed", StoredFinding, StoredPlace, PlainVersion)


@dataclass
class Inputs:
    """Each scan and run has a name for the page, such as that of its file."""

    scans: dict[str, tuple[str, StoredScan]] = field(default_factory=dict)
    """By card."""
    runs: list[tuple[str, StoredRun]] = field(default_factory=list)

    def add_scan(self, name: str, scan: StoredScan) -> None:
        cards = targets.REHEARSABLE
        if scan.target not in (*cards, destination.ANY):
            choices = ", ".join([*cards, destination.ANY])
            raise BadInput(f"{name} is a scan for {scan.target}. Scan with --to one of: {choices}.")
        if not scan.files:
            raise BadInput(f"The scan in {name} read no file, so it shows nothing.")
        wanted = [card for card in cards if scan.target in (card, destination.ANY)]
        if all(card in self.scans for card in wanted):
            raise BadInput(
                f"{name} is a second scan for {' and '.join(wanted)}. A page takes one for each "
                "card, so give all the folders to one `labutils scan`."
            )
        for card in wanted:
            self.scans.setdefault(card, (name, _shorten_paths(scan)))

    def add_file(self, path: Path) -> None:
        content = files.read(path)
        if "files" in content and "findings" in content:
            self.add_scan(str(path), load_scan(path))
        elif "cannot_tell" in content and str(content.get("target")) in targets.TARGETS:
            self.runs.append((str(path), files.load(path, StoredRun)))
        else:
            raise BadInput(
                f"{path} is not from `scan --json`, `rehearse --report` or `record --report`. "
                "For the results of `labutils run`, give their folder."
            )


@dataclass(frozen=True)
class CardSummary:
    target: targets.Target
    scan_name: str
    scan: StoredScan | None
    jobs: dict[str, Job]
    """By id, with the blockers first."""
    fast_paths: dict[FastPath, list[StoredPlace]]
    replacements: dict[FastPath, Replacement]
    evidence: dict[Evidence, list[Found]]


def _shorten_paths(scan: StoredScan) -> StoredScan:
    """Make each path start from the folder that was scanned."""
    places = [*map(evidence.locate, scan.findings), *scan.compiled]
    folders = [*map(PurePath, scan.paths), *(PurePath(place.path).parent for place in places)]
    depth = len(os.path.commonprefix([folder.parts for folder in folders]))

    def shorten(placed: Placed) -> Placed:
        return replace(placed, path=str(PurePath(*PurePath(placed.path).parts[depth:])))

    def shorten_finding(finding: StoredFinding) -> StoredFinding:
        versions = tuple(map(shorten, finding.plain_versions))
        return replace(shorten(finding), remedy=finding.shared_remedy, plain_versions=versions)

    findings = list(map(shorten_finding, scan.findings))
    return replace(scan, findings=findings, compiled=list(map(shorten, scan.compiled)))


def summarize_card(card: str, inputs: Inputs, scrub: Callable[[str], str]) -> CardSummary:
    target = targets.get(card)
    name, scan = inputs.scans.get(card, ("", None))
    findings = [one for one in scan.findings if card in (one.cards or [card])] if scan else []
    runs = [run for _, run in inputs.runs if run.target == card]
    if scan:
        weighed = evidence.weigh_findings(findings, runs, scrub)
    else:  # each run has scanned the files that it ran
        pairs = (pair for run in runs for pair in evidence.weigh_findings(run.scan, runs, scrub))
        weighed = list({(one.rule, evidence.locate(one)): (one, w) for one, w in pairs}.values())
    return CardSummary(
        target,
        name,
        scan,
        {job.id: job for job in group_into_jobs(findings)},
        fast_paths.find_fast_paths(findings, scan.compiled if scan else []),
        target.load_facts("fast_paths", dict[FastPath, Replacement]),
        {kind: [found for found, weight in weighed if weight is kind] for kind in Evidence},
    )
