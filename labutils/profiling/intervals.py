"""Sets of moments, held as sorted intervals that neither touch nor overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def _split_blocks(length: int) -> list[slice]:
    """Working a block at a time keeps the temporary arrays small."""
    return [slice(start, start + 2**16) for start in range(0, length, 2**16)]


@dataclass(frozen=True)
class Intervals:
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def union(cls, starts: ArrayLike, ends: ArrayLike) -> "Intervals":
        return cls.join([starts], [ends])

    @classmethod
    def join(cls, starts: Sequence[ArrayLike], ends: Sequence[ArrayLike]) -> "Intervals":
        """Unite several lists, in place where possible: they may be very long."""
        first, last = np.concatenate([[], *starts]), np.concatenate([[], *ends])
        first.sort()
        last.sort()
        if len(first):
            # Sorted apart, the k-th end comes before the next start just where nothing is running.
            gap = first[1:] > last[:-1]
            if not gap.all():
                first = first[np.r_[True, gap]]
                last = last[np.r_[gap, True]]
        return cls(first, last).select(last > first)

    def select(self, keep: np.ndarray) -> "Intervals":
        return self if keep.all() else Intervals(self.starts[keep], self.ends[keep])

    def __len__(self) -> int:
        return len(self.starts)

    def __or__(self, other: "Intervals") -> "Intervals":
        if not self or not other:
            return self or other
        return self.join([self.starts, other.starts], [self.ends, other.ends])

    def __invert__(self) -> "Intervals":
        return Intervals(np.r_[-np.inf, self.ends], np.r_[self.starts, np.inf])

    def __and__(self, other: "Intervals") -> "Intervals":
        if not self or not other:
            return other if self else self
        # An overlap runs from a start of one that lies in the other, to the first end after it.
        starts = np.r_[
            self.starts[other.contains(self.starts)],
            other.starts[self.contains(other.starts, with_start=False)],
        ]
        starts.sort()
        ends = np.empty_like(starts)
        for block in _split_blocks(len(starts)):
            both = (
                one.ends[one.ends.searchsorted(starts[block], "right")] for one in (self, other)
            )
            ends[block] = np.minimum(*both)
        return Intervals(starts, ends)

    def __sub__(self, other: "Intervals") -> "Intervals":
        return self & ~other if other else self

    @property
    def total(self) -> float:
        return float((self.ends - self.starts).sum())

    def contains(self, moments: np.ndarray, with_start: bool = True) -> np.ndarray:
        """Say of each moment whether it is in an interval. An interval's end is not."""
        inside = np.empty(len(moments), bool)
        for block in _split_blocks(len(moments)):
            begun = self.starts.searchsorted(moments[block], "right" if with_start else "left")
            inside[block] = begun > self.ends.searchsorted(moments[block], "right")
        return inside

    def select_touching(self, other: "Intervals") -> "Intervals":
        """Return those intervals, whole, that touch one of the other's."""
        meets = np.empty(len(self), bool)
        for block in _split_blocks(len(self)):
            begun = other.starts.searchsorted(self.ends[block], "right")
            meets[block] = begun > other.ends.searchsorted(self.starts[block], "left")
        return self.select(meets)
