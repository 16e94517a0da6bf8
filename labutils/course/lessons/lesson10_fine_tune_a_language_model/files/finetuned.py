"""Load the model that lesson 10 fine-tuned, and record the shapes that it receives."""

from typing import Any

import small_llama
from peft import PeftModel
from transformers import TrainingArguments

CARD = TrainingArguments().device
PROMPTS = [
    prompt
    for prompt, _ in small_llama.facts("On")[:8:2] + small_llama.facts("When you move to")[1:8:2]
]
"""Eight prompts, of several lengths."""


def load(name: str = "") -> tuple[Any, Any]:
    """Return the model, on the CPU and with the adapter merged into it, and its tokenizer."""
    base, tokenizer = small_llama.load(name)
    model = PeftModel.from_pretrained(base, "adapter", torch_device="cpu").merge_and_unload()
    model.generation_config.update(do_sample=False, pad_token_id=tokenizer.pad_token_id)
    return model.eval(), tokenizer


def record_shapes(model: Any) -> set[object]:
    """Return a set. Each later call of the model adds the shapes of its input and cache to it."""
    shapes: set[object] = set()

    def add_shapes(module: Any, args: Any, kwargs: Any, output: Any) -> None:
        _, cache = output.values()  # the name of this field differs between releases
        shapes.add((kwargs["input_ids"].shape, cache.layers[0].keys.shape))

    model.register_forward_hook(add_shapes, with_kwargs=True)
    return shapes


def decode(tokenizer: Any, batch: Any, tokens: Any) -> str:
    """Return the prompt and at most 16 new tokens, so that padding does not change the length."""
    return tokenizer.decode(tokens[0, : batch.input_ids.shape[1] + 16], skip_special_tokens=True)
