"""The checks of the exercises of lesson 11."""

import math
from collections.abc import Callable

from labutils.course.checks.exercise import Exercise
from labutils.course.checks.result import Wrong


def check_state_bytes(answer: Callable[[int, int, int], float]) -> None:
    cases = [
        (1000, 0, 1, "A trained weight has a gradient, and two numbers in AdamW: all in float32."),
        (0, 1000, 1, "A frozen weight is in bfloat16, and has no gradient or state."),
        (8000, 0, 8, "All four are sharded."),
        (40, 8000, 4, "Frozen weights are sharded too."),
    ]
    for trained, frozen, ranks, why in cases:
        got, right = answer(trained, frozen, ranks), (16 * trained + 2 * frozen) // ranks
        if not math.isclose(got, right):
            call = f"state_bytes({trained}, {frozen}, {ranks})"
            raise Wrong(f"{call} gave {got!r}, where {right} is right. {why}")


def check_rank_loss(answer: Callable[[float, int, int, int], float]) -> None:
    """Only the mean over the ranks is judged, since that is all that the gradients show."""
    for sums, counts in (([6.0, 2.0], [4, 4]), ([9.0, 1.0], [3, 7]), ([8.0, 1.0, 3.0], [2, 5, 9])):
        ranks, tokens = len(sums), sum(counts)
        losses = [answer(s, own, tokens, ranks) for s, own in zip(sums, counts, strict=True)]
        got, right = float(sum(losses)) / ranks, sum(sums) / tokens
        if not math.isclose(got, right, rel_tol=1e-5):
            raise Wrong(
                f"The ranks have summed losses of {sums}, over {counts} tokens. The mean of your "
                f"answers is {got:.4g}, and one process would have {right:.4g}."
            )


CHECKS = [Exercise(check_state_bytes), Exercise(check_rank_loss)]
