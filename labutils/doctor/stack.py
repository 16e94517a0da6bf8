"""The layers from the runtime to the visibility variables, as far as all stacks share them."""

import re
from abc import ABC, abstractmethod
from typing import NamedTuple

from labutils import targets, variables
from labutils.doctor.facts import DoctorFacts, VersionPairs
from labutils.doctor.host import HostReport
from labutils.doctor.layers import Fault, Health, Layer, LayerResult
from labutils.doctor.machine import Machine


def parse_version(version: str, count: int) -> tuple[int, ...]:
    """Return its first `count` numbers."""
    return tuple(int(part) for part in re.findall(r"\d+", version.partition("+")[0])[:count])


def _is_release(version: str, listed: str) -> bool:
    """8.5.0 is 8.5 and 1.21.0.555 is 1.21.0, but 2.9.0.post2 is not 2.9.0: it has its own row."""
    pattern = rf"{re.escape(listed)}(?!\.post)((a0)?[.+-].*)?"  # Intel's torch: 2.5.1a0+git...
    return bool(re.fullmatch(pattern, version, re.IGNORECASE))


def check_pair(table: VersionPairs, first: str | None, second: str | None) -> LayerResult:
    """A pair that the table does not list is unknown, never wrong."""
    one, other = table.of
    if not first or not second:
        return LayerResult(Health.UNKNOWN, f"the release of {other if first else one} is not known")
    partners = [p for key, row in table.pairs.items() if _is_release(first, key) for p in row]
    pair = f"{one} {first} with {other} {second}"
    if any(_is_release(second, partner) for partner in partners):
        return LayerResult(Health.OK, pair)
    fix = f"If the card does not work, use the listed release: {other} {' or '.join(partners)}."
    return LayerResult(Health.UNKNOWN, f"no table lists {pair}", fix if partners else None)


def merge_pairs(pairs: list[LayerResult]) -> LayerResult:
    """Return the worst of several pairs, as one layer."""
    status = min((pair.status for pair in pairs), key=list(Health).index)
    worst = [pair for pair in pairs if pair.status is status]
    fix = next((pair.fix for pair in worst if pair.fix), None)
    return LayerResult(status, "; ".join(pair.detail for pair in worst), fix)


class TorchBuild(NamedTuple):
    version: str | None
    cuda: str | None
    hip: str | None

    def __str__(self) -> str:
        if not self.version:
            return "torch, of unknown build"
        kind = f"CUDA {self.cuda}" if self.cuda else "ROCm" if self.hip else "CPU"
        for name in targets.REHEARSABLE:
            if f"+{name}" in self.version:
                kind = targets.get(name).title.split()[-1]
        return f"torch {self.version}, a {kind} build"


def _read_torch_build(machine: Machine) -> TorchBuild:
    folder = machine.find_package("torch")
    text = machine.read(folder / "version.py") if folder else ""
    version, cuda, hip = (
        found[1] if (found := re.search(rf"(?m)^{name}\b.*= *['\"]([\w.+-]+)", text)) else None
        for name in ("__version__", "cuda", "hip")
    )
    return TorchBuild(version or machine.find_version("torch"), cuda, hip)


class StackChecker:
    """Checks plain PyTorch."""

    def __init__(self, stack: targets.Target, machine: Machine, host: HostReport) -> None:
        self.name, self.framework, self.title = stack.name, stack.framework, stack.title
        self.machine, self.host = machine, host
        self.card = targets.get(stack.card)
        if stack.runs_on:
            self.title += f" on {self.card.title.split()[-1]}"
        self.torch = _read_torch_build(machine)
        self.release = machine.find_version(stack.distribution) if stack.distribution else None
        self.package = (stack.plugin or stack.framework).partition(".")[0]
        has_plugin = stack.plugin and machine.is_installed(self.package)
        self.status_if_missing = Health.FAILED if host.signs or has_plugin else Health.ABSENT
        """What is missing is a fault only where there is a card, or a plugin that needs it."""

    def check(self) -> dict[Layer, LayerResult]:
        return {Layer.BUILD: self.check_build()}

    def check_build(self) -> LayerResult:
        if self.machine.is_installed("torch"):
            return LayerResult(Health.OK, str(self.torch))
        status = Health.FAILED if self.name == "cpu" else self.status_if_missing
        fix = "Install PyTorch with `make setup`."
        return LayerResult(status, "torch is not installed", fix)


class CardChecker(StackChecker, ABC):
    """Checks a card's stack. A vendor's doctor.py names its subclass as `CHECKER`."""

    @abstractmethod
    def check_runtime(self) -> LayerResult: ...

    @abstractmethod
    def check_plugin(self) -> LayerResult: ...

    @abstractmethod
    def check_pairs(self) -> LayerResult: ...

    @abstractmethod
    def check_visibility(self) -> LayerResult: ...

    @property
    def facts(self) -> DoctorFacts:
        return self.card.load_facts("doctor", DoctorFacts)

    def check(self) -> dict[Layer, LayerResult]:
        return {
            Layer.RUNTIME: self.check_runtime(),
            Layer.BUILD: self.check_build(),
            Layer.PLUGIN: self.check_plugin(),
            Layer.PAIRING: self.check_pairs(),
            Layer.VISIBILITY: self.check_visibility(),
        }

    def check_package(self, fix: str, title: str = "") -> LayerResult:
        if self.machine.is_installed(self.package):
            return LayerResult(Health.OK, title or f"{self.package} {self.release or ''}".strip())
        detail = f"the Python package {self.package} is not installed"
        return LayerResult(self.status_if_missing, detail, fix, Fault.NOT_INSTALLED)

    def report_visibility(
        self, variable: str, problem: str | None, hides_all: bool, fix: str
    ) -> LayerResult:
        value = self.machine.variables.get(variable)
        if value is None and self.machine.variables.get(variables.VISIBLE):
            status = Health.WARNING if self.host.signs else Health.OK
            detail = f"{variable} is not set; {variables.VISIBLE} is, and does not apply"
            fix = f"To choose cards, set {variable}."
            return LayerResult(status, detail, fix, Fault.CUDA_VARIABLE)
        if value is None:
            return LayerResult(Health.OK, f"{variable} is not set, so nothing is hidden")
        setting = f"{variable}={self.machine.quote(value)[:60]!r}"
        if problem is None:
            return LayerResult(Health.OK, setting)
        status = Health.FAILED if hides_all and self.host.signs else Health.WARNING
        fix = f"Run `unset {variable}`, or {fix}."
        return LayerResult(status, f"{setting} {problem}", fix)
