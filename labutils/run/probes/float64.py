"""In a rehearsal, measure what a script loses where the card gives it float32 for float64.

Each such operator is computed a second time, in true float64, and the two results are compared.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage

from labutils.rehearsal.device import memory
from labutils.rehearsal.device.card import Card
from labutils.rehearsal.schemas import FindingKind
from labutils.run.probes import stack, summaries
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import Detail, Location

_HARMFUL_ERROR = 1e-3
"""As a share of the result. Plain rounding to float32 is ten thousand times smaller."""


class _Exact(NamedTuple):
    values: Tensor
    """What a storage would hold in true float64."""
    location: Location
    """The line that asked for float64."""


def _is_close(values: Tensor, exact: Tensor) -> bool:
    """A tensor may hold Inf or NaN in both forms."""
    error = (values.double() - exact).nan_to_num(0.0).abs().max()
    return bool(error <= _HARMFUL_ERROR * exact.nan_to_num(0.0, 0.0, 0.0).abs().max())


def _view_like(values: Tensor, host: Tensor) -> Tensor:
    return values.as_strided(host.shape, host.stride(), host.storage_offset())


def _widen_storage(host: Tensor) -> Tensor:
    return host.new_empty(0).set_(host.untyped_storage()).to(torch.float64, copy=True)


class Float64Probe:
    """All its tensors are the host's views of the device's."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._exact: WeakKeyDictionary[UntypedStorage, _Exact] = WeakKeyDictionary()
        self._expected: list[Tensor] = []
        self._origin: Location | None = None

    def _copy_exactly(self, host: Tensor) -> Tensor:
        exact = self._exact.get(host.untyped_storage())
        length = host.untyped_storage().nbytes() // host.element_size()
        if not exact or len(exact.values) != length or not host.is_floating_point():
            return host.clone()
        self._origin = self._origin or exact.location
        values = _view_like(exact.values, host)
        # A collective may have changed the tensor since.
        return values.clone() if host.numel() and _is_close(host, values) else host.clone()

    def compute(self, call: Callable[..., object], args: object, kwargs: dict[str, object]) -> None:
        """Compute an operator in true float64, before it runs on the device."""
        self._origin = None
        with contextlib.suppress(Exception):  # if it is the script's error, the device raises it
            named = {name: memory.map_tensors(self._copy_exactly, v) for name, v in kwargs.items()}
            result = call(*memory.map_tensors(self._copy_exactly, args), **named)
            self._expected = list(summaries.find_tensors(result))

    def is_needed(self, tensors: list[Tensor], dtype: object) -> bool:
        """These tensors are the device's."""
        if dtype is torch.float64:
            return True
        if not self._card.has_float64:
            return any(tensor.dtype is torch.float64 for tensor in tensors)
        return bool(self._exact) and any(memory.get_host_storage(t) in self._exact for t in tensors)

    def check(self, results: list[Tensor]) -> None:
        expected, self._expected = self._expected, []
        for result, exact in zip(results, expected, strict=False):
            if exact.dtype is not torch.float64 or exact.shape != result.shape or not exact.numel():
                continue
            location = self._origin or stack.locate_caller_or_script()
            if not _is_close(result, exact):
                here = stack.locate_caller_or_script()
                where = "here" if here == location else f"at {here}"
                message = f"A result {where} is wrong without float64. {self._card.float64_hint}"
                kind, detail = FindingKind.FLOAT64, Detail.WRONG_RESULT
                get_recorder().add(kind, message, location, key=detail, detail=detail)
            elif 0 not in result.stride() and result.is_floating_point():
                known = self._exact.get(result.untyped_storage())
                is_part = known and len(known.values) > result.numel()
                values = known.values if known and is_part else _widen_storage(result)
                _view_like(values, result).copy_(exact)
                self._exact[result.untyped_storage()] = _Exact(values, location)
