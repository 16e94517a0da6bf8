"""Group findings into jobs, by their cause. jobs.yaml lists the kinds of job."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from labutils.porting.catalogue import MANUAL, StrictRecord
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.stored import PlainVersion, StoredFinding
from labutils.system import tables


class JobKind(StrictRecord, frozen=True):
    id: str
    title: str
    rules: tuple[str, ...] = ()
    names: str = ".*"
    blocker: bool = False
    follows: bool = False
    remedy: str = ""
    """For a job with no finding of its own rules."""


KINDS = tables.read(Path(__file__).with_name("jobs.yaml"), list[JobKind])
_REWRITE = JobKind("rewrite", "Rewrite the model and its training", remedy="Lesson 05 shows how.")
_AUTOMATIC = JobKind("port", "Run `labutils port`, and read its diff")
_INSTALL = next(kind for kind in KINDS if kind.id == "install")
_ORDER = [*KINDS, _REWRITE, _AUTOMATIC]
_Cause = tuple[JobKind, str]


@dataclass(frozen=True)
class Job:
    id: str
    title: str
    is_blocker: bool
    findings: list[StoredFinding]
    remedy: str

    @property
    def is_automatic(self) -> bool:
        return self.id == _AUTOMATIC.id

    @property
    def files(self) -> list[str]:
        return sorted({finding.path for finding in self.findings})

    @property
    def plain_versions(self) -> list[PlainVersion]:
        return list(dict.fromkeys(one for found in self.findings for one in found.plain_versions))

    @property
    def edits_python(self) -> bool:
        return any(is_program(finding.path) for finding in self.findings)


def is_program(path: str) -> bool:
    """Is this Python that runs, and not a file that installs or starts the program?"""
    return path.endswith((".py", ".ipynb")) and PurePath(path).name != "setup.py"


def _is_about_installing(finding: StoredFinding) -> bool:
    path = PurePath(finding.path)
    names = r"(?i)requirements|environment.*\.ya?ml|Dockerfile|Pipfile|pyproject|^workflows/"
    is_listing = path.suffix != ".py" and re.search(names, f"{path.parent.name}/{path.name}")
    is_required = path.name == "setup.py" and finding.rule != "cuda-extension"
    return is_required or bool(
        is_listing or re.search(r"\b(pip3?|conda|poetry) install", finding.code)
    )


def _find_kind(finding: StoredFinding) -> JobKind:
    if finding.fix is not MANUAL:
        return _AUTOMATIC
    kinds = (kind for kind in KINDS if finding.rule in kind.rules)
    return next((kind for kind in kinds if re.fullmatch(kind.names, finding.name)), _REWRITE)


def _normalise(name: str) -> str:
    """Spell a package, its distribution and its compiled module in one way."""
    name = re.sub(r"_cuda$", "", name.lower().replace("-", "_"))
    return LIBRARIES.part_of.get(name, name).replace("_", "-")


def _choose_name(finding: StoredFinding, named: list[StoredFinding]) -> str:
    """A kernel's source has no name of its own. It takes one from its file, or from its path."""
    names = sorted({_normalise(other.name) for other in named})
    in_file = (_normalise(other.name) for other in named if other.path == finding.path)
    in_path = (name for name in names if name in _normalise(finding.path))
    only = names[0] if len(names) == 1 else "CUDA"
    return next(filter(None, itertools.chain(in_file, in_path)), only)


def _find_own_causes(findings: Sequence[StoredFinding]) -> dict[StoredFinding, _Cause]:
    kinds = {finding: _find_kind(finding) for finding in findings}
    named = defaultdict(list)
    for finding, kind in kinds.items():
        if finding.name not in ("", "cuda"):
            named[kind].append(finding)
    causes = {}
    for finding, kind in kinds.items():
        name = ""
        if "{name}" in kind.title:
            name = _normalise(finding.name) or _choose_name(finding, named[kind])
        causes[finding] = kind, name
    return causes


def _find_causes(findings: Sequence[StoredFinding]) -> dict[StoredFinding, _Cause]:
    causes = _find_own_causes(findings)
    in_use = {cause for finding, cause in causes.items() if not _is_about_installing(finding)}
    leaders: dict[str, _Cause] = {}
    for finding, cause in causes.items():
        if cause[0].blocker and cause not in in_use:  # it only has to be left out of the install
            causes[finding] = _INSTALL, ""
        elif cause[0].blocker and finding.rule in PACKAGES.values() and finding.name != "cuda":
            leaders.setdefault(finding.path, cause)
    for finding, (kind, name) in causes.items():
        if kind.follows or name == "cuda":  # NVIDIA's bindings serve the file's other kernels
            causes[finding] = leaders.get(finding.path, (kind, name))
    return causes


def _make_job(kind: JobKind, name: str, findings: list[StoredFinding]) -> Job:
    own = [finding for finding in findings if finding.rule in kind.rules]
    needed = [finding for finding in own if finding.reached and not finding.optional]
    runs = not all(map(_is_about_installing, needed))
    remedies = Counter(finding.shared_remedy for finding in own)
    remedy = kind.remedy if kind is _AUTOMATIC or not own else remedies.most_common(1)[0][0]
    job_id = f"{kind.id}:{name}" if name else kind.id
    return Job(job_id, kind.title.format(name=name), kind.blocker and runs, findings, remedy)


def group_into_jobs(findings: Sequence[StoredFinding]) -> list[Job]:
    """Return the jobs, with the blockers first. Each finding is in exactly one."""
    groups: dict[_Cause, list[StoredFinding]] = defaultdict(list)
    causes = _find_causes(findings)
    for finding in findings:
        groups[causes[finding]].append(finding)
    ordered = sorted(groups, key=lambda cause: (_ORDER.index(cause[0]), cause[1]))
    jobs = [_make_job(*cause, groups[cause]) for cause in ordered]
    return sorted(jobs, key=lambda job: not job.is_blocker)
