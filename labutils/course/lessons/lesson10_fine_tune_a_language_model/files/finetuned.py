"""Load and call the model that lesson 10 fine-tuned, and record the shapes that it receives."""

import inspect
from typing import Any

import small_llama
import torch
from peft import PeftModel
from transformers import TrainingArguments

CARD = TrainingArguments().device
PROMPTS = [
    prompt
    for prompt, _ in small_llama.facts("On")[:8:2] + small_llama.facts("When you move to")[1:8:2]
]
"""Eight prompts, of several lengths."""
MAX_NEW_TOKENS = 16


def load(name: str = "") -> tuple[Any, Any]:
    """Return the model, on the CPU and with the adapter merged into it, and its tokenizer."""
    base, tokenizer = small_llama.load(name)
    model = PeftModel.from_pretrained(base, "adapter", torch_device="cpu").merge_and_unload()
    model.generation_config.update(  # so that `generate` always takes the most likely token
        do_sample=False,
        repetition_penalty=1.0,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    return model.eval(), tokenizer


def record_shapes(model: Any) -> set[object]:
    """Return a set. Each later call of the model adds the shapes of its input and cache to it."""
    shapes: set[object] = set()

    def add_shapes(module: Any, args: Any, kwargs: Any, output: Any) -> None:
        _, cache = output.values()  # the name of this field differs between releases
        shapes.add((kwargs["input_ids"].shape, cache.layers[0].keys.shape))

    model.register_forward_hook(add_shapes, with_kwargs=True)
    return shapes


@torch.no_grad()
def predict(model: Any, cache: Any, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    """Add tokens to a static cache, and return the most likely next token.

    `tokens` and `positions` have the shape 1 x length, and the result has the shape 1 x 1. A graph
    can record this function for one token, because the host then reads no tensor's value in it.
    """
    names = inspect.signature(model.forward).parameters  # these differ between releases
    options = {"cache" if "cache" in names else "past_key_values": cache}
    if "cache_position" in names:
        options["cache_position"] = positions[0]
    output = model(input_ids=tokens, position_ids=positions, **options)
    return output.logits[:, -1].argmax(dim=-1, keepdim=True)


def decode(tokenizer: Any, batch: Any, tokens: Any) -> str:
    """Return the prompt and the first new tokens, so that padding does not change the length."""
    end = batch.input_ids.shape[1] + MAX_NEW_TOKENS
    return tokenizer.decode(tokens[0, :end], skip_special_tokens=True)
