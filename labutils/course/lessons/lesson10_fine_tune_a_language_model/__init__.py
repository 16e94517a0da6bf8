"""Lesson 10: fine-tune a language model."""

from labutils.course.lessons import Lesson

LESSON = Lesson(
    "10_fine_tune_a_language_model",
    needs_vendor=True,
    needs_llm=True,
    scripts=("finetune.py", "finetune_cuda.py", "small_llama.py"),
)
