"""Lesson 01: find the card, and the layer at fault."""

from labutils.course.lessons import Lesson

LESSON = Lesson("01_detect_devices")
