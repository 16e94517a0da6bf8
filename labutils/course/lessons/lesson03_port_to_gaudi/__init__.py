"""Lesson 03: port the CUDA script to a Gaudi."""

from labutils.course.lessons import Lesson

LESSON = Lesson("03_port_to_gaudi", always="hpu", scripts=("train_cuda.py", "train_hpu.py"))
