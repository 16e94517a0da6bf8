"""TRANSITION: checks.registry, for views/overview.py."""

from labutils.course import lessons
from labutils.course.checks import registry
from labutils.course.checks.task import Task


def by_lesson() -> dict[str, list[type[Task]]]:
    return {number: registry.list_tasks(lesson) for number, lesson in lessons.LESSONS.items()}
