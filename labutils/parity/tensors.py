"""Any framework's tensors on the host, and how far apart two of them are."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

T = TypeVar("T")
_CHUNK_ELEMENTS = 1 << 18  # the difference stays in the cache, and is never allocated whole


class Gap(NamedTuple):
    absolute: float
    relative: float
    """`absolute` over the reference's largest finite magnitude."""


INFINITE_GAP = Gap(math.inf, math.inf)


def is_tensor(item: object) -> bool:
    return isinstance(item, (torch.Tensor, np.ndarray, np.generic)) or hasattr(item, "asnumpy")


def get_dtype_name(item: object) -> str:
    return str(getattr(item, "dtype", type(item).__name__)).rpartition(".")[2].lower()


def to_host(item: Any) -> torch.Tensor:
    """Convert any framework's tensor to a plain one on the CPU, which may share its memory."""
    if isinstance(item, torch.Tensor):
        tensor = item.detach().cpu()
        if tensor.is_nested:
            return torch.nested.to_padded_tensor(tensor, 0.0)
        if tensor.is_quantized:
            return tensor.dequantize()
        return tensor if tensor.layout is torch.strided else tensor.to_dense()
    if hasattr(item, "asnumpy"):
        item = (item.float() if get_dtype_name(item) == "bfloat16" else item).asnumpy()
    return torch.from_numpy(np.require(item, requirements=["C", "W"]))


def _is_cache(item: object) -> bool:
    """A cache holds the keys and values that a Hugging Face model returns, or one layer's."""
    return hasattr(item, "__dict__") and any("Cache" in c.__name__ for c in type(item).__mro__)


def iter_leaves(tree: object, path: str = "", caches: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each tensor or number in tuples, lists, mappings and dataclasses, with its path."""
    if is_tensor(tree) or isinstance(tree, (int, float)):
        yield path, tree
    elif isinstance(tree, Mapping):
        for key, item in tree.items():
            yield from iter_leaves(item, f"{path}[{str(key)!r}]", caches)
    elif isinstance(tree, (tuple, list)):
        for index, item in enumerate(tree):
            yield from iter_leaves(item, f"{path}[{index}]", caches)
    elif dataclasses.is_dataclass(tree):
        fields = {f.name: getattr(tree, f.name) for f in dataclasses.fields(tree)}
        yield from iter_leaves(fields, path, caches)
    elif caches and _is_cache(tree):
        yield from iter_leaves(vars(tree), path, caches)


def map_tensors(tree: object, convert: Callable[[Any], object]) -> Any:
    """Copy nested inputs, with each tensor converted."""
    if is_tensor(tree):
        return convert(tree)
    if isinstance(tree, Mapping):
        return {key: map_tensors(item, convert) for key, item in tree.items()}
    if isinstance(tree, (tuple, list)):
        items = [map_tensors(item, convert) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        fields = {f.name: getattr(tree, f.name) for f in dataclasses.fields(tree) if f.init}
        return dataclasses.replace(tree, **map_tensors(fields, convert))
    if _is_cache(tree):  # a run adds to it
        tree = copy.copy(tree)
        vars(tree).update(map_tensors(vars(tree), convert))
    return tree


def align_paths(like: Mapping[str, object], leaves: dict[str, T]) -> dict[str, T]:
    """Give `leaves` the paths of `like`: by key where both have keys, and else by position."""
    # A path into a dict holds a quoted key, as in `['logits']`. One into a tuple holds none.
    both_have_keys = all("'" in "".join(paths) for paths in (like, leaves))
    if both_have_keys or like.keys() == leaves.keys():
        return leaves
    return dict(zip([*like, *list(leaves)[len(like) :]], leaves.values(), strict=False))


def flatten(tensor: torch.Tensor) -> torch.Tensor:
    """Return it in one dimension, and in a real dtype in which a difference is safe to take."""
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    if tensor.dtype not in (torch.float32, torch.float64):
        tensor = tensor.float() if tensor.is_floating_point() else tensor.double()
    return tensor.reshape(-1)


def max_abs(tensor: torch.Tensor) -> float:
    """Return the largest finite magnitude."""
    tensor = flatten(tensor)
    if not tensor.numel():
        return 0.0
    low, high = (float(end) for end in torch.aminmax(tensor))
    return max(-low, high) if math.isfinite(high - low) else max_abs(tensor[tensor.isfinite()])


def is_undefined(tensor: torch.Tensor) -> bool:
    """Does it hold NaN or +Inf? -Inf is how a mask is written."""
    return bool(tensor.numel()) and not float(flatten(tensor).max()) < math.inf


def mean_abs(tensor: torch.Tensor) -> float:
    """Return the mean magnitude, with NaN and Inf as zero."""
    return float(flatten(tensor).abs().nan_to_num_(0, 0, 0).mean())


def measure_gap(expected: torch.Tensor, actual: torch.Tensor, floor: float = 0.0) -> Gap:
    """NaN and Inf agree only with themselves. `floor` is the least magnitude to divide by."""
    if expected.shape != actual.shape or expected.is_complex() != actual.is_complex():
        return INFINITE_GAP
    are_integers = not any(t.is_floating_point() or t.is_complex() for t in (expected, actual))
    a, b, largest = flatten(expected), flatten(actual), 0.0
    buffer = torch.empty(min(len(a), _CHUNK_ELEMENTS), dtype=torch.result_type(a, b), device="cpu")
    for start in range(0, len(a), _CHUNK_ELEMENTS):
        x, y = a[start : start + _CHUNK_ELEMENTS], b[start : start + _CHUNK_ELEMENTS]
        low, high = (float(end) for end in torch.aminmax(torch.sub(x, y, out=buffer[: len(x)])))
        if not math.isfinite(high - low):
            same = (x == y) | (x.isnan() & y.isnan())
            low, high = 0.0, float(torch.where(same, 0, x - y).abs().max())
            if not math.isfinite(high):
                return INFINITE_GAP
        largest = max(largest, -low, high)
    if not largest:
        return Gap(0.0, 0.0)
    # Integers are not rounded, so that one part in a million is as wrong as any other.
    return Gap(largest, largest / (1.0 if are_integers else max(max_abs(a), floor) or 1.0))
