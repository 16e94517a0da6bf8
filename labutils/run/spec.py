"""The description of a run: the program, the machine that it sees, and what to record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labutils import launch, targets
from labutils.errors import require_choice
from labutils.rehearsal import settings
from labutils.run.probes import Probe

_BOOT_FOLDER = str(Path(__file__).with_name("boot"))


def add_startup_hook(variables: Mapping[str, str]) -> dict[str, str]:
    """Put the folder of our `sitecustomize` first on the PYTHONPATH that a child will have."""
    inherited = {**os.environ, **variables}.get("PYTHONPATH", "").split(os.pathsep)
    others = [path for path in inherited if path and path != _BOOT_FOLDER]
    return {**variables, "PYTHONPATH": os.pathsep.join([_BOOT_FOLDER, *others])}


@dataclass(frozen=True)
class RealMachine:
    """This machine as it is, even if this process rehearses. No stand-in can pass for a card."""

    loads_plugins: bool = True
    """Without this, `import torch` loads no vendor's plugin, which may fail or take the card."""

    def make_variables(self) -> dict[str, str]:
        if self.loads_plugins:
            return {settings.TARGET: ""}
        return {settings.TARGET: "", targets.AUTOLOAD: "0"}


PLAIN_CPU = RealMachine(loads_plugins=False)


@dataclass(frozen=True)
class RehearsedMachine:
    """An imagined machine, whose cards are played by a stand-in."""

    target: str
    cards: int = 1
    grows: bool = False
    """Each further rank or spawned process gets a card too."""
    gibibytes: float | None = None
    """Each card's memory, where it is not that of the chip which the stand-in plays."""
    locks: Path | None = None
    """Processes that share this folder share the cards. By default, a run has its own."""

    def make_variables(self) -> dict[str, str]:
        require_choice("rehearsal target", self.target, targets.REHEARSABLE)
        settings.require_torch()
        variables = {
            settings.TARGET: self.target,
            settings.CARDS: str(self.cards),
            settings.GROWS: "1" if self.grows else "",
            settings.MEMORY: str(self.gibibytes or ""),
            "GLOO_SOCKET_IFNAME": launch.LOOPBACK,
        }
        if self.locks:
            variables[settings.LOCKS] = str(self.locks)
        return add_startup_hook(variables)


@dataclass(frozen=True)
class Protection:
    """Keep the files that the program overwrites or removes."""

    kept_under: Path
    confined_to: Path | None = None
    """If it is given, the program may change nothing outside this folder."""


@dataclass(frozen=True)
class RunSpec:
    command: Sequence[str]
    folder: Path
    """Where the program starts."""
    target: str = "cpu"
    """The device on which the program's work should run."""
    machine: RealMachine | RehearsedMachine | None = None
    """By default, the program sees the machine that this process sees."""
    variables: Mapping[str, str] = field(default_factory=dict)
    script: str = ""
    """The reader's main file or module. Its lines are theirs, even inside a library's folder."""
    probes: frozenset[Probe] = frozenset()
    steps: int | None = None
    """Stop each process after this many optimizer steps. It needs a probe."""
    protection: Protection | None = None
    timeout_seconds: float = float("inf")
    uses_terminal: bool = False
    """The program gets our folder, input, output and signals, and has no time limit."""
