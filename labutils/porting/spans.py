"""Ranges in a text, its lines, and edits to it."""

import bisect
import itertools
import re
import sys
from collections.abc import Iterable
from typing import NamedTuple

NEWLINE = re.compile(r"\r\n|\r|\n")
Span = tuple[int, int]


class Spans:
    """A set of ranges in a text."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        ordered = sorted(spans)
        self._starts = [start for start, _ in ordered]
        self._furthest_ends = [0, *itertools.accumulate((end for _, end in ordered), max)]

    def __contains__(self, offset: int) -> bool:
        return self._furthest_ends[bisect.bisect_right(self._starts, offset)] > offset


def find_line_starts(text: str) -> list[int]:
    return [0, *(match.end() for match in NEWLINE.finditer(text))]


def skip(pattern: str, text: str, offset: int, end: int = sys.maxsize) -> int:
    """Return the offset after what the pattern matches there, which may be nothing."""
    found = re.compile(pattern).match(text, offset, end)
    return found.end() if found else offset


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit], origin: int = 0) -> str:
    """Make the edits to a text that begins at the offset `origin`.

    An edit that lies in text which another replaces goes with that text.
    """
    ordered = sorted(
        dict.fromkeys(edits), key=lambda e: (e.start, e.end > e.start, -e.end, bool(e.text))
    )
    pieces, done = [], 0
    for start, end, new in ordered:
        if start - origin >= done:
            pieces += [text[done : start - origin], new]
            done = end - origin
    return "".join(pieces) + text[done:]
