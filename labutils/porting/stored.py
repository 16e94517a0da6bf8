"""What `scan --json` writes, and how a baseline or a plan reads it back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from labutils.errors import BadInput
from labutils.porting.catalogue import Level
from labutils.system import files


@dataclass(frozen=True)
class StoredPlace:
    path: str
    line: int | None
    cell: int | None = None


@dataclass(frozen=True)
class PlainVersion:
    """A function or class that seems to compute, with no kernel, what a kernel's wrapper does."""

    name: str
    path: str
    line: int
    wrapper: str

    def describe(self) -> str:
        return (
            f"The project seems to have a plain PyTorch version of {self.wrapper}: {self.name}, "
            f"at {self.path}:{self.line}. Compare its results before you use it."
        )


def describe_plain_versions(versions: Iterable[PlainVersion]) -> str:
    """Return the sentences that end a finding's remedy."""
    return "".join(f" {version.describe()}" for version in versions)


@dataclass(frozen=True)
class StoredFinding:
    """docs/porting.md explains the fields. Those with a default are missing in earlier releases."""

    path: str
    line: int
    rule: str
    code: str
    message: str
    remedy: str
    fix: Level
    cell: int | None = None
    source: str = ""
    silent: bool = False
    reached: bool = True
    name: str = ""
    cards: tuple[str, ...] = ()
    optional: bool = False
    plain_versions: tuple[PlainVersion, ...] = ()

    @property
    def shared_remedy(self) -> str:
        """The remedy without the plain versions, which differ from place to place."""
        return self.remedy.removesuffix(describe_plain_versions(self.plain_versions))


@dataclass(frozen=True)
class StoredScan:
    target: str | None = None
    files: int | None = None
    findings: list[StoredFinding] = field(default_factory=list)
    waived: list[StoredFinding] = field(default_factory=list)
    errors: list[StoredPlace] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """What the scan was given."""
    compiled: list[StoredPlace] = field(default_factory=list)
    """Where the project calls torch.compile, whether or not that call is ported."""


def load_scan(path: Path) -> StoredScan:
    scan = files.load(path, StoredScan)
    if scan.target is None or scan.files is None:
        raise BadInput(f"{path} is not the output of `labutils scan --json`.")
    return scan
