"""In a rehearsal, count the matrix products on the device and on the CPU.

They show where the work is of a model that is written with no modules.
"""

import sys
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from labutils.rehearsal.device import private
from labutils.run.probes import models, stack
from labutils.run.probes.recorder import get_recorder, guard

OPERATORS = ("mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "convolution")


@guard
def count(name: str, device: str, tensors: Sequence[Tensor], result: Tensor) -> None:
    if device == "cpu" and stack.is_loading_data():
        return
    is_convolution = name == "convolution"
    row = tensors[1].shape[1:].numel() if is_convolution else tensors[-2].shape[-1]
    add(device, result.numel() * row, tensors)


def add(device: str, multiplications: int, tensors: Sequence[Tensor]) -> None:
    record = get_recorder().record
    record.products[device] = record.products.get(device, 0) + multiplications
    if not models.is_in_model() and any(tensor.requires_grad for tensor in tensors):
        models.add_work(device, multiplications)


def _make_counting_kernel(name: str) -> Callable[..., Tensor]:
    kernel = private.get_cpu_kernel(f"aten::{name}")

    @private.hide_from_dynamo
    def run(*args: object, **kwargs: object) -> Tensor:
        result = kernel(*args, **kwargs)
        # The stand-in, and our summaries, compute on the CPU too.
        if not private.is_in_backward() and not stack.is_ours(sys._getframe(0).f_back):
            count(name, "cpu", [arg for arg in args if torch.is_tensor(arg)], result)
        return result

    return run


def watch_cpu() -> None:
    for name in OPERATORS:
        private.register(f"aten::{name}", _make_counting_kernel(name), "CPU")
