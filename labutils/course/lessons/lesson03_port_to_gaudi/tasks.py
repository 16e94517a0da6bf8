"""The task of lesson 03."""

from labutils.course.checks.port import PortTask
from labutils.course.lessons.lesson03_port_to_gaudi import LESSON


class PortToGaudi(PortTask):
    lesson = LESSON
    name = "port_to_gaudi"


CHECKS = [PortToGaudi]
