"""Find the exercises and the tasks in each lesson's `checks.py`, in the order of that file."""

import importlib
import inspect
from types import ModuleType

from labutils.course.checks.exercise import Exercise
from labutils.course.checks.task import Task
from labutils.course.lessons import LESSONS, Lesson
from labutils.course.reader.workspace import Workspace
from labutils.errors import require_choice


def _import_checks(lesson: Lesson) -> ModuleType:
    return importlib.import_module(f"labutils.course.lessons.{lesson.folder.name}.checks")


def list_exercises(lesson: Lesson) -> list[Exercise]:
    members = vars(_import_checks(lesson))
    checks = [check for name, check in members.items() if name.startswith("check_")]
    return [Exercise(check, members.get("ONLY_FOR", {}).get(check)) for check in checks]


def list_tasks(lesson: Lesson) -> list[type[Task]]:
    classes = [one for one in vars(_import_checks(lesson)).values() if inspect.isclass(one)]
    # A base class has no name.
    return [one for one in classes if issubclass(one, Task) and hasattr(one, "name")]


def give_support_files(workspace: Workspace, lesson: Lesson) -> None:
    for task in list_tasks(lesson):
        workspace.give_copies(lesson.files, task.support_files)


def get_exercise(name: str) -> Exercise:
    every = {one.name: one for lesson in LESSONS.values() for one in list_exercises(lesson)}
    return every[require_choice("exercise", name, every)]


def get_task(name: str) -> tuple[Lesson, type[Task]]:
    every = {one.name: (lesson, one) for lesson in LESSONS.values() for one in list_tasks(lesson)}
    return every[require_choice("task", name, every)]
