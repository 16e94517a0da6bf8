"""Lesson 01's quiz, `lab.clinic`: which layer of a synthetic machine does the doctor blame?"""

import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import ipywidgets
import msgspec
from msgspec import UNSET, UnsetType

from labutils.course.views import display, widgets
from labutils.doctor import layers, walk
from labutils.doctor.synthetic import Synthetic
from labutils.errors import BadInput, one_of
from labutils.system import tables


class MachineCase(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A row of broken_machines.yaml. What it leaves unset is as on the healthy machine."""

    target: str
    complaint: str
    moral: str
    error: str
    warning: str | UnsetType = UNSET
    stage: str | UnsetType = UNSET
    container: bool | UnsetType = UNSET
    member: bool | UnsetType = UNSET
    pci: str | None | UnsetType = UNSET
    driver: str | None | UnsetType = UNSET
    tool: str | None | UnsetType = UNSET
    used: int | UnsetType = UNSET
    ids: list[int] | UnsetType = UNSET
    nodes: list[str] | UnsetType = UNSET
    files: dict[str, str | None] = {}
    variables: dict[str, str | None] = {}
    packages: dict[str, str | None] = {}


@dataclass(frozen=True)
class BrokenMachine:
    description: str
    """The owner's complaint, and what a person would see in a terminal."""
    moral: str
    diagnosis: layers.Diagnosis


CASES = tables.read(Path(__file__).with_suffix(".yaml"), dict[str, list[MachineCase]])["cases"]
NUMBERS = range(1, len(CASES) + 1)


@cache
def _build_machine(number: int) -> BrokenMachine:
    case = CASES[number - 1]
    with tempfile.TemporaryDirectory() as root:
        machine = Synthetic(Path(root), msgspec.to_builtins(case))
        diagnosis = walk.diagnose(machine, [case.target])[case.target]
    heading = f'Synthetic machine {number}, {diagnosis.title}: "{case.complaint}"'
    return BrokenMachine(f"{heading}\n\n{machine.evidence()}", case.moral, diagnosis)


def get_machine(number: object) -> BrokenMachine:
    if not isinstance(number, int) or number not in NUMBERS:
        raise BadInput(f"There is no machine {number!r}. Choose from 1 to {NUMBERS[-1]}.")
    return _build_machine(number)


def check_guess(number: int, guess: str) -> tuple[bool, str]:
    """Say whether that is the layer to repair first, and why. A wrong guess gives nothing away."""
    machine = get_machine(number)
    spelt = {name.lower(): name for name in layers.NAMES}.get(str(guess).strip().lower(), guess)
    name = one_of("layer", spelt, layers.NAMES)
    culprit = machine.diagnosis.stops_at
    assert culprit is not None
    if name == culprit.name:
        return True, f"{machine.moral} Fix: {culprit.fix}"
    layer = next(layer for layer in machine.diagnosis.layers if layer.name == name)
    if layers.NAMES.index(name) < layers.NAMES.index(culprit.name):
        if layer.status == "ok":
            return False, f"Not the {name} layer ({layer.detail}). Look nearer to PyTorch."
        return False, (
            f"You noticed something real ({layer.detail}), but the repair is not in the {name} "
            "layer. Look for the reason nearer to PyTorch."
        )
    if layer.status == "failed":
        return False, f"The {name} layer fails too, but so does one nearer to the card."
    return False, f"Not the {name} layer: the walk stops sooner. Look nearer to the card."


def build_widget(number: int) -> ipywidgets.VBox:
    options = [(f"{n}: {get_machine(n).diagnosis.title}", n) for n in NUMBERS]
    machines = ipywidgets.Dropdown(options=options, value=number, description="Machine")
    guess = ipywidgets.Dropdown(options=layers.NAMES, value=None, description="Layer")
    evidence, verdict = ipywidgets.HTML(), ipywidgets.HTML()

    def update_evidence() -> None:
        evidence.value = display.render_block(get_machine(machines.value).description)
        guess.value = None

    def update_verdict() -> None:
        verdict.value = ""
        if guess.value is not None:
            is_right, why = check_guess(machines.value, guess.value)
            mark, tint = ("✓ Right.", display.GREEN) if is_right else ("✗", display.RED)
            verdict.value = display.render_block(f"{mark} {why}", tint)

    widgets.bind(update_evidence, machines)
    widgets.bind(update_verdict, guess)
    return ipywidgets.VBox([machines, evidence, guess, verdict])


def show(number: int) -> None:
    description = get_machine(number).description
    widgets.show(build_widget(number), description)
