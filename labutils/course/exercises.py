"""TRANSITION: checks.registry, for views/overview.py, test_clinic.py and test_interface.py."""

from labutils.course import lessons
from labutils.course.checks import registry

CHECKS = [e.name for lesson in lessons.LESSONS.values() for e in registry.list_exercises(lesson)]


def names(lesson: str, target: str) -> list[str]:
    every = registry.list_exercises(lessons.LESSONS[lesson])
    return [one.name for one in every if one.only_for in (None, target)]


def verdict(exercise: str, answer: object) -> str:
    return str(registry.get_exercise(exercise).evaluate(answer))
