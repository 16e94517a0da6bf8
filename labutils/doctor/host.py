"""The layers that need no Python package: from the PCI bus to the status tool."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from labutils.doctor.facts import DoctorFacts
from labutils.doctor.layers import Health, Layer, LayerResult
from labutils.doctor.machine import Machine
from labutils.doctor.status_table import DeviceStatus, parse_status_table
from labutils.explain.explanation import explain_text
from labutils.system import paste
from labutils.system.children import Finished
from labutils.system.text import strip_controls
from labutils.targets import Target

TOOL_TIMEOUT_SECONDS = 20
_OTHER_DRIVERS = ("nouveau", "vfio-pci", "pci-stub")


@dataclass(frozen=True)
class HostReport:
    """What the layers up to the status tool found."""

    layers: dict[Layer, LayerResult] = field(default_factory=dict)
    signs: list[str] = field(default_factory=list)
    """Traces of a card. Empty on a machine without."""
    chips: int = 0
    """How many devices this process could reach, at most. Zero if that is not known."""
    driver: str | None = None
    is_busy: bool = False


def ask_status_tool(machine: Machine, card: Target, query: Sequence[str]) -> Finished | None:
    """Run one of the read-only `queries` of the card's doctor.yaml. None if there is no tool."""
    tool = machine.find_tool(str(card.status_tool))
    if tool is None:
        return None
    child = machine.run([tool, *query], TOOL_TIMEOUT_SECONDS)
    text = "" if child.timed_out else strip_controls(paste.clean(child.output)).strip()
    return replace(child, output=text)


def _format_counts(names: Iterable[str]) -> str:
    return ", ".join(f"{count} x {name}" for name, count in Counter(names).items())


class HostChecker:
    """Checks a machine for one vendor's card."""

    def __init__(self, machine: Machine, card: Target) -> None:
        self.machine, self.card = machine, card
        self.facts = card.load_facts("doctor", DoctorFacts)
        self.vendor_id = str(card.pci_vendor)[2:]
        self.slots = self._find_slots()
        self.signs = [f"PCI device {self.vendor_id}:{model}" for model in self.slots.values()]
        """Traces of a card. Until `check`, only those that need no vendor software to see."""
        self.signs += [path for pattern in self.facts.signs for path in machine.glob(pattern)]

    def _find_slots(self) -> dict[str, str]:
        """Return each card's folder in sysfs, and its device id."""
        found, read = {}, self.machine.read
        for slot in self.machine.glob("/sys/bus/pci/devices/*"):
            if read(f"{slot}/vendor").lower() == self.card.pci_vendor:
                model = read(f"{slot}/device").lower()[2:]
                # Huawei's network cards have its vendor id too, as has a GPU's sound output.
                is_display = read(f"{slot}/class")[:4] in ("", "0x03")
                if model in self.facts.pci if self.facts.pci else is_display:
                    found[slot] = model
        return found

    def _check_pci(self) -> LayerResult:
        vendor, known, models = self.vendor_id, self.facts.pci, self.slots.values()
        if models:
            listed = _format_counts(
                f"{vendor}:{model} ({known[model]})" if known else f"{vendor}:{model}"
                for model in models
            )
            if all(model in self.facts.inference_pci for model in models):
                return LayerResult(Health.WARNING, listed, self.facts.inference_fix)
            return LayerResult(Health.OK, listed)
        if self.signs:
            detail = f"no known {vendor} card is listed, but there are other signs of one"
            return LayerResult(Health.UNKNOWN, detail)
        if not self.machine.glob("/sys/bus/pci/devices/*"):
            return LayerResult(Health.ABSENT, "no PCI bus is visible from here")
        fix = (
            f"Run `lspci -nn -d {vendor}:` on the host. On a cluster, ask for a node with the card."
        )
        return LayerResult(Health.ABSENT, f"no {self.card.title} card on the PCI bus", fix)

    def _read_driver_version(self) -> str | None:
        for path, pattern in self.facts.driver_version.items():
            if found := re.search(pattern, self.machine.read(path), re.MULTILINE):
                return found[1]
        return None

    def _check_driver(self, is_working: bool, version: str | None) -> LayerResult:
        links = [self.machine.resolve(f"{slot}/driver") for slot in self.slots]
        bound = [os.path.basename(os.path.realpath(x)) for x in links if os.path.lexists(x)]
        others = [name for name in bound if name in _OTHER_DRIVERS]
        ours, fix = len(bound) - len(others), self.facts.driver_fix
        loaded = f"loaded, version {version}" if version else "loaded"
        if 0 < ours < len(self.slots):
            detail = f"{loaded}, but only for {ours} of {len(self.slots)} cards"
            return LayerResult(Health.WARNING, detail, fix)
        if ours or is_working:
            return LayerResult(Health.OK, loaded)
        if others:
            return LayerResult(Health.FAILED, f"the {others[0]} driver controls the card", fix)
        if self.slots:
            return LayerResult(Health.FAILED, "no driver controls the card", fix)
        return LayerResult(Health.ABSENT, "not loaded")

    def _find_group(self, node: str) -> str:
        """Give it by number unless it is the vendor's own: a group may bear a person's name."""
        number, usual = self.machine.resolve(node).stat().st_gid, self.facts.group
        if usual and re.search(rf"(?m)^{usual}:[^:]*:{number}:", self.machine.read("/etc/group")):
            return usual
        return str(number)

    def _check_nodes(self, nodes: list[str], missing: list[str], has_driver: bool) -> LayerResult:
        machine, facts = self.machine, self.facts
        if missing:
            detail = f"missing: {', '.join(missing)}"
            if machine.in_container or not has_driver:  # the fault is another layer's
                return LayerResult(Health.ABSENT, detail)
            return LayerResult(Health.FAILED, detail, facts.driver_fix)
        shared = [node for node in facts.shared_nodes if not machine.may_open(node)]
        closed = [node for node in nodes if not machine.may_open(node)]
        if not shared and not closed:
            return LayerResult(Health.OK, f"{len(nodes)} x {facts.nodes}, which you may open")
        node = [*closed, *shared][0]
        group = self._find_group(node)
        fix = f"Run `sudo usermod -aG {group} $USER`, then log in again."
        if machine.in_container:
            fix = f"Start the container with `--group-add $(stat -c %g {node})`."
        if group == "0":
            fix = (
                f"Ask an administrator to give {node} a group other than root's, and add you to it."
            )
        status = Health.FAILED if shared or closed == nodes else Health.WARNING
        return LayerResult(status, f"you may not open {node}, which belongs to group {group}", fix)

    def _check_container(self, missing: list[str]) -> LayerResult:
        if not self.machine.in_container:
            return LayerResult(Health.OK, "not in a container")
        fix, library = self.facts.container_fix, self.facts.driver_library
        if missing:
            status = Health.FAILED if self.signs else Health.ABSENT
            return LayerResult(status, f"the container was not given {', '.join(missing)}", fix)
        if library and not self.machine.has_library(library, self.facts.driver_folders):
            return LayerResult(Health.FAILED, f"the host's {library} is not mounted", fix)
        return LayerResult(Health.OK, "the devices are passed in")

    def _check_tool(self, answer: Finished | None, chips: list[DeviceStatus]) -> LayerResult:
        name, quote = self.card.status_tool, self.machine.quote
        if answer is None:
            return LayerResult(Health.ABSENT, f"{name} is not on PATH")
        if chips:
            detail = f"{name} lists {quote(_format_counts(str(chip.name) for chip in chips))}"
            if used := [chip for chip in chips if chip.is_in_use]:
                detail += f"; {len(used)} in use"
            if ill := [chip for chip in chips if not chip.is_healthy]:
                detail += f"; card {ill[0].index} reports {quote(str(ill[0].health))}"
                fix = "Show this report to the machine's administrator."
                return LayerResult(Health.WARNING, detail, fix)
            return LayerResult(Health.OK, detail)
        if matches := explain_text(answer.output).matches:
            # The tool may be installed on a machine that has no card.
            status = Health.FAILED if self.signs else Health.WARNING
            return LayerResult(status, f"{name}: {quote(matches[0].line.text)}", matches[0].fix)
        if answer.output:
            why = quote(answer.output.splitlines()[0])
        elif answer.timed_out:
            why = f"no answer in {TOOL_TIMEOUT_SECONDS} s"
        else:
            why = f"it printed nothing, and exited with status {answer.status}"
        # It may be a layout that we cannot read, so this alone does not take the blame.
        fix = f"Run {name} yourself, and read `dmesg` on the host."
        return LayerResult(Health.WARNING, f"{name} lists no card: {why}", fix)

    def check(self) -> HostReport:
        machine, card, facts = self.machine, self.card, self.facts
        answer = ask_status_tool(machine, card, facts.queries["table"])
        output = answer.output if answer else ""
        table = parse_status_table(output)
        chips = table.devices if table else []
        is_busy = not chips and any(sign in output for sign in card.busy_signs)
        if chips or is_busy:
            self.signs.append(f"{card.status_tool} reports it")
        nodes = machine.glob(facts.nodes.replace("N", "[0-9]*")) if self.signs else []
        missing = [] if nodes else [facts.nodes]
        missing += [node for node in facts.shared_nodes if not machine.exists(node)]

        version = self._read_driver_version() or (table.driver if table and chips else None)
        version = version and re.sub(r"[^\w.+-]", "", version)[:40]
        driver = self._check_driver(bool(nodes or chips or is_busy), version)
        has_driver = driver.status in (Health.OK, Health.WARNING)
        layers = {
            Layer.PCI: self._check_pci(),
            Layer.DRIVER: driver,
            Layer.NODES: self._check_nodes(nodes, missing, has_driver),
            Layer.CONTAINER: self._check_container(missing),
            Layer.TOOL: self._check_tool(answer, chips),
        }
        return HostReport(layers, self.signs, len(chips or nodes), version, is_busy)
