"""Decode a file, cut it into units, and encode it again just as it was but for the edits."""

import bisect
import codecs
import difflib
import io
import itertools
import re
import tokenize
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from labutils.porting import notebook
from labutils.porting.finding import Finding, place
from labutils.porting.notebook import CellSegment
from labutils.porting.spans import Edit, apply_edits, find_line_starts
from labutils.porting.unit import CodeUnit

MAX_MIB = {"notebook": 50}
OTHER_MAX_MIB = 2
_RUN_AS_BYTES = ("python", "notebook", "shell", "docker", "make")
Sources = dict[int | None, str]
"""A notebook's code by the cell's number. Any other file has its whole text under None."""


@dataclass(frozen=True)
class ReadProblem:
    """Something that was not read."""

    path: str
    line: int | None
    message: str
    cell: int | None = None

    def __str__(self) -> str:
        return f"{place(self.path, self.line, self.cell)}: not read: {self.message}"


class PortProblem(ReadProblem):
    """A file that was read, and whose port was refused."""

    def __str__(self) -> str:
        return f"{place(self.path, self.line, self.cell)}: not ported: {self.message}"


@dataclass
class FileChange:
    """A file that a port changes, or adds."""

    path: Path
    original: bytes | None
    ported: bytes
    changes: list[tuple[int | None, str, str]] = field(default_factory=list)
    """The cell, and its text before and after."""
    encoding: str = "utf-8"

    def diff(self) -> Iterator[str]:
        """The lines of a unified diff, each with its own line end."""
        for cell, *texts in self.changes:
            name = f"{self.path}{f' (cell {cell})' if cell else ''}"
            old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in texts)
            source = "/dev/null" if self.original is None else name
            for line in difflib.unified_diff(old, new, source, name):
                yield line if line.endswith("\n") else f"{line}\n"
                if not line.endswith("\n") and not cell:
                    yield "\\ No newline at end of file\n"


def decode(content: bytes, kind: str) -> tuple[str, str]:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and kind not in _RUN_AS_BYTES:
        return content.decode("utf-16"), "utf-16"  # as PowerShell writes `pip freeze > FILE`
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content:
        raise ValueError("it is UTF-16 or binary, which cannot be run. Save it as UTF-8")
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    if kind not in ("python", "notebook"):  # any bytes pass through
        return content.decode(encoding, "surrogateescape"), encoding
    try:
        if kind == "python":
            encoding = tokenize.detect_encoding(io.BytesIO(content).readline)[0]
        return content.decode(encoding), encoding
    except (UnicodeDecodeError, SyntaxError, LookupError) as error:
        start = getattr(error, "start", 0)
        message = f"it is not {encoding}, or declares another encoding wrongly. Save it as UTF-8"
        raise SyntaxError(message, ("", content.count(b"\n", 0, start) + 1, 0, "")) from None


def make_problem(path: Path, error: Exception, cell: int | None = None) -> ReadProblem:
    message = getattr(error, "msg", None) or getattr(error, "strerror", None) or str(error)
    if isinstance(error, (RecursionError, MemoryError)):
        message = "it is nested more deeply than Python's parser allows"
    return ReadProblem(str(path), getattr(error, "lineno", None), message, cell)


UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OSError)


class SourceFile:
    """A file's code as it now is. A port makes a new `SourceFile` of it for each round of edits."""

    def __init__(self, path: Path, kind: str, sources: Sources) -> None:
        self.path, self.kind, self.sources = path, kind, sources
        self.problems: list[ReadProblem] = []
        self.units: dict[CodeUnit, list[tuple[int, CellSegment]]] = {}
        """Each with its segments, and the offsets in it at which they start."""
        self._line_starts: dict[int | None, list[int]] = {}
        if kind != "notebook":
            self._add(kind, [CellSegment(kind, None, 0, sources[None])])
            return
        shared: list[CellSegment] = []
        for number, text in sources.items():
            try:
                pieces = notebook.split_cell(number or 0, text)
            except SyntaxError as error:
                self.problems.append(make_problem(path, error, number))
                continue
            for piece in pieces:
                if piece.is_shared:
                    shared.append(piece)
                else:
                    self._add(piece.kind, [piece])
        self._add("python", shared, "\n")

    def _add(self, kind: str, pieces: list[CellSegment], ending: str = "") -> None:
        texts = [piece.text + ending for piece in pieces]
        starts = itertools.accumulate(map(len, texts), initial=0)
        unit = CodeUnit(self.path, kind, "".join(texts), len(self.units))
        self.units[unit] = list(zip(starts, pieces, strict=False))

    def _find_segment(self, unit: CodeUnit, offset: int) -> tuple[CellSegment, int]:
        """Find the segment at an offset in a unit, and that place's offset in the cell."""
        segments = self.units[unit]
        start, segment = segments[bisect.bisect_right(segments, offset, key=lambda s: s[0]) - 1]
        return segment, segment.start + offset - start

    def locate(self, unit: CodeUnit, offset: int) -> tuple[int | None, int, str]:
        """Return the cell, the line and that line's code, for an offset in a unit."""
        segment, at = self._find_segment(unit, offset)
        text = self.sources[segment.cell]
        if segment.cell not in self._line_starts:
            self._line_starts[segment.cell] = [*find_line_starts(text), len(text) + 1]
        starts = self._line_starts[segment.cell]
        line = bisect.bisect_right(starts, at)
        code = text[starts[line - 1] : min(starts[line], starts[line - 1] + 200)].strip()
        return segment.cell, line, code.encode(errors="replace").decode()

    def place_findings(self, unit: CodeUnit, findings: list[Finding]) -> list[Finding]:
        """Give a unit's findings their places. Return them in order, without repeats."""
        distinct: dict[Hashable, Finding] = {}
        for finding in sorted(findings, key=lambda finding: (finding.offset, finding.rule)):
            finding.path = str(self.path)
            finding.cell, finding.line, finding.code = self.locate(unit, finding.offset)
            finding.node = finding.removes = None  # so that the syntax tree can be freed
            distinct.setdefault((finding.waived, finding.to_stored()), finding)
        return list(distinct.values())

    def apply(self, edits: dict[CodeUnit, list[Edit]]) -> "SourceFile":
        by_cell: dict[int | None, list[Edit]] = defaultdict(list)
        for unit, own in edits.items():
            for edit in own:
                segment, start = self._find_segment(unit, edit.start)
                end = min(start + edit.end - edit.start, segment.start + len(segment.text))
                by_cell[segment.cell].append(Edit(start, end, edit.text))
        sources = {cell: apply_edits(text, by_cell[cell]) for cell, text in self.sources.items()}
        return SourceFile(self.path, self.kind, sources)


def _read_bytes(path: Path, kind: str) -> bytes:
    limit = MAX_MIB.get(kind, OTHER_MAX_MIB)
    with path.open("rb") as file:
        content = file.read(limit * 2**20 + 1)
    if len(content) > limit * 2**20:
        raise ValueError(f"it is over {limit} MiB")
    return content


def read(path: Path, kind: str) -> SourceFile:
    """Raises one of `UNREADABLE`."""
    text = "" if kind == "kernel" else decode(_read_bytes(path, kind), kind)[0]
    if kind == "notebook":
        cells = notebook.read_code_cells(text)
        return SourceFile(path, kind, {number: source for number, (source, _) in cells.items()})
    return SourceFile(path, kind, {None: text})


def encode_change(before: SourceFile, after: SourceFile) -> FileChange:
    """Encode the file with its new code. Raises one of `UNREADABLE`."""
    content = _read_bytes(before.path, before.kind)
    text, encoding = decode(content, before.kind)
    if text.encode(encoding, "surrogateescape") != content:
        raise ValueError(f"{encoding} would not give back the same bytes. Save it as UTF-8")
    is_notebook = before.kind == "notebook"
    new = notebook.replace_sources(text, after.sources) if is_notebook else after.sources[None]
    change = FileChange(before.path, content, new.encode(encoding, "surrogateescape"))
    # To `patch`, a byte order mark is part of the first line.
    mark = "\ufeff" if encoding == "utf-8-sig" and not is_notebook else ""
    for cell, old in before.sources.items():
        if after.sources[cell] != old:
            change.changes.append((cell, mark + old, mark + after.sources[cell]))
    if not is_notebook and encoding != "utf-16":
        change.encoding = encoding.removesuffix("-sig")
    return change
