"""The parts of a run's report that a plan reads back. `report.to_json` writes them."""

from dataclasses import dataclass, field

from labutils.run.comparison import Outcome
from labutils.run.reach import Reach
from labutils.run.reasons import Verdict
from labutils.targets import Mode


@dataclass(frozen=True)
class Command:
    """What the user asked to run."""

    script: str
    arguments: str = ""
    ranks: int | None = None
    steps: int | None = None
    compared: bool = False


@dataclass(frozen=True)
class StoredReach:
    rule: str
    path: str
    line: int
    state: Reach
    cell: int | None = None
    guarded: bool = False
    code: str = ""


@dataclass(frozen=True)
class StoredComparison:
    outcome: Outcome
    steps_agreed: int = 0


@dataclass(frozen=True)
class StoredRun:
    """docs/verdict.md explains the fields. Those with a default are missing in earlier releases."""

    target: str
    mode: Mode
    verdict: Verdict | None = None
    reasons: list[str] = field(default_factory=list)
    command: Command | None = None
    steps: int | None = None
    device_share: float | None = None
    comparison: StoredComparison | None = None
    files_run: list[str] | None = None
    scan: list[StoredReach] = field(default_factory=list)

    @property
    def used_hardware(self) -> bool:
        """`record --as` names a device, and does not prove that the machine has one."""
        return self.mode is Mode.HARDWARE and bool(self.steps or self.device_share)
