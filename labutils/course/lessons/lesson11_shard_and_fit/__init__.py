"""Lesson 11: shard a model until it fits."""

from labutils.course.lessons import Lesson

LESSON = Lesson(
    "11_shard_and_fit",
    needs_vendor=True,
    cards=2,
    needs_llm=True,
    scripts=(
        "count_memory.py",
        "llama_steps.py",
        "measure_memory.py",
        "recipes.py",
        "train_accelerate.py",
        "train_sharded.py",
    ),
)
