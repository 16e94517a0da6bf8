"""Made-up machines: a tree of files that the doctor reads as it reads a real one.

Only what a tree cannot hold is played: the status tool, the trial computation, and who the user is.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from labutils import targets
from labutils.doctor.machine import Machine
from labutils.doctor.trial import MESSAGE_PREFIX, TrialFailure, TrialStage
from labutils.system import tables
from labutils.system.children import Finished
from labutils.system.text import wrap

_SLOTS = ("0000:10:00.0", "0000:11:00.0")
_MODULES = {
    t.distribution: t.plugin.partition(".")[0] for t in targets.TARGETS.values() if t.plugin
}


class MachineSpec(Struct, frozen=True, forbid_unknown_fields=True):
    """A vendor's synthetic.yaml. In a mapping, None removes an entry of the healthy machine."""

    pci: str | None
    driver: str | None
    nodes: list[str]
    files: dict[str, str | None]
    variables: dict[str, str | None]
    packages: dict[str, str | None]
    tool: str | None
    """What the status tool prints. It may have gaps for `ids` and `used`."""
    ids: tuple[int, int] = (0, 1)
    used: int = 768
    """Each card's memory in use, in MiB."""
    container: bool = False
    group: str | None = None
    """The group that owns the device files."""
    member: bool = True
    stage: TrialStage = TrialStage.PLUGIN
    """Where the trial computation stops, if it has an `error`."""
    error: str | None = None
    warning: str | None = None


def _merge(healthy: dict[str, str | None], changes: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in (healthy | changes).items() if value is not None}


class SyntheticMachine(Machine):
    def __init__(self, root: Path, case: Mapping[str, object]) -> None:
        """`case` has a `target`, and fields of `MachineSpec` that differ from the healthy one."""
        self.target = targets.get(case["target"])
        healthy = self.target.load_facts("synthetic", MachineSpec)
        fields = {key: case.get(key, getattr(healthy, key)) for key in healthy.__struct_fields__}
        self.spec = spec = tables.validate(fields, MachineSpec, "A synthetic machine")
        self.packages = _merge(healthy.packages, spec.packages)
        self.tool_output = (spec.tool or "").format(ids=spec.ids, used=spec.used)
        variables = _merge(healthy.variables, spec.variables)
        super().__init__(root, variables, [str(root / "site-packages")])

        for path, text in (_merge(healthy.files, spec.files) | self._make_files()).items():
            self.resolve(path).parent.mkdir(parents=True, exist_ok=True)
            self.resolve(path).write_text(f"{text}\n", encoding="utf-8")
        if spec.pci and spec.driver:
            for slot in _SLOTS:
                self.resolve(f"/sys/bus/pci/devices/{slot}/driver").symlink_to(spec.driver)
        if spec.group:
            etc = self.resolve("/etc")
            etc.mkdir(exist_ok=True)
            (etc / "group").write_text(f"{spec.group}:x:{etc.stat().st_gid}:")

    def _make_files(self) -> dict[str, str]:
        """Return the files that show the bus, the device nodes and the packages."""
        files = {f"/dev/{node}": "" for node in self.spec.nodes}
        files["/sys/bus/pci/devices/0000:00:00.0/vendor"] = "0x8086"
        if self.spec.container:
            files["/.dockerenv"] = ""
        if self.spec.pci:
            for name, value in zip(("vendor", "device"), self.spec.pci.split(":"), strict=True):
                files |= {f"/sys/bus/pci/devices/{slot}/{name}": f"0x{value}" for slot in _SLOTS}
        for name, version in self.packages.items():
            plain = name.replace("-", "_")
            files[f"/site-packages/{plain}-{version}.dist-info/METADATA"] = f"Version: {version}"
            cuda = re.search(r"\+cu(\d+)(\d)", version)
            files[f"/site-packages/{_MODULES.get(name, plain)}/version.py"] = (
                f"__version__ = {version!r}\ncuda = {cuda and '.'.join(cuda.groups())!r}"
            )
        return files

    def may_open(self, node: str) -> bool:
        return self.spec.member

    def find_tool(self, name: str) -> str | None:
        return name if self.tool_output and name == self.target.status_tool else None

    def quote(self, text: str) -> str:
        return text  # it holds nothing of this machine's, and must read the same on every one

    def run(
        self, command: Sequence[str], timeout: float, variables: Mapping[str, str] | None = None
    ) -> Finished:
        if command[0] == self.target.status_tool:
            return Finished(0, self.tool_output, False)
        names = [word.partition("=")[0] for word in command[4:]]
        lines = [MESSAGE_PREFIX + json.dumps({"name": x, **self._play_trial(x)}) for x in names]
        return Finished(0, "\n".join([*lines, self.spec.warning or ""]), False)

    def _play_trial(self, name: str) -> dict[str, object]:
        stage, error = self.spec.stage, self.spec.error
        if name == "cpu":
            return {"cards": 1}
        if targets.STACKS[name].framework == "torch" and name != self.target.name:
            stage, error = TrialStage.COUNT, "there is no GPU"
        if error:
            return {"stage": stage, "failure": TrialFailure.EXCEPTION, "error": error}
        return {"stage": TrialStage.COMPUTE, "cards": len(_SLOTS), "device": "synthetic card"}

    def format_evidence(self) -> str:
        """Return what a person would look at, as a terminal would show it, shortened."""
        spec, target = self.spec, self.target
        owner = f"crw-rw---- {spec.group}" if spec.group else "crw-rw-rw- root"
        bus = f"[{spec.pci}]  Kernel driver in use: {spec.driver or 'none'}"
        table = self.tool_output or f"{target.status_tool}: command not found"
        outcome = spec.error or "The card computed the correct result."
        commands = {
            f"lspci -nnk -d {str(target.pci_vendor)[2:]}:": [
                f"{s} {bus}" for s in _SLOTS if spec.pci
            ],
            "ls -l /dev": [f"{owner}  {'  '.join(spec.nodes)}"] if spec.nodes else [],
            "groups": [f"users {spec.group}" if spec.group and spec.member else "users"],
            "ls /.dockerenv": ["/.dockerenv"] if spec.container else [],
            target.status_command: table.splitlines(),
            "env": [f"{name}={value}" for name, value in self.variables.items()],
            "pip list": [f"{name} {version}" for name, version in self.packages.items()],
            "python try_the_card.py": [line for line in (spec.warning, outcome) if line],
        }
        shown = []
        for command, lines in commands.items():
            shown.append(f"$ {command}")
            for line in lines or ["(nothing)"]:
                shown += wrap("  ", line)
        return "\n".join(shown)
