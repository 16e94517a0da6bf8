"""Lesson 06's faults: each is where its hints say, and none shows in the accuracy."""

import pytest

from labutils import parity, targets
from labutils.course import lessons
from labutils.course.lab import Lab
from labutils.course.lessons.lesson06_check_the_numbers.checks import FindTheFault

SHOWS = [
    ("norm2", "gradient"),
    ("attention.rotary", "output"),
    ("embed", "after step"),
    ("standardise", "output"),
    ("", "loss"),
    ("feed_forward", "output"),
]


@pytest.fixture(params=range(1, FindTheFault.cases + 1))
def task(request, tmp_path):
    lab = Lab(targets.get("cpu"), "hardware", tmp_path, lessons.get("06"))
    return lab.task("find_the_fault", request.param)


@pytest.mark.parametrize("tolerance", [None, targets.get_tolerance("hpu", "hardware", "float32")])
def test_it_is_found_even_at_a_cards_tolerance(task, tolerance):
    reference, port = task.load("reference.py"), task.load()
    original, candidate, labels = reference.build(), port.Model(), reference.LABELS[:32]
    candidate.load_state_dict(original.state_dict())
    result = parity.compare(
        original,
        candidate,
        reference.IMAGES[:32],
        loss=(lambda y: reference.loss(y, labels), lambda y: port.loss(y, labels)),
        optimizer=(reference.optimizer, port.optimizer),
        tolerance=tolerance,
    )
    module, part = SHOWS[task.case - 1]
    assert result.first_divergence == module and part in str(result).splitlines()[2]


def test_the_check_does_not_give_it_away(task, capsys):
    capsys.readouterr()
    task.check()
    said = capsys.readouterr().out.partition("Hint 1 of")[0]
    assert said.startswith("○") and "divergence" not in said


def test_an_edit_that_changes_no_number_does_not_give_it_away(task, capsys):
    (task.workspace.folder / task.file).write_text(f"{task.read_start()}# a remark\n")
    task.check()
    said = capsys.readouterr().out
    assert "✗" in said and "changed the result" not in said


@pytest.mark.slow
def test_the_port_trains_well(task):
    reference, port = task.load("reference.py"), task.load()
    model = port.Model()
    model.load_state_dict(reference.build().state_dict())
    reference.loss = port.loss
    reference.train(model, port.optimizer(model.parameters()), range(5))
    assert reference.accuracy(model) > 0.96


def test_it_is_one_line_from_the_solution(task):
    pairs = zip(task.read_start().splitlines(), task.read_solution().splitlines(), strict=True)
    assert sum(start != solved for start, solved in pairs) == 1
