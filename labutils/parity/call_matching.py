"""Which module call of the candidate corresponds to which call of the reference?"""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from labutils.errors import BadInput
from labutils.parity.records import ModuleCall, TensorRecord
from labutils.parity.tensors import align_paths, flatten, max_abs

CallPairs = dict[ModuleCall, ModuleCall]
"""The candidate's calls, by the reference's."""
_SAMPLE_ELEMENTS = 16
_MAX_PAIRS = 25_000_000


class TensorPair(NamedTuple):
    """A tensor among two calls' results. One model may lack it."""

    name: str
    expected: TensorRecord | None
    actual: TensorRecord | None


def pair_outputs(reference: ModuleCall, candidate: ModuleCall) -> list[TensorPair]:
    a, b = reference.outputs, align_paths(reference.outputs, candidate.outputs)
    outputs = [TensorPair(f"output{path}", a.get(path), b.get(path)) for path in {**a, **b}]
    common = [pair for pair in outputs if pair.expected and pair.actual]
    a, b = reference.cache, candidate.cache
    cache = [TensorPair(f"output{path}", a[path], b[path]) for path in a if path in b]
    # An inner module may return extras, such as attention weights. The model itself may not.
    return common if reference.parent and common else outputs + cache


def pair_inputs(
    reference: ModuleCall, candidate: ModuleCall
) -> list[tuple[TensorRecord, TensorRecord]] | None:
    """The first tensor always counts. The rest do where both modules take them in the same way."""
    a, b = ([v for v in call.inputs.values() if v.data.ndim] for call in (reference, candidate))
    same_class = reference.layer.torch_class == candidate.layer.torch_class
    if same_class and not reference.layer.is_custom and len(a) != len(b):
        return None  # such as a mask that only one model passes
    return list(zip(a, b, strict=False))[:1] + [
        (value, other)
        for path, value in reference.inputs.items()
        if (other := candidate.inputs.get(path))
        and value.data.shape == other.data.shape
        and value.data.is_floating_point() == other.data.is_floating_point()
        # A mask's "minus infinity" is the least number of its own dtype.
        and not (max_abs(value.data) > 6e4 and torch.equal(value.data == 0, other.data == 0))
    ]


def _identify(call: ModuleCall) -> Hashable:
    return call.key, call.layer.torch_class


def has_same_structure(reference: list[ModuleCall], candidate: list[ModuleCall]) -> bool:
    """Did both models make the same calls of the same modules, in whatever order?"""
    a, b = ({_identify(call) for call in calls if call.parent} for calls in (reference, candidate))
    return a == b


def _find_equal_pairs(rows: Sequence[Hashable], columns: Sequence[Hashable]) -> np.ndarray:
    codes: dict[Hashable, int] = {}
    a, b = (np.array([codes.setdefault(x, len(codes)) for x in axis]) for axis in (rows, columns))
    return a[:, None] == b[None, :]


def _sample_first_tensor(values: dict[str, TensorRecord]) -> tuple[Hashable, np.ndarray]:
    first = next((value.data for value in values.values() if value.data.numel()), None)
    if first is None:
        return object(), np.zeros(_SAMPLE_ELEMENTS, np.float32)
    data = flatten(first)
    places = torch.from_numpy(np.random.RandomState(0).randint(len(data), size=_SAMPLE_ELEMENTS))
    return first.shape, data[places].float().nan_to_num(0, 0, 0).numpy()


def _find_best_path(score: np.ndarray) -> list[tuple[int, int]]:
    """Find the pairs, in order on both axes, with the highest total. The earliest win a tie."""
    total = np.zeros((len(score) + 1, score.shape[1] + 1), np.int32)
    for i, row in enumerate(score):
        total[i + 1, 1:] = np.maximum.accumulate(np.maximum(total[i, 1:], total[i, :-1] + row))
    path, (i, j) = [], score.shape
    while i and j:
        if total[i, j] == total[i - 1, j]:
            i -= 1
        elif total[i, j] == total[i, j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            path.append((i, j))
    return path


def _align(reference: list[ModuleCall], candidate: list[ModuleCall], tolerance: float) -> CallPairs:
    """Equal results are the best evidence; then the same type, the same name, equal inputs."""
    if len(reference) * len(candidate) > _MAX_PAIRS:
        raise BadInput(
            f"The models are built differently, and make {len(reference)} and {len(candidate)} "
            "module calls: too many to match. Use a shorter input, or compare a part of each."
        )

    def score_equal(key: Callable[[ModuleCall], Hashable]) -> np.ndarray:
        return _find_equal_pairs([*map(key, reference)], [*map(key, candidate)])

    def score_close(key: Callable[[ModuleCall], dict[str, TensorRecord]]) -> np.ndarray:
        """Score every pair by a few samples: 0 for unlike, up to 1 for equal."""
        shapes, a = zip(*(_sample_first_tensor(key(c)) for c in reference), strict=True)
        other_shapes, b = zip(*(_sample_first_tensor(key(c)) for c in candidate), strict=True)
        samples = np.stack(b)
        errors = np.stack([np.abs(samples - x).max(1) / (np.abs(x).max() + 1e-30) for x in a])
        points = (errors <= tolerance) * np.float32(0.7) + (errors <= 0.02) * np.float32(0.3)
        return _find_equal_pairs(shapes, other_shapes) * points

    same_level = score_equal(lambda call: call.is_leaf)
    score = (80 * score_close(lambda call: call.outputs)).astype(np.int32)
    score += 20 * score_equal(lambda call: call.layer.type_name)
    score += 15 * score_equal(lambda call: call.layer.torch_name)
    score += 10 * ((score_close(lambda call: call.inputs) > 0.5) & same_level)
    score += same_level & (score > 0)
    return {reference[i]: candidate[j] for i, j in _find_best_path(score)}


def match_calls(
    reference: list[ModuleCall], candidate: list[ModuleCall], tolerance: float
) -> CallPairs:
    """Pair calls, in the reference's order. Results within `tolerance` count as equal."""
    pairs = {reference[-1]: candidate[-1]}
    if len(reference) > 1 and len(candidate) > 1 and not has_same_structure(reference, candidate):
        pairs |= _align(reference[:-1], candidate[:-1], tolerance)
    # Whatever is left goes by name: branches may run in either order.
    taken = set(pairs.values())
    free = {_identify(call): call for call in candidate if call not in taken}
    found = {call: pairs.get(call) or free.get(_identify(call)) for call in reference}
    return {call: other for call, other in found.items() if other}
