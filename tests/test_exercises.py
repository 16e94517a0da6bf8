"""Each stub fails, each folded solution passes, and a plausible wrong answer is caught."""

import re
from types import SimpleNamespace

import nbformat
import pytest

from labutils.course import exercises, lessons

# For each exercise, a slip in its solution.
SLIPS = {
    "what_a_rehearsal_proves": ('GPU": False', 'GPU": True'),
    "cards_in": (" and device in models", ""),
    "to_device": ("[to_device(value, device) for value in batch]", "batch"),
    "lazy_step": ("optimizer.step()\n    mark_step()", "optimizer.step()"),
    "pad_batch": ("-100", "0"),
    "precision_for": (r"B\d", "B"),
    "mindspore_block": ("alpha=0.01", ""),
    "read_ranks": ("return int(", "return ("),
    "busy_time": ("reached = max(reached, end)", "reached = end"),
}


def find_exercises():
    for lesson in lessons.LESSONS.values():
        cells = nbformat.read(lesson.path, 4).cells
        for cell, after in zip(cells, cells[1:], strict=False):
            if "exercise" in cell.metadata.get("tags", ()):
                assert "<summary>Hint</summary>" in after.source
                stub, _, check = cell.source.rpartition("\n")
                solution = re.search(
                    r"Solution</summary>\s*```python\n(.*?)```", after.source, re.S
                )
                yield lesson, re.search(r'"(\w+)"', check)[1], stub, solution[1], check


FOUND = list(find_exercises())


def test_every_lesson_has_one_and_every_check_is_used():
    assert {lesson for lesson, *_ in FOUND} == set(lessons.LESSONS.values())
    assert [name for _, name, *_ in FOUND] == list(exercises.CHECKS) == list(SLIPS)


@pytest.mark.parametrize(("lesson", "name", "stub", "solution", "check"), FOUND, ids=list(SLIPS))
def test_exercise(lesson, name, stub, solution, check):
    given = "import torch\n" + "from mindspore import nn\n" * (lesson.framework == "mindspore")

    def verdict(answer):
        names = {"lab": SimpleNamespace(check=exercises.verdict)}
        exec(f"{given}{stub}\n{answer}\nresult = {check}", names)
        return names["result"]

    assert verdict("")[0] in "○✗"
    assert verdict(solution) == "✓ Right."
    assert SLIPS[name][0] in solution
    assert verdict(solution.replace(*SLIPS[name])).startswith("✗")


def test_an_answer_that_raises_does_not_stop_the_lesson():
    assert "ZeroDivisionError" in exercises.verdict("busy_time", lambda spans: 1 / 0)
