"""Lesson 00: the map of the course, and what a rehearsal proves."""

from labutils.course.lessons import Lesson

LESSON = Lesson("00_start_here")
