"""TRANSITION: checks.registry, for tests/released/test_interface.py."""

from labutils.course import lessons
from labutils.course.checks import registry

CHECKS = [e.name for lesson in lessons.LESSONS.values() for e in registry.list_exercises(lesson)]
