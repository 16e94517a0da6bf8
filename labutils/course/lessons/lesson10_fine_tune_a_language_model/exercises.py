"""The checks of the exercises of lesson 10."""

from collections.abc import Callable
from types import SimpleNamespace

from labutils.course.checks.exercise import Exercise, expect
from labutils.course.checks.result import Wrong

_MAX_TOKENS, _MAX_BUCKETS, _MIN_TOKENS = 4096, 12, 32


def check_bucket(answer: Callable[[int], int]) -> None:
    sizes: set[int] = set()
    for length in range(1, _MAX_TOKENS + 1):
        size = answer(length)
        call = f"bucket({length}) gave {size!r}"
        if isinstance(size, float):
            raise Wrong(f"{call}, but a length must be an integer.")
        if size < length:
            raise Wrong(f"{call}, which would cut the prompt short.")
        if size > max(2 * length, _MIN_TOKENS):
            raise Wrong(
                f"{call}, which is more than twice the prompt, and more than {_MIN_TOKENS}."
            )
        if size > _MAX_TOKENS:
            raise Wrong(f"{call}, but the model takes at most {_MAX_TOKENS} tokens.")
        sizes.add(int(size))
    if len(sizes) > _MAX_BUCKETS:
        raise Wrong(
            f"The lengths from 1 to {_MAX_TOKENS} get {len(sizes)} sizes, where {_MAX_BUCKETS} are "
            "allowed. Longer prompts can take larger steps."
        )


def check_cache_bytes(answer: Callable[[object, int, int], int]) -> None:
    for layers, heads, key_heads, width, batch, length, why in (
        (2, 4, 4, 16, 1, 64, "Each layer keeps keys and values, and each number takes 2 bytes."),
        (3, 8, 8, 32, 5, 100, "Each sequence of the batch has its own cache."),
        (32, 32, 8, 128, 16, 4096, "Only the key and value heads are kept, and they are fewer."),
    ):
        config = SimpleNamespace(
            num_hidden_layers=layers,
            num_attention_heads=heads,
            num_key_value_heads=key_heads,
            head_dim=width,
            hidden_size=heads * width,
        )
        call = (
            f"For {layers} layers, {heads} heads of width {width} and {key_heads} key heads, "
            f"cache_bytes(config, {batch}, {length})"
        )
        right = 2 * layers * batch * key_heads * length * width * 2
        expect(call, answer(config, batch, length), right, why)


CHECKS = [Exercise(check_bucket), Exercise(check_cache_bytes)]
