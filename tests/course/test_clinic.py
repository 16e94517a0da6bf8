"""Lesson 01's clinic, picture and box."""

import re

import nbformat
import pytest

from labutils import targets
from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.views import broken_machines, diagnosis, display
from labutils.doctor.layers import Layer
from labutils.errors import BadInput
from labutils.explain.explanation import explain_text

ANSWERS = [
    "torch build",
    "runtime",
    "container",
    "runtime",
    "device nodes",
    "torch build",
    "kernel driver",
    "version pairing",
    "visibility",
    "plugin",
    "computation",
    "PCI device",
]


@pytest.mark.parametrize("number", broken_machines.NUMBERS)
def test_each_machine_has_one_right_answer(number):
    assert [name for name in Layer if broken_machines.check_guess(number, name)[0]] == [
        ANSWERS[number - 1]
    ]
    assert broken_machines.get_machine(number).description.startswith("Synthetic")


def test_a_layer_with_a_symptom_is_not_called_working():
    right, why = broken_machines.check_guess(3, "device nodes")
    assert not right and "missing" in why and "works" not in why


def paste(text):
    """Return what the box says of where to look."""
    answer = diagnosis.make_explain_box(text).children[1].value
    return " ".join(re.search(r"(?s)Where to look: (.*?)\.", answer)[1].split())


def test_the_box_names_the_layer_or_says_unknown():
    assert paste("ImportError: libhccl.so: cannot open shared object file") == "the runtime layer"
    assert paste("KeyError: 'label'") == "unknown"
    assert paste("habanalabs driver is not loaded").startswith("perhaps the kernel driver layer")


@pytest.mark.parametrize("number", broken_machines.NUMBERS)
def test_the_box_agrees_with_the_clinic(number):
    case, layer = broken_machines.CASES[number - 1], ANSWERS[number - 1]
    errors = [case.changes.get(field) for field in ("tool", "warning", "error")]
    if "tool" in case.changes and errors[0] is None:
        errors[0] = f"{targets.get(case.target).status_tool}: command not found"
    errors = [error for error in errors if error]
    for text in (*errors, "\n".join(errors), broken_machines.get_machine(number).description):
        said = paste(text)
        assert "script" not in said, text
        # That is_available() is False shows only that the fault is in the machine.
        is_vague = [match.id for match in explain_text(text).matches] == ["not-found-card"]
        assert ("the machine" if is_vague else f"the {layer} layer") in said, text


@pytest.mark.parametrize("number", broken_machines.NUMBERS)
def test_the_evidence_fits_half_a_window(number):
    _heading, *lines = broken_machines.get_machine(number).description.splitlines()
    assert max(map(len, lines)) <= 68


def test_the_healthy_machine_is_machine_1_without_its_fault(capsys, monkeypatch):
    monkeypatch.setattr(display, "show", lambda html, text: print(text))
    broken_machines.show(0)
    healthy = capsys.readouterr().out.splitlines()[1:]
    broken = broken_machines.get_machine(1).description.splitlines()[1:]
    assert [line.strip() for line in broken if line not in healthy] == [
        "torch 2.9.1+cpu",
        "torch.cuda.is_available() is False",
    ]


def test_the_table_and_the_picture_run_in_the_same_order():
    cells = nbformat.read(lessons.get("01").path, 4).cells
    (table,) = [cell.source for cell in cells if "| Layer |" in cell.source]
    assert re.findall(r"(?m)^\| (.+?) \|", table)[1:] == list(Layer)
    (plot,) = diagnosis.draw_layers([broken_machines.get_machine(1).diagnosis], "").axes
    assert [label.get_text() for label in plot.get_yticklabels()] == list(Layer)
    assert plot.yaxis_inverted()


@pytest.mark.parametrize("guess", ["Device nodes", "device_nodes", " the device-nodes layer"])
def test_a_layer_may_be_spelt_in_other_ways(guess):
    assert broken_machines.check_guess(5, guess)[0]


def test_absent_broken_and_busy():
    assert [broken_machines.get_machine(n).diagnosis.state for n in (10, 11, 12)] == [
        "broken",
        "busy",
        "absent",
    ]


def test_the_widget():
    machine, evidence, guess, verdict = broken_machines.build_widget(1).children
    guess.value = "computation"
    assert "✗" in verdict.value and "fails too" in verdict.value
    machine.value = 5
    assert "HwHiAiUser" in evidence.value and (guess.value, verdict.value) == (None, "")
    guess.value = "device nodes"
    assert "✓" in verdict.value


def test_a_misspelt_change_to_a_machine_is_refused():
    with pytest.raises(ValueError, match="no field 'drivr'"):
        broken_machines.MachineCase("hpu", "It fails.", {"drivr": None}, "Load the driver.")


def test_wrong_names():
    with pytest.raises(BadInput, match="from 1 to 12"):
        broken_machines.get_machine(0)
    result = registry.get_exercise("layers_at_fault").evaluate({2: "run time"})
    assert "Did you mean 'runtime'" in result.message


def test_the_picture_marks_the_failing_layer():
    figure = diagnosis.draw_layers([broken_machines.get_machine(4).diagnosis], "")
    (mark,) = [label for label in figure.axes[0].texts if label.get_weight() == "bold"]
    assert mark.get_position()[1] == list(Layer).index(Layer.RUNTIME)


def test_the_box_explains_and_escapes():
    box, answer = diagnosis.make_explain_box("").children
    assert "Paste" in answer.value
    box.value = "RuntimeError: <img src=x> CUDA out of memory"
    assert "smaller batch" in answer.value and "<img" not in answer.value
