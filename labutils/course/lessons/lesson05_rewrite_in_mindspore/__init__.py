"""Lesson 05: rewrite the script in MindSpore."""

from labutils.course.lessons import Lesson

LESSON = Lesson(
    "05_rewrite_in_mindspore",
    always="npu",
    framework="mindspore",
    scripts=("train_cpu.py", "train_mindspore.py", "train_resnet50_mindspore.py"),
)
