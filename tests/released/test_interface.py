"""A program written against a release keeps working. `interface.yaml` lists what it may use."""

import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from papermill import inspect_notebook

from labutils import course, parity
from labutils.cli import main
from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.lab import Lab
from labutils.course.reader.project import Project
from labutils.porting.catalogue import list_rule_names

HERE = Path(__file__).parent
RELEASED = yaml.safe_load((HERE / "interface.yaml").read_text())
OWNERS = {"course": course, "parity": parity, "lab": Lab, "project": Project}


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_flags(name):
    flags = {flag for parameter in main.commands[name].params for flag in parameter.opts}
    assert set(RELEASED["commands"][name]) <= flags


@pytest.mark.parametrize(("owner", "name"), [(o, name) for o in OWNERS for name in RELEASED[o]])
def test_a_function_keeps_its_parameters(owner, name):
    old = inspect.signature(eval(f"lambda {RELEASED[owner][name][1:-1]}: None")).parameters
    new = dict(inspect.signature(getattr(OWNERS[owner], name)).parameters)
    new.pop("self", None)
    for position, was in enumerate(old.values()):
        now = new[was.name]
        assert was.default is was.empty or now.default == was.default
        if was.kind is not was.KEYWORD_ONLY:
            assert (list(new).index(was.name), now.kind) == (position, was.kind)
    assert all(added.default is not added.empty for key, added in new.items() if key not in old)


@pytest.mark.parametrize("name", RELEASED["parameters"])
def test_a_lesson_keeps_its_parameters(name):
    found = inspect_notebook(str(lessons.get(name).path))
    defaults = {key: eval(parameter["default"]) for key, parameter in found.items()}
    assert RELEASED["parameters"][name].items() <= defaults.items()


def test_exercises_and_rules_keep_their_names():
    names = RELEASED["exercises"].split()
    assert [registry.get_exercise(name).name for name in names] == names
    assert set(RELEASED["rules"].split()) <= set(list_rule_names())


@pytest.mark.slow
def test_a_program_of_the_release(tmp_path):
    done = subprocess.run(
        [sys.executable, HERE / "program.py"], cwd=tmp_path, capture_output=True, text=True
    )
    last_line = done.stdout.splitlines()[-1:]
    assert last_line == ["The program ran to its end."], done.stderr[-3000:]
