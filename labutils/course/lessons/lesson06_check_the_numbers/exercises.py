"""The checks of the exercises of lesson 06."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from labutils.course.checks.exercise import Exercise, expect
from labutils.course.checks.result import Wrong

if TYPE_CHECKING:
    from torch import Tensor


def check_fused_arguments(answer: Callable[..., object]) -> None:
    import torch

    generator = torch.Generator().manual_seed(0)
    for width, dropout, scale in ((16, 0.25, None), (4, 0.0, None), (4, 0.1, 0.3), (9, 0.5, 2.0)):
        query = torch.randn(2, 3, 5, width, generator=generator)
        allowed = torch.rand(5, 5, generator=generator) < 0.5
        given = answer(query, allowed.clone(), dropout, scale)
        if not isinstance(given, Mapping):
            raise Wrong(f"It gave a {type(given).__name__}. Return the keywords as a dict.")
        expect("Listing the dict's keys", sorted(given), ["atten_mask", "keep_prob", "scale"])
        mask = given["atten_mask"]
        if not torch.is_tensor(mask) or mask.dtype not in (torch.bool, torch.uint8):
            raise Wrong("The operator takes a mask that is a tensor of bool or uint8.")
        if mask.shape not in ((5, 5), (1, 1, 5, 5), (2, 1, 5, 5), (2, 3, 5, 5)):
            raise Wrong(f"The mask came in as (5, 5), and went out as {tuple(mask.shape)}.")
        if (mask.bool() == allowed).any():
            raise Wrong("The operator would hide the wrong tokens. What does True mean to it?")
        for keyword, case, right in (
            ("keep_prob", f"dropout_p={dropout}", 1 - dropout),
            ("scale", f"scale={scale} and heads {width} wide", scale or width**-0.5),
        ):
            if given[keyword] is None or not math.isclose(given[keyword], right, rel_tol=1e-6):
                expect(f"With {case}, {keyword}", given[keyword], right)


def check_rms_norm(answer: Callable[[Tensor], Tensor]) -> None:
    import torch

    x = torch.randn(4, 64, generator=torch.Generator().manual_seed(0))
    for size in (1, 500, 1e-4, 0):
        half = (x * size).half()
        exact = half.double()
        wanted = exact / (exact.square().mean(-1, keepdim=True) + 1e-12).sqrt()
        got = answer(half.clone())
        expect("The result's dtype", got.dtype, torch.float16, "The next layer expects it.")
        expect("The result's shape", tuple(got.shape), tuple(x.shape))
        gap = float((got.double() - wanted).abs().max())
        if gap < 6e-3:
            continue
        if size == 0:
            why = "Keep the 1e-12, in a dtype that can hold it, or that is 0/0."
        elif size == 1 and gap < 0.02:
            why = "It is close, but rougher than float16. Remember that this chip has no bfloat16."
        elif not torch.allclose(answer(half.float()).double(), wanted, atol=1e-2):
            why = "It is wrong in float32 too, so the formula or its 1e-12 has changed."
        else:
            why = f"In float16 a square {'overflows' if size > 1 else 'underflows'}."
        raise Wrong(f"It is wrong for inputs near {size:g}. {why}")


def check_overflowed(answer: Callable[[list[Tensor]], object]) -> None:
    import torch

    for last, wanted, why in (
        (3.0, False, "Nothing overflowed."),
        (float("inf"), True, "That is how a GPU shows it."),
        (float("nan"), True, "Inf less Inf is NaN."),
        (65504.0, True, "That is how a saturating chip shows it."),
        (-65504.0, True, "It can overflow downwards too."),
        (60000.0, False, "That is large, but it fits."),
    ):
        for at in (1, 0):
            gradients = [torch.full((2, 2), 40000.0).half()]
            gradients.insert(at, torch.tensor([0.5, last]).half())
            given = answer(gradients)
            if isinstance(given, (list, tuple, Iterator)):
                raise Wrong("Give one True or False for the whole step, not one for each gradient.")
            expect(f"With {last} in gradient {at} of two, it", bool(given), wanted, why)


CHECKS = [Exercise(check_fused_arguments), Exercise(check_rms_norm), Exercise(check_overflowed)]
