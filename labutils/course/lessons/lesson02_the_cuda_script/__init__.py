"""Lesson 02: the CUDA script that the later lessons port."""

from labutils.course.lessons import Lesson

LESSON = Lesson("02_the_cuda_script", cuda_or_cpu=True, scripts=("train_cpu.py", "train_cuda.py"))
