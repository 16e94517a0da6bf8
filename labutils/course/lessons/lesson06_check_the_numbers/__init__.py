"""Lesson 06: prove that a port computes what its original does."""

from labutils.course.lessons import Lesson

LESSON = Lesson("06_check_the_numbers")
