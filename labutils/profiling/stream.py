"""Read a Chrome trace's events one at a time, so that the file never has to fit in memory."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from labutils.errors import BadInput

CHUNK_BYTES = 2**20
MAX_VALUE_CHARACTERS = 32 * 2**20
"""In one event, or in one other member of the file's outer object."""
_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_NOT_SEPARATOR = re.compile(r"[^ \t\r\n,]")
_OTHER_FORMATS = {
    b"SQLite format 3": "an SQLite database. Give the profiler export_type Text",
    b"PK\x03\x04": "a zip archive or a checkpoint. Unpack an archive first",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the trace with `git lfs pull`",
}


class _JsonReader:
    """A window on the file's text, which moves forward as values are taken."""

    def __init__(self, path: Path, file: io.BufferedIOBase, advance: Callable[[], None]) -> None:
        self._path, self._file, self._advance = path, file, advance
        head = file.read(512)
        for magic, what in _OTHER_FORMATS.items():
            if head.startswith(magic):
                raise BadInput(f"{path} is not a profiler's trace: it is {what}.")
        if head[257:262] == b"ustar":
            raise BadInput(f"{path} is a tar archive, not a trace. Unpack it first.")
        self._decoder = codecs.getincrementaldecoder(json.detect_encoding(head))("replace")
        # Not strict: profilers write raw line ends and tabs into names and call stacks.
        self._decode = json.JSONDecoder(strict=False).raw_decode
        self._text, self._at, self._passed = self._decoder.decode(head), 0, 0

    def _read_more(self) -> bool:
        """At least double what is left, so that a long value is parsed only a few times."""
        chunk = self._file.read(max(CHUNK_BYTES, len(self._text) - self._at))
        if chunk:
            self._passed += self._at
            self._text, self._at = self._text[self._at :] + self._decoder.decode(chunk), 0
            self._advance()
        return bool(chunk)

    def peek(self, wanted: re.Pattern[str] = _NOT_SPACE) -> str:
        """Return the next character that matters, or none at the end of the file."""
        while True:
            if found := wanted.search(self._text, self._at):
                self._at = found.start()
                return found[0]
            self._at = len(self._text)
            if not self._read_more():
                return ""

    def take(self, character: str) -> None:
        if self.peek() != character:
            raise self._make_error(f"Expecting {character!r}", self._at, cut=not self.peek())
        self._at += 1

    def read_value(self) -> object:
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut and len(self._text) - self._at > MAX_VALUE_CHARACTERS:
                    raise BadInput(
                        f"{self._path} is not a profiler's trace: one value in it is over "
                        f"{MAX_VALUE_CHARACTERS // 2**20} MiB."
                    ) from None
                if not cut or not self._read_more():
                    raise self._make_error(error.msg, error.pos, cut) from None
            except (ValueError, RecursionError) as error:
                raise self._make_error(str(error)[:60], self._at, cut=False) from None
            else:
                # A number at the window's edge may go on beyond it.
                if end < len(self._text) - 2 or not self._read_more():
                    self._at = end
                    return value

    def _make_error(self, why: str, at: int, cut: bool) -> BadInput:
        if cut:
            return BadInput(
                f"{self._path} is cut short: its JSON ends early. Was the run killed before the "
                "profiler had finished writing, or was a copy interrupted?"
            )
        return BadInput(f"{self._path} is damaged: {why} at character {self._passed + at:,}.")


def _read_array(text: _JsonReader) -> Iterator[object]:
    text.take("[")
    while text.peek(_NOT_SEPARATOR) != "]":
        yield text.read_value()
    text.take("]")


def _read_document(path: Path, text: _JsonReader, header: dict[str, bool]) -> Iterator[object]:
    first = text.peek()
    if not first:
        raise BadInput(f"{path} is empty. Did the profiler finish writing it?")
    if first == "[":  # Huawei's files are a bare array
        yield from _read_array(text)
    elif first == "{":
        text.take("{")
        while text.peek(_NOT_SEPARATOR) != "}":
            key = str(text.read_value())
            text.take(":")
            if text.peek() == "[" and key == "traceEvents":
                header[key] = True
                yield from _read_array(text)
            else:
                header[key] = bool(text.read_value())
        text.take("}")
        if "traceEvents" not in header:
            raise BadInput(f'{path} is JSON, but not a profiler\'s trace: it has no "traceEvents".')
    else:
        hint = " Give the folder that holds it." if path.suffix == ".csv" else ""
        raise BadInput(f"{path} is not a profiler's trace: it is not a JSON object or array.{hint}")
    if text.peek():
        raise BadInput(f"{path} has more text after its JSON ends. Were two files joined?")


def read_events(
    path: Path, header: dict[str, bool], progress: Callable[[float], None] = lambda part: None
) -> Iterator[object]:
    """Yield each event. `header` learns the file's other members, and which are not empty."""
    try:
        with io.BufferedReader(io.FileIO(path)) as raw:
            size = path.stat().st_size  # zero for a pipe
            file = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            text = _JsonReader(path, file, lambda: progress(raw.tell() / size if size else 0))
            yield from _read_document(path, text, header)
    except EOFError:
        raise BadInput(f"{path} is cut short: its gzip stream ends early.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadInput(f"{path} is a damaged gzip file: {error}.") from None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
