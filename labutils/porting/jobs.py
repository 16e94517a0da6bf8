"""Group findings into jobs, by their cause. jobs.yaml lists the kinds of job."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from labutils.porting.catalogue import MANUAL, StrictRecord
from labutils.porting.stored import StoredFinding
from labutils.system import tables


class JobKind(StrictRecord, frozen=True):
    id: str
    title: str
    rules: tuple[str, ...] = ()
    names: str = ".*"
    blocker: bool = False


KINDS = tables.read(Path(__file__).with_name("jobs.yaml"), list[JobKind])
_REWRITE = JobKind("rewrite", "Rewrite the model and its training")
_AUTOMATIC = JobKind("port", "Run `labutils port`, and read its diff")
_ORDER = [*KINDS, _REWRITE, _AUTOMATIC]
_FOLLOWING_RULES = ("cuda-only-code", "cuda-only-branch", "unknown-name")
"""In a file that has a blocker, these findings go away with it."""
_Cause = tuple[JobKind, str]


@dataclass(frozen=True)
class Job:
    id: str
    title: str
    is_blocker: bool
    findings: list[StoredFinding]

    @property
    def is_automatic(self) -> bool:
        return self.id == _AUTOMATIC.id

    @property
    def files(self) -> list[str]:
        return sorted({finding.path for finding in self.findings})

    @property
    def edits_python(self) -> bool:
        return any(map(_is_in_program, self.findings))

    @property
    def remedy(self) -> str:
        """The remedy of most of its findings. A port needs none."""
        own = [f for f in self.findings if f.rule not in _FOLLOWING_RULES] or self.findings
        return "" if self.is_automatic else Counter(f.remedy for f in own).most_common(1)[0][0]


def _is_in_program(finding: StoredFinding) -> bool:
    """Is it in Python that runs, and not in the files that install or start the program?"""
    path = PurePath(finding.path)
    return path.suffix in (".py", ".ipynb") and path.name != "setup.py"


def _find_kind(finding: StoredFinding) -> JobKind:
    if finding.fix is not MANUAL:
        return _AUTOMATIC
    kinds = (kind for kind in KINDS if finding.rule in kind.rules)
    return next((kind for kind in kinds if re.fullmatch(kind.names, finding.name)), _REWRITE)


def _normalise(name: str) -> str:
    """Spell a package, its distribution and its compiled module in one way."""
    return re.sub(r"[-_]cuda$", "", name.lower()).replace("_", "-")


def _choose_name(finding: StoredFinding, names: set[str]) -> str:
    """A kernel's source has no name of its own. It takes one that its path holds, or the only one."""
    if finding.name:
        return _normalise(finding.name)
    in_path = [name for name in sorted(names) if name in _normalise(finding.path)]
    return in_path[0] if in_path else min(names) if len(names) == 1 else "CUDA"


def _find_causes(findings: Sequence[StoredFinding]) -> list[_Cause]:
    kinds = [_find_kind(finding) for finding in findings]
    names: dict[JobKind, set[str]] = defaultdict(set)
    for finding, kind in zip(findings, kinds, strict=True):
        if finding.name:
            names[kind].add(_normalise(finding.name))
    causes = [
        (kind, _choose_name(finding, names[kind]) if "{name}" in kind.title else "")
        for finding, kind in zip(findings, kinds, strict=True)
    ]
    blockers: dict[str, _Cause] = {}
    for finding, cause in zip(findings, causes, strict=True):
        if cause[0].blocker:
            blockers.setdefault(finding.path, cause)
    return [
        blockers.get(finding.path, cause) if finding.rule in _FOLLOWING_RULES else cause
        for finding, cause in zip(findings, causes, strict=True)
    ]


def group_into_jobs(findings: Sequence[StoredFinding]) -> list[Job]:
    """Return the jobs, with the blockers first. Each finding is in exactly one."""
    groups: dict[_Cause, list[StoredFinding]] = defaultdict(list)
    for finding, cause in zip(findings, _find_causes(findings), strict=True):
        groups[cause].append(finding)
    jobs = []
    for kind, name in sorted(groups, key=lambda cause: (_ORDER.index(cause[0]), cause[1])):
        own = groups[kind, name]
        # A package that is only installed, or only used behind a guard, stops nothing.
        runs = any(f.reached and _is_in_program(f) and f.rule in kind.rules for f in own)
        job_id = f"{kind.id}:{name}" if name else kind.id
        jobs.append(Job(job_id, kind.title.format(name=name), kind.blocker and runs, own))
    return sorted(jobs, key=lambda job: not job.is_blocker)
