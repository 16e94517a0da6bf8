"""The one shell lexer. It finds words and operators, and expands nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from labutils.errors import BadInput

ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.S)
# Text copied from a web page may have no-break spaces, or spaces after a backslash.
_PIECE = re.compile(
    r"""(?P<continuation>\\[ \t]*\r?\n)
      | (?P<space>[ \t\u00a0]+)
      | (?P<newline>\r\n|\r|\n)
      | (?P<operator>&&|\|\||&?[<>]+&?|[;&|()`])
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*)"
      | \\(?P<escaped>.)
      | (?P<bare>[^ \t\u00a0\r\n;&|()`<>'"\\]+)
      | (?P<unclosed>.)""",
    re.X | re.S,
)
_COMMENT = re.compile(r"#[^\r\n]*")
_HERE_MARK = re.compile(r"""-?[ \t]*["'\\]?([A-Za-z_]\w*)["']?""")


class Piece(NamedTuple):
    """A part of a word."""

    kind: str
    """bare, single, double or escaped, by how it is quoted; unclosed for a lone quote."""
    text: str
    """Without its quotes."""

    @property
    def value(self) -> str:
        if self.kind == "double":
            return re.sub(r'\\([$`"\\])|\\\n', r"\1", self.text)
        return self.text


class Token(NamedTuple):
    kind: str
    """word, operator, newline, comment or here-document."""
    start: int
    text: str
    """As it stands in the source."""
    pieces: tuple[Piece, ...] = ()

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def value(self) -> str:
        """A word without its quoting."""
        return "".join(piece.value for piece in self.pieces)


def _read_word(text: str, start: int, ends_at: tuple[str, ...]) -> Token:
    pieces, at, end = [], start, start
    while (match := _PIECE.match(text, at)) and match.lastgroup not in ends_at:
        at, kind = match.end(), str(match.lastgroup)
        if kind != "continuation":
            pieces.append(Piece(kind, match[kind]))
            end = at
    return Token("word", start, text[start:end], tuple(pieces))


def _read_here_document(text: str, start: int, mark: str) -> Token:
    closing = re.compile(rf"^[ \t]*{mark}\r?$", re.M).search(text, start)
    return Token("here-document", start, text[start : closing.end() if closing else len(text)])


def tokenize(text: str, at: int = 0) -> Iterator[Token]:
    """Everything in a script but its spaces, from the position `at`."""
    mark = None
    while match := _PIECE.match(text, at):
        kind = str(match.lastgroup)
        if kind in ("space", "continuation"):
            at = match.end()
            continue
        if kind in ("operator", "newline"):
            token = Token(kind, at, match[0])
        elif comment := _COMMENT.match(text, at):
            token = Token("comment", at, comment[0])
        else:
            token = _read_word(text, at, ends_at=("space", "newline", "operator"))
        yield token
        at = token.end
        if token.text == "<<" and (opening := _HERE_MARK.match(text, at)):
            mark, at = opening[1], opening.end()
        elif kind == "newline" and mark:
            body = _read_here_document(text, at, mark)
            yield body
            mark, at = None, body.end


def split(line: str) -> list[str]:
    """The arguments for a program that no shell will start. Only spaces and quotes are special."""
    words, at = [], 0
    while match := _PIECE.match(line, at):
        at = match.end()
        if match.lastgroup not in ("space", "newline", "continuation"):
            word = _read_word(line, match.start(), ends_at=("space", "newline"))
            if any(piece.kind == "unclosed" for piece in word.pieces):
                raise BadInput(f"Cannot read {line!r}: it has no closing quotation.")
            words.append(word.value)
            at = word.end
    return words


_CLOSERS = {'"': '"', "`": "`", "$(": ")", "${": "}", "(": ")"}
_STEP = re.compile(r"\\[ \t]*\n|\\.|\$[$({]|.", re.S)
_EXPANSION = re.compile(r"`|\$(?:[\w@*#?!$({\[-]|\\\n)")
_SINGLE_QUOTED = re.compile(r"""'[^']*'|\$'(?:[^'\\]|\\.)*'""", re.S)


class WholeWord(NamedTuple):
    text: str
    """As it stands in the source, less its line continuations."""
    end: int
    expands: bool
    """Does it hold a variable, a command substitution or dollar quoting?"""


def read_whole_word(text: str, start: int) -> WholeWord:
    """The word at `start`. Unlike `tokenize`, this goes on through `$(a b)` and `${A:-a b}`."""
    steps: list[str] = []
    awaited: list[str] = []
    at, expands = start, False
    while match := _STEP.match(text, at):
        step, in_quotes = match[0], awaited[-1:] == ['"']
        if not awaited and step in " \t\u00a0\r\n;&|()<>":
            break
        if _EXPANSION.match(text, at) or (not in_quotes and text.startswith(("$'", '$"'), at)):
            expands = True
        if awaited and step == awaited[-1]:
            awaited.pop()
        elif not in_quotes and (quoted := _SINGLE_QUOTED.match(text, at)):
            step = quoted[0]
        elif step == "'" and not in_quotes:
            awaited.append(step)
        elif step in _CLOSERS and (step != "(" or awaited[-1] == ")"):
            awaited.append(_CLOSERS[step])
        at += len(step)
        is_continuation = step[0] == "\\" and step[-1] == "\n"
        if not is_continuation or (in_quotes and step != "\\\n"):
            steps.append(step)
    if awaited:
        what = "bracket" if awaited[0] in ")}" else "quote"
        raise BadInput(f"The {what} in {text[start : start + 30].strip()} is never closed.")
    return WholeWord("".join(steps), at, expands)
