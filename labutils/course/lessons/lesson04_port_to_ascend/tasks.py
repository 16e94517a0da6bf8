"""The task of lesson 04."""

from labutils.course.checks.port import PortTask
from labutils.course.lessons.lesson04_port_to_ascend import LESSON


class PortToAscend(PortTask):
    lesson = LESSON
    name = "port_to_ascend"


CHECKS = [PortToAscend]
