"""Lesson 01's clinic, picture and box."""

import pytest

from labutils.course.checks import registry
from labutils.course.views import broken_machines, diagnosis
from labutils.doctor.layers import Layer
from labutils.errors import BadInput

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


def test_a_layer_with_a_symptom_is_not_called_sound():
    right, why = broken_machines.check_guess(3, "device nodes")
    assert not right and "missing" in why and not why.startswith("Not the")


def test_the_box_names_the_layer():
    box, answer = diagnosis.make_explain_box(
        "ImportError: libhccl.so: cannot open shared object file"
    ).children
    assert "runtime" in answer.value.splitlines()[0]
    box.value = "RuntimeError: CUDA out of memory"
    assert "Layer: none" in answer.value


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
    (mark,) = [label for label in figure.axes[0].texts if "stops" in label.get_text()]
    assert mark.get_position()[1] == list(Layer).index(Layer.RUNTIME)


def test_the_box_explains_and_escapes():
    box, answer = diagnosis.make_explain_box("").children
    assert "Paste" in answer.value
    box.value = "RuntimeError: <img src=x> CUDA out of memory"
    assert "smaller batch" in answer.value and "<img" not in answer.value
