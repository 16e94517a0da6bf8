"""Every check: the `CHECKS` of each lesson's `exercises.py` and `tasks.py`."""

import importlib

from labutils.course import lessons
from labutils.course.checks.exercise import Exercise
from labutils.course.checks.task import Task
from labutils.errors import BadInput, require_choice


def list_checks(lesson: lessons.Lesson) -> list[Exercise | type[Task]]:
    names = [name for name in ("tasks", "exercises") if (lesson.folder / f"{name}.py").exists()]
    modules = [importlib.import_module(f"{lesson.package}.{name}") for name in names]
    return [check for module in modules for check in module.CHECKS]


def list_exercises(lesson: lessons.Lesson) -> list[Exercise]:
    return [check for check in list_checks(lesson) if isinstance(check, Exercise)]


def list_tasks(lesson: lessons.Lesson) -> list[type[Task]]:
    return [check for check in list_checks(lesson) if not isinstance(check, Exercise)]


def get_exercise(name: str) -> Exercise:
    every = {one.name: one for lesson in lessons.LESSONS.values() for one in list_exercises(lesson)}
    return every[require_choice("exercise", name, every)]


def get_task(name: str, current: lessons.Lesson | None = None) -> type[Task]:
    """Find a task by name. In any lesson but its own it would be judged on the wrong device."""
    every = {one.name: one for lesson in lessons.LESSONS.values() for one in list_tasks(lesson)}
    task = every[require_choice("task", name, every)]
    number = task.lesson.number
    if current and current.number != number:
        raise BadInput(f"The task {name} belongs to lesson {number}. Open that lesson to do it.")
    return task
