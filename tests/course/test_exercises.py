"""Each stub fails, each folded solution passes, and a plausible wrong answer is caught."""

import re
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
import yaml

from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.checks.result import MARKS, Grade


def read_folder(name):
    paths = sorted(Path(__file__).with_name(name).glob("*.yaml"))
    return {key: value for path in paths for key, value in yaml.safe_load(path.read_text()).items()}


# For each exercise, a slip: a piece of its solution, and what a reader might write instead.
SLIPS = read_folder("slips")
# For some, more answers: each is what the check says, and code that defines `f`.
OTHER_ANSWERS = read_folder("other_answers")


def evaluate(name, answer):
    return registry.get_exercise(name).evaluate(answer)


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
IDS = [f"{lesson.number}-{lesson.framework}-{name}" for lesson, name, *_ in FOUND]


def test_every_lesson_has_one_and_every_check_is_used():
    assert {lesson for lesson, *_ in FOUND} == set(lessons.LESSONS.values())
    assert len(FOUND) >= 25
    checked = [
        (lesson.number, exercise.name)
        for lesson in lessons.LESSONS.values()
        for exercise in registry.list_exercises(lesson)
    ]
    assert sorted((lesson.number, name) for lesson, name, *_ in FOUND) == sorted(checked)
    assert sorted(name for _, name in checked) == sorted(SLIPS)
    assert set(OTHER_ANSWERS) <= set(SLIPS)


@pytest.mark.parametrize(("lesson", "name", "stub", "solution", "check"), FOUND, ids=IDS)
def test_exercise(lesson, name, stub, solution, check):
    given = "import torch\n" + "from mindspore import nn\n" * (lesson.framework == "mindspore")

    def grade(answer):
        names = {"lab": SimpleNamespace(check=evaluate)}
        exec(f"{given}{stub}\n{answer}\nresult = {check}", names)
        return names["result"].grade

    assert grade("") is not Grade.RIGHT
    assert grade(solution) is Grade.RIGHT
    assert SLIPS[name][0] in solution
    assert grade(solution.replace(*SLIPS[name])) is Grade.WRONG


OTHERS = [
    pytest.param(name, code, says, id=f"{lesson.framework}-{name}-{number}")
    for lesson, name, *_ in FOUND
    for number, (says, code) in enumerate(OTHER_ANSWERS.get(name, []))
]


@pytest.mark.parametrize(("name", "code", "says"), OTHERS)
def test_an_answer_that_is_not_ours(name, code, says):
    names = {}
    exec(f"import copy, math, re, torch\n{code}", names)
    result = evaluate(name, names["f"])
    assert MARKS[result.grade][0] == says[0] and says[1:].strip() in result.message, result


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, id=f"{lesson.framework}-{name}")
        for lesson, name, stub, *_ in FOUND
        if "def " in stub and name != "lazy_step"  # whose result is not the point
    ],
)
def test_a_forgotten_return_is_named(name):
    assert "gave None" in evaluate(name, lambda *arguments: None).message


def test_an_answer_that_raises_does_not_stop_the_lesson():
    assert "ZeroDivisionError" in evaluate("busy_time", lambda spans: 1 / 0).message
