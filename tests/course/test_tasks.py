"""Every task: its stub is unsolved, its solution and other right answers pass, and slips fail.

`answers/NN.yaml` has, under each task's name, a list of answers. Each has `from` (start or solved),
`edits` to make to that file, and what the check `says`. It may have a `case`, a `target`, and
`settings` for the check.
"""

import ast
import inspect
import os
import re
from pathlib import Path

import nbformat
import pytest
import yaml

from labutils import targets
from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.checks.result import CheckResult, Grade
from labutils.course.lab import Lab
from labutils.course.reader import progress, store, workspace
from labutils.errors import BadInput
from labutils.run.spec import RehearsedMachine

ANSWERS = {
    name: answers
    for path in sorted(Path(__file__).with_name("answers").glob("*.yaml"))
    for name, answers in yaml.safe_load(path.read_text()).items()
}
TASKS = [(one, task) for one in lessons.LESSONS.values() for task in registry.list_tasks(one)]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One for all, so that the reference is trained once."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def open_lab(tmp_path, home, monkeypatch):
    def open_lab(lesson, name=None):
        monkeypatch.setenv(store.HOME, str(home))
        monkeypatch.setenv(workspace.ELSEWHERE, str(tmp_path))
        (home / "progress.json").unlink(missing_ok=True)
        target = targets.get(lesson.always or name or "cpu")
        if target.stand_in and lesson.framework == "torch":  # for its children alone
            variables = RehearsedMachine(target.name, lesson.cards, locks=tmp_path).make_variables()
            for variable, value in variables.items():
                monkeypatch.setenv(variable, value)
        mode = "rehearsal" if target.stand_in else "hardware"
        return Lab(target, mode, workspace.open_workspace(lesson))

    return open_lab


@pytest.fixture(scope="module")
def opened_tasks():
    """Answers to one task share it, so that its untouched file runs once."""
    return {}


@pytest.mark.parametrize(("lesson", "task"), TASKS, ids=[task.name for _, task in TASKS])
def test_a_task_is_in_its_lesson_and_has_a_right_answer_and_a_slip(lesson, task):
    cells = [c for c in nbformat.read(lesson.path, 4).cells if c.cell_type == "code"]
    at = next(i for i, cell in enumerate(cells) if f'lab.task("{task.name}"' in cell.source)
    handle = re.search(r"(\w+) = lab\.task", cells[at].source)[1]
    (check,) = [cell for cell in cells if f"{handle}.check(" in cell.source]
    assert re.search("^○", "".join(o.get("text", "") for o in check.outputs), re.M)  # nbval runs it
    assert any(f"{handle}.solution()" in cell.source for cell in cells[at:])
    assert {answer["says"][0] for answer in ANSWERS[task.name]} >= {"✓", "✗"}
    if task.solution_file:
        assert any(answer["is"] == "the solution" for answer in ANSWERS[task.name])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lesson", "name", "answer"),
    [
        pytest.param(lesson, task.name, answer, id=f"{lesson.framework}-{task.name}-{answer['is']}")
        for lesson, task in TASKS
        for answer in ANSWERS[task.name]
    ],
)
def test_an_answer(open_lab, opened_tasks, capsys, lesson, name, answer):
    lab = open_lab(lesson, answer.get("target"))
    key = name, lab.target, answer.get("case", 1)
    if key not in opened_tasks:
        opened_tasks[key] = lab.task(name, answer.get("case", 1))
    task, folder = opened_tasks[key], opened_tasks[key].workspace.folder
    text = task.read_start() if answer.get("from") == "start" else task.read_solution()
    for old, new in answer.get("edits", {}).items():
        assert old in text
        text = text.replace(old, new)
    if answer.get("saved_by") == "Notepad":
        text = "\ufeff" + text.replace("\n", "\r\n")
    (folder / task.file).write_bytes(text.encode())
    capsys.readouterr()
    task.check(**answer.get("settings", {}))
    said = capsys.readouterr().out
    mark, words = answer["says"][0], answer["says"][2:]
    assert re.search(rf"(?ms)^{mark} .*{words}", said), said
    assert (name in progress.read_solved_names()) == (mark == "✓")
    assert os.fspath(folder) not in said


def list_topics(task):
    """Find the topic of each `Wrong` that the task's module spells out."""
    nodes = ast.walk(ast.parse(inspect.getsource(inspect.getmodule(task.attempt))))
    calls = [n for n in nodes if isinstance(n, ast.Call) and ast.unparse(n.func) == "Wrong"]
    return {n.value for call in calls for n in call.args[1:] if isinstance(n, ast.Constant)}


@pytest.mark.parametrize("lesson", {lesson: None for lesson, _ in TASKS}, ids=lambda x: x.number)
def test_every_topic_has_hints(lesson):
    tasks = registry.list_tasks(lesson)
    tables = [yaml.safe_load((lesson.folder / f"{t.name}.yaml").read_text()) for t in tasks]
    tables += [variant for table in tables for variant in table.get("variants", {}).values()]
    known = {topic for table in tables for topic in table.get("hints", {})}
    assert set().union(*map(list_topics, tasks)) <= known


def test_a_wrong_name_or_case_and_a_deleted_file(open_lab):
    lab = open_lab(lessons.get("03"))
    with pytest.raises(BadInput, match="Did you mean 'port_to_gaudi'"):
        lab.task("port_to_guadi")
    with pytest.raises(BadInput, match="belongs to lesson 04"):
        lab.task("port_to_ascend")
    with pytest.raises(BadInput, match="no case 2"):
        lab.task("port_to_gaudi", 2)
    task = lab.task("port_to_gaudi")
    (lab.scratch / task.file).unlink()
    assert not lab.task("port_to_gaudi").is_edited()
    assert (lab.scratch / task.file).read_text() == task.read_start()


def test_an_unsaved_file_is_pointed_out_and_an_old_result_never_passes(open_lab, capsys):
    lab = open_lab(lessons.get("03"))
    task = lab.task("port_to_gaudi")
    (lab.scratch / task.file).write_text("")
    (lab.scratch / "my_port.json").write_text('{"format": 1, "accuracy": 1.0, "losses": [1]}')
    task.check(1)
    said = capsys.readouterr().out
    assert "without writing" in said and "saved it" not in said
    task.check(1)
    assert "Have you saved it?" in capsys.readouterr().out


def test_later_cells_run_the_readers_file_only_while_its_last_check_is_right(open_lab, monkeypatch):
    lab = open_lab(lessons.get("03"))
    task = lab.task("port_to_gaudi")
    (lab.scratch / task.file).write_text("# mine")
    assert task.choose_file() == "train_hpu.py"
    for grade, chosen in ((Grade.WRONG, "train_hpu.py"), (Grade.RIGHT, task.file)) * 2:
        monkeypatch.setattr(task, "attempt", lambda grade=grade: CheckResult(grade))
        task.check()
        assert lab.task("port_to_gaudi").choose_file() == chosen  # as in a new kernel
    lab.restore(task.file)
    assert task.choose_file() == "train_hpu.py"
