"""Text as people paste or save it, as a stream of clean UTF-8."""

import contextlib
import gzip
import sys
import zlib
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import cast

from labutils.errors import BadInput
from labutils.system import text

CHUNK = 1 << 18
_LONGEST_COLOUR = 64
_NOT_TEXT = {
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"%PDF-": "a PDF",
    b"PK\x03\x04": "a zip archive or an office document",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"\x7fELF": "a program or a core dump",
}
_LOOKALIKES = {"\0": "", "\ufeff": "", "\u200b": "", "\xa0": " ", "\u202f": " ", "\u3000": " "}
_LOOKALIKES |= {"‘": "'", "’": "'", "“": '"', "”": '"', "\r\n": "\n"}


def describe_source(path: str | Path) -> str:
    return "Standard input" if str(path) == "-" else str(path)


def _read_chunks(path: str | Path) -> Iterator[bytes]:
    try:
        with contextlib.ExitStack() as stack:
            opened = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(path, "rb"))
            zipped = hasattr(opened, "peek") and (
                cast(BufferedReader, opened).peek(2).startswith(b"\x1f\x8b")
            )
            file = stack.enter_context(gzip.open(opened)) if zipped else opened
            while chunk := file.read(CHUNK):
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"Cannot read {describe_source(path)}: {reason}.") from None


def clean(pasted: str) -> str:
    """Without colour codes, and with plain spaces, quotes and line ends."""
    for odd, plain in _LOOKALIKES.items():
        pasted = pasted.replace(odd, plain)
    return text.strip_colours(pasted).replace("\ufffd", " ")  # a byte that was not text


def _split_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Blocks of bounded size. Each ends with a line, unless that line is longer than a chunk."""
    block = b""
    for chunk in chunks:
        if len(block) >= CHUNK:
            end = block.rfind(b"\n") + 1
            if len(block) - end > CHUNK:
                end = len(block) - _LONGEST_COLOUR
                end = max(end, block.rfind(b"\x1b", end))  # keep a colour code whole
            end -= end % 2  # and a character of UTF-16
            yield block[:end]
            block = block[end:]
        block += chunk
    yield block


def clean_chunks(chunks: Iterable[bytes], name: str = "The text") -> Iterator[bytes]:
    for number, block in enumerate(_split_blocks(chunks)):
        if number == 0:
            for start, kind in _NOT_TEXT.items():
                if block.startswith(start):
                    raise BadInput(f"{name} is {kind}, not text. Save or paste the text itself.")
            # Elsewhere a lone carriage return redraws a progress bar, and is not a line of its own.
            only_returns = b"\n" not in block and len(block) < CHUNK
        lines = clean(text.decode(block))
        yield (lines.replace("\r", "\n") if only_returns else lines).encode()


def stream(path: str | Path) -> Iterator[bytes]:
    """A file, or standard input for "-". It may be gzipped."""
    return clean_chunks(_read_chunks(path), describe_source(path))


def stream_text(pasted: str) -> Iterator[bytes]:
    content = pasted.encode(errors="replace")
    return clean_chunks(content[start : start + CHUNK] for start in range(0, len(content), CHUNK))


def decode_piece(piece: bytes) -> str:
    """A piece of such a stream, which may begin or end in the middle of a character."""
    return text.strip_controls(piece.decode(errors="ignore"))
