"""Lesson 07: train on several cards."""

from labutils.course.lessons import Lesson

LESSON = Lesson("07_launch_distributed", cards=2, scripts=("train_ranks.py",))
