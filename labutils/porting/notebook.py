"""Notebooks: their cells as Python and shell, and new sources written into the JSON in place."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from labutils.porting import walk
from labutils.porting.python.module import parse
from labutils.porting.spans import Edit, Span, apply_edits, skip

_DECODER = json.JSONDecoder()
_MAGIC = re.compile(r"(\s*(?:[\w, ]+=\s*)?)([%!].*|\?.*|.*\?|(?:pip|cd|ls|conda) .*)", re.S)
_RUNS_PYTHON = re.compile(r"%(time|timeit|prun)\s+(-\w ?\d*\s+)*")
_PYTHON_CELLS = ("time", "timeit", "capture", "prun")
_CELL_KINDS = {"bash": "shell", "sh": "shell", "child": "python", "python": "python"}
_JsonMember = tuple[Any, int, int]
"""A JSON value, with its start and its end."""


def _read_members(text: str, at: int) -> Iterator[_JsonMember]:
    """Yield the values in the JSON array or object that opens at `at`. Keys count as values."""
    at += 1
    while text[at := skip(r"[\s,:]*", text, at)] not in "]}":
        value, end = _DECODER.raw_decode(text, at)
        yield value, at, end
        at = end


def _read_member(text: str, at: int, key: str) -> _JsonMember:
    members = list(_read_members(text, at))
    return {name[0]: value for name, value in zip(members[::2], members[1::2], strict=True)}[key]


class CellSegment(NamedTuple):
    """A stretch of a cell that is in one language. Any other file is one segment, of no cell."""

    kind: str
    cell: int | None
    start: int
    text: str
    is_shared: bool = False
    """It is Python that the kernel runs, so it shares its names with the other cells."""


def read_code_cells(text: str) -> dict[int, tuple[str, Span]]:
    """Read each source with its place in the JSON, by the cell's number. Raises `ValueError`."""
    try:
        kernel = json.loads(text).get("metadata", {}).get("kernelspec", {})
        if not str(kernel.get("language", "python")).lower().startswith("python"):
            return {}
        cells = {}
        _, start, _ = _read_member(text, text.index("{"), "cells")
        for number, (cell, at, _) in enumerate(_read_members(text, start), 1):
            if cell["cell_type"] == "code":
                source, start, end = _read_member(text, at, "source")
                cells[number] = "".join(source), (start, end)
        return cells
    except (KeyError, TypeError, AttributeError, IndexError):
        raise ValueError("it is JSON, but not a notebook of format 4") from None


def _mask_magics(number: int, source: str, magics: list[CellSegment]) -> str:
    """Make Python of the same length. Only a line that stops the parser is taken for a magic."""
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|\Z)", source)
    while True:
        try:
            parse("".join(lines))
            return "".join(lines)
        except SyntaxError as error:
            last = min(error.lineno or 1, len(lines)) - 1
            # A later line's odd quote or bracket can hide an earlier magic from the parser.
            suspects = [last, *(i for i in range(last) if re.match(r"\s*[%!]\w", lines[i]))]
            row = next((i for i in suspects if _MAGIC.fullmatch(lines[i].rstrip("\r\n"))), None)
            if row is None:
                raise
        end = row + 1
        while end < len(lines) and lines[end - 1].rstrip().endswith("\\"):
            end += 1
        whole = "".join(lines[row:end])
        lead, magic = _MAGIC.fullmatch(lines[row].rstrip("\r\n")).groups()  # type: ignore[union-attr]
        if timed := _RUNS_PYTHON.match(magic):
            lines[row] = lead + "0;".ljust(timed.end()) + lines[row][len(lead) + timed.end() :]
            continue
        command = re.match(r"!!?|%(?=pip|conda|run)|%(?:set_)?env\s+|(?=pip |conda )", magic)
        start = len(lead) + (command.end() if command else 0)
        # `%env NAME=value` takes one setting, which cannot be cut out or have others beside it.
        kind = "magic" if magic.startswith("%") and "run" not in magic[:4] else "shell"
        magics.append(CellSegment(kind, number, sum(map(len, lines[:row])) + start, whole[start:]))
        lines[row:end] = [re.sub(r"[^\r\n]", " ", line) for line in lines[row:end]]
        lines[row] = f"{lead}0{lines[row][len(lead) + 1 :]}"


def split_cell(number: int, source: str) -> list[CellSegment]:
    """Raises `SyntaxError`."""
    magic = re.match(r"\s*%%(\w+)([^\r\n]*)", source)
    found = [CellSegment("magic", number, magic.start(2), magic[2])] if magic else []
    start = magic.end() if magic else 0
    if magic is None or magic[1] in _PYTHON_CELLS:
        blank = re.sub(r"[^\r\n]", "#", source[:start])
        python = _mask_magics(number, blank + source[start:], found)
        return [CellSegment("python", number, 0, python, is_shared=True), *found]
    kind: str | None = _CELL_KINDS.get(magic[1], "other")
    if magic[1] in ("writefile", "file") and magic[2].strip():
        kind = walk.detect_kind(Path(magic[2].split()[-1]))
    if kind == "python":
        parse(source[start:])
    if kind in (None, "notebook") or magic[1] in ("markdown", "html", "latex"):
        return found
    return [*found, CellSegment(str(kind), number, start, source[start:])]


def _encode_source(old: str, new: str) -> str:
    """Write a cell's new source as JSON, in the form that the old JSON has."""
    if old[0] == '"':
        return json.dumps(new, ensure_ascii=old.isascii())
    old_items = list(_read_members(old, 0))
    spelled = {value: old[start:end] for value, start, end in old_items}
    lead, tail = old[1 : old_items[0][1]], old[old_items[-1][2] :]
    between = old[old_items[0][2] : old_items[1][1]] if len(old_items) > 1 else "," + (lead or " ")
    lines = re.findall(r"[^\n]*\n|[^\n]+", new)
    items = [spelled.get(line) or json.dumps(line, ensure_ascii=old.isascii()) for line in lines]
    return f"[{lead}{between.join(items)}{tail}" if items else "[]"


def replace_sources(text: str, sources: Mapping[int | None, str]) -> str:
    """Return the notebook, with new sources for the cells of these numbers."""
    edits = [
        Edit(start, end, _encode_source(text[start:end], sources[number]))
        for number, (source, (start, end)) in read_code_cells(text).items()
        if sources.get(number, source) != source
    ]
    return apply_edits(text, edits)
