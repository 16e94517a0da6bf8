"""Lesson 08: find where the time goes."""

from labutils.course.lessons import Lesson

LESSON = Lesson("08_profile")
