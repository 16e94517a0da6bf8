"""Combine two sets of changes to one text: a three-way merge, by lines and then by words."""

import difflib
import re
from collections.abc import Iterator, Sequence

_UNITS = (re.compile(rb"[^\n]*\n|[^\n]+"), re.compile(rb"[\w\x80-\xff]+|\W"))
"""Where both texts change the same lines, they may still change different words."""
_MAX_WORD_MERGE_BYTES = 10_000
"""Matching words takes quadratic time."""


def _match_positions(base: Sequence[bytes], other: Sequence[bytes]) -> dict[int, int]:
    blocks = difflib.SequenceMatcher(None, base, other, autojunk=False).get_matching_blocks()
    return {block.a + i: block.b + i for block in blocks for i in range(block.size)}


def _split(texts: Sequence[bytes], unit: re.Pattern[bytes]) -> Iterator[list[bytes]]:
    """Cut three texts into parts that correspond, at each unit that neither side has changed."""
    base, first, second = units = [unit.findall(text) for text in texts]
    in_first, in_second = _match_positions(base, first), _match_positions(base, second)
    starts = [0, 0, 0]
    for at in sorted(in_first.keys() & in_second.keys()):
        ends = [at, in_first[at], in_second[at]]
        yield [b"".join(one[i:j]) for one, i, j in zip(units, starts, ends, strict=True)]
        yield [base[at]] * 3
        starts = [end + 1 for end in ends]
    yield [b"".join(one[i:]) for one, i in zip(units, starts, strict=True)]


def merge(
    base: bytes, first: bytes, second: bytes, units: Sequence[re.Pattern[bytes]] = _UNITS
) -> bytes | None:
    """Return `base` with the changes of both other texts, or None if those conflict."""
    if first in (base, second):
        return second
    if second == base:
        return first
    texts = base, first, second
    if not units or (len(units) == 1 and max(map(len, texts)) > _MAX_WORD_MERGE_BYTES):
        return None
    merged = []
    for old, in_first, in_second in _split(texts, units[0]):
        if (part := merge(old, in_first, in_second, units[1:])) is None:
            return None
        merged.append(part)
    return b"".join(merged)
