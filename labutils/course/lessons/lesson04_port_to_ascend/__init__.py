"""Lesson 04: port the CUDA script to an Ascend."""

from labutils.course.lessons import Lesson

LESSON = Lesson("04_port_to_ascend", always="npu", scripts=("train_cuda.py", "train_npu.py"))
