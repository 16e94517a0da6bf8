"""How large an operator's result will be, for those that can give far more than they are given.

Knowing it beforehand lets the device run out of memory before this computer does.
"""

import math
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor

Estimator = Callable[[Sequence[Any], torch.dtype | None, Sequence[Tensor]], int]
"""Takes a call's arguments, its `dtype` and its device tensors. Gives a lower bound in bytes."""


def _estimate_new(shape: Sequence[int], dtype: torch.dtype | None, like: Sequence[Tensor]) -> int:
    dtype = dtype or (like[0].dtype if like else torch.get_default_dtype())
    return math.prod(shape) * dtype.itemsize


def _estimate_product(args: object, dtype: object, tensors: Sequence[Tensor]) -> int:
    if len(tensors) < 2 or not tensors[-1].dim():
        return 0
    left, right = tensors[-2:]
    return math.prod(left.shape[:-1]) * right.shape[-1] * left.element_size()


def _estimate_broadcast(args: object, dtype: object, tensors: Sequence[Tensor]) -> int:
    """Count one byte an element, since a comparison gives no more."""
    if len(tensors) == 1:
        return tensors[0].numel()
    axes = zip_longest(*(reversed(tensor.shape) for tensor in tensors), fillvalue=1)
    return math.prod(0 if 0 in sizes else max(sizes) for sizes in axes)


def _estimate_arithmetic(args: object, dtype: object, tensors: Sequence[Tensor]) -> int:
    width = max(tensors, key=Tensor.dim).element_size() if tensors else 0
    return _estimate_broadcast(args, dtype, tensors) * width


def choose_estimator(
    name: str, schema: torch.FunctionSchema, tags: Sequence[torch.Tag]
) -> Estimator | None:
    if schema.is_mutable:
        return None
    names = [argument.name for argument in schema.arguments]
    if "size" in names and "device" in names:
        position = names.index("size")
        return lambda args, dtype, tensors: _estimate_new(args[position], dtype, tensors)
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        return _estimate_product
    if name == "repeat":
        return lambda args, dtype, tensors: math.prod(args[1]) * args[0].nbytes
    if name in ("clone", "_to_copy") or name.endswith("_like"):
        return lambda args, dtype, tensors: args[0].numel() * (dtype or args[0].dtype).itemsize
    if name in ("add", "sub", "mul", "div"):
        return _estimate_arithmetic
    return _estimate_broadcast if torch.Tag.pointwise in tags else None
