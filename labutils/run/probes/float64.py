"""In a rehearsal, follow each float64 tensor, to see whether the card's float32 cost it anything.

A tensor that is only widened and moved loses nothing. One that is computed with does.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, UntypedStorage

from labutils.rehearsal.device import memory
from labutils.rehearsal.device.card import Card
from labutils.rehearsal.schemas import FindingKind
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import Detail, Location


class _Origin(NamedTuple):
    location: Location
    detail: Detail
    """What it means if the tensor is computed with."""


class Float64Probe:
    def __init__(self, card: Card) -> None:
        self._card = card
        self._rounded: WeakKeyDictionary[UntypedStorage, _Origin] = WeakKeyDictionary()
        """The tensors that the script takes for float64, and that hold float32."""

    def note_use(self, location: Location, whose: str = "") -> None:
        message = f"float64 on {self._card.name}{whose}. {self._card.float64_hint}"
        get_recorder().add(FindingKind.FLOAT64, message, location, key=whose)

    def check(
        self,
        location: Location,
        tensors: Sequence[Tensor],
        dtype: torch.dtype | None,
        results: list[Tensor],
        computes: bool,
    ) -> None:
        """See an operator that the reader's line called. `dtype` is the one that it asked for."""
        is_given = any(tensor.dtype is torch.float64 for tensor in tensors)
        if not self._rounded and not is_given and dtype is not torch.float64:
            return
        origins = (self._rounded.get(memory.get_host_storage(tensor)) for tensor in tensors)
        origin = next(filter(None, origins), None)
        if not origin and (is_given or dtype is torch.float64):
            self.note_use(location)
            origin = self._find_origin(location, tensors, results, is_given)
        if origin and computes:
            is_trained = any(tensor.requires_grad for tensor in tensors)
            message = f"float64 on {self._card.name}. {self._card.float64_hint}"
            detail = Detail.ROUNDED if is_trained else origin.detail
            get_recorder().add(
                FindingKind.FLOAT64, message, origin.location, key=detail, detail=detail
            )
        if origin and dtype in (None, torch.float64):
            for result in results:
                if result.dtype is torch.float64 or not computes:
                    self._rounded[result.untyped_storage()] = origin

    def _find_origin(
        self, location: Location, tensors: Sequence[Tensor], results: list[Tensor], is_given: bool
    ) -> _Origin | None:
        was_refused = not is_given and any(result.dtype is torch.float32 for result in results)
        if self._card.has_float64 and not was_refused:
            return None
        is_widened = bool(tensors) and not is_given
        return _Origin(location, Detail.ROUNDED if is_widened else Detail.ROUNDED_AS_GIVEN)
