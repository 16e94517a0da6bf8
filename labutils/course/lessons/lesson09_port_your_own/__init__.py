"""Lesson 09: port the reader's own script."""

from labutils.course.lessons import Lesson

LESSON = Lesson("09_port_your_own", needs_vendor=True, scripts=("train_transformer_cuda.py",))
