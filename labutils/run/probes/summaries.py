"""Reduce tensors to a `Summary`, on the host, with only PyTorch's public functions."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

import torch
from torch import Tensor

from labutils.run.trace import PROJECTIONS, Summary

_MOST_SAMPLED = 2048
"""Numbers of each tensor, at even distances. So a large model costs no more than a small one."""

read_values: Callable[[Tensor], Tensor] = Tensor.detach
"""Gives a tensor's values. A rehearsal has a way that adds nothing to the device's counts."""


def get_local_shard(weight: Tensor) -> Tensor:
    return weight.to_local() if hasattr(weight, "to_local") else weight


def find_tensors(value: object) -> Iterator[Tensor]:
    """Find those in a model's arguments or result, however they are nested."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (Mapping, list, tuple)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from find_tensors(item)


def read_all(tensors: Iterable[Tensor]) -> Iterator[Tensor]:
    """Yield the values of those that are dense and have any, as real numbers."""
    for tensor in map(get_local_shard, tensors):
        # A subclass that has its own operators, such as a fake tensor, may have no values.
        if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
            continue
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            continue
        is_dense = tensor.layout is torch.strided and not (tensor.is_nested or tensor.is_quantized)
        if is_dense and tensor.numel():
            values = read_values(tensor)
            yield torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


@cache
def _make_directions() -> Tensor:
    """Python promises this stream for every release and machine. PyTorch does not."""
    draw, length = random.Random(0).random, PROJECTIONS**-0.5
    signs = [length if draw() < 0.5 else -length for _ in range(_MOST_SAMPLED * PROJECTIONS)]
    return torch.tensor(signs, dtype=torch.float64, device="cpu").view(-1, PROJECTIONS)


def fold(tensors: Iterable[Tensor], onto: Tensor | None = None) -> Tensor | None:
    """Add samples of the tensors up into one short vector. Return None if there are none.

    The order of the tensors, and their layout in memory, make no difference.
    """
    for values in read_all(tensors):
        if onto is None:
            with torch.inference_mode(False):
                onto = _make_directions().new_zeros(_MOST_SAMPLED)
        stride = (values.numel() + _MOST_SAMPLED - 1) // _MOST_SAMPLED | 1  # odd, for every column
        sample = values.flatten() if stride == 1 else values.flatten()[::stride]
        if not sample.is_cpu or sample.element_size() == 1:  # PyTorch adds float8 to nothing
            sample = sample.cpu().double()
        onto[: sample.shape[0]].add_(sample, alpha=stride**0.5)
    return onto


def summarize(folded: Tensor | None) -> Summary | None:
    if folded is None:
        return None
    folded = folded.nan_to_num(math.nan, 0.0, 0.0)  # a mask may hold Inf
    norm = torch.linalg.vector_norm(folded).item()
    if not math.isfinite(norm):
        return Summary(0.0, [])
    return Summary(norm, (folded @ _make_directions()).tolist())


def read_number(number: float | Tensor) -> float:
    return read_values(number).item() if isinstance(number, Tensor) else float(number)
