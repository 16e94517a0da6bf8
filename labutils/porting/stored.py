"""What `scan --json` writes, and how a baseline or a plan reads it back."""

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
