"""The schema of the vendors' doctor.yaml."""

from typing import Literal

from msgspec import Struct


class TableLayout(Struct, frozen=True, forbid_unknown_fields=True):
    """How to recognise a status table: by its banner, or else by a heading or a card's name."""

    banner: str
    heading: str
    names: str
    usual_headers: list[str]
    """For a paste that lacks its own."""
    processes_since: str = ""
    """An older driver's table ends after the cards."""


class ChipFamily(Struct, frozen=True, forbid_unknown_fields=True):
    """What a name in a status table means, if the table also has this heading."""

    name: str
    family: str
    heading: str = ""


class VersionPairs(Struct, frozen=True, forbid_unknown_fields=True):
    """Releases of two products that their makers list together."""

    of: tuple[str, str]
    source: str
    pairs: dict[str, list[str]]


class RuntimeFiles(Struct, frozen=True, forbid_unknown_fields=True):
    source: str = ""
    set_env: tuple[str, ...] = ()
    version_files: tuple[str, ...] = ()
    kernels: str = ""


class DoctorFacts(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    source: str
    nodes: str
    """The cards' device files, with N for the number."""
    signs: list[str]
    """Patterns for files that only a card leaves."""
    shared_nodes: list[str]
    group: str | None = None
    driver_version: dict[str, str]
    """Files, each with a pattern that finds the version."""
    driver_library: str | None = None
    driver_folders: list[str] = []
    driver_fix: str
    container_fix: str
    queries: dict[Literal["table", "modules"], list[str]]
    """The only arguments that the status tool is ever given."""
    shim: str = ""
    """The variable that makes `torch.cuda` answer for this card."""
    pci: dict[str, str] = {}
    """Names by device id. With none, any display controller of the vendor's counts."""
    inference_pci: list[str] = []
    inference_fix: str | None = None
    table: TableLayout
    chips: list[ChipFamily] = []
    runtime: RuntimeFiles = RuntimeFiles()
    versions: dict[str, VersionPairs]
