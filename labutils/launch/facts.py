"""The schemas of launchers.yaml and of the vendors' launch.yaml."""

from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct

from labutils import targets
from labutils.system import tables
from labutils.system.enums import StrEnum

ANY = "any"
"""The target for one line that serves CUDA and every card."""


class LauncherKind(StrEnum):
    TORCHRUN = "torchrun"
    MPIRUN = "mpirun"
    ACCELERATE = "accelerate"
    DEEPSPEED = "deepspeed"
    SRUN = "srun"
    UV = "uv"
    WRAPPER = "wrapper"
    REPLACEMENT = "replacement"
    """A stack's own launcher. We write its line, and never parse one."""


class LauncherSyntax(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    command: str
    """A pattern for the first word, without its folder."""
    options: dict[int, str]
    """By how many values each takes, with "-" for "_". An optional value counts as none."""
    subcommand: str | None = None
    """A word that must follow the command, after any options."""
    modules: tuple[str, ...] = ()
    """What `python -m` may name in the command's place."""
    abbreviates: bool = False
    """Any unique start of an option's name stands for it."""
    strict: bool = False
    """An unknown option is refused. Otherwise the rest of the line is kept unread."""
    script: bool = False
    """What follows the options is a script, not another launcher."""

    @cached_property
    def value_counts(self) -> dict[str, int]:
        return {name: count for count, names in self.options.items() for name in names.split()}


class OptionNote(Struct, frozen=True, forbid_unknown_fields=True):
    pattern: str
    """Is looked for in the launcher's options, each written as "--full-name value"."""
    note: str
    launcher: LauncherKind | None = None
    """With none, the pattern is looked for in the program and its arguments."""
    fails: bool = False
    """A PyTorch job is sure to fail, if the pattern matches whole words of its line."""
    for_any: bool = True
    """Does the note hold for a line that keeps CUDA's variables?"""
    source: str = ""


class PortRange(Struct, frozen=True, forbid_unknown_fields=True):
    """Ports that a job's collectives take, and the variable that sets the first."""

    variable: str
    count: int


class LaunchFacts(Struct, frozen=True, forbid_unknown_fields=True):
    source: str = ""
    every_card: str = "auto"
    """The value of torchrun's --nproc_per_node that means one rank for each card."""
    ports: PortRange | None = None
    no_devices: str | None = None
    """A note for a line that hides every device."""
    refused_ranks: tuple[int, ...] = ()
    refused_ranks_note: str = ""
    reads_mpi_variables: bool = False
    device_readers: tuple[LauncherKind, ...] = ()
    """The launchers that use the card's variable for visible devices before a script starts."""
    deepspeed_count: str | None = None
    """A note for a deepspeed line that lists its devices, and does not count them."""
    notes: tuple[OptionNote, ...] = ()
    launcher_options: str = ""
    """Those of the stack's own launcher."""


def list_stacks(target: str) -> list[str]:
    """Return the stacks, other than CUDA, on which a line for this target runs."""
    return list(targets.REHEARSABLE) if target == ANY else [target]


def load_launch_facts(stack: str) -> LaunchFacts:
    return targets.STACKS[stack].load_facts("launch", LaunchFacts)


@cache
def load_launchers() -> dict[LauncherKind, LauncherSyntax]:
    path = Path(__file__).with_name("launchers.yaml")
    return tables.read(path, dict[LauncherKind, LauncherSyntax])
