"""Split a pasted launch line into words, and quote words for a shell again.

A word is a string that holds its value, with no quoting. A *dynamic* word, such as
`--out="$DIR"/a`, has a value that only a shell can work out. It holds the value of its fixed start
(`--out=`), then a NUL, and then the rest exactly as it was typed. So options and variables are
read in one way, whichever kind of value they have. A pasted line cannot hold a NUL of its own.
"""

import re
import shlex
from collections.abc import Iterable

from labutils.errors import BadInput
from labutils.system import shell

MARK = "\0"
MAX_CHARACTERS = 100_000
_QUOTED = "\0"
"""Stands for quoted text in a word's outline, where only the unquoted characters matter."""
_OPERATORS = (
    (r"\|\|", "an alternative", "Give the launch command alone."),
    (r"\|", "a pipe", "Leave it out, and add it to the translated line."),
    (r"&?[<>]+&?", "a redirection", "Leave it out, and add it to the translated line."),
    (r"&", "a background job", "Leave it out, and add it to the translated line."),
    (r"[()]", "a subshell", "Quote it if it is meant for the script."),
)


def _make_dynamic(typed: str) -> str:
    if quoted := re.match(r'"([\w-]+=)', typed, re.A):
        return f'{quoted[1]}{MARK}"{typed[quoted.end() :]}'
    start = re.match(r"[\w-]+=|-[\w-]*|", typed, re.A)
    assert start is not None
    return f"{start[0]}{MARK}{typed[start.end() :]}"


def is_dynamic(word: str) -> bool:
    return MARK in word


def quote(word: str) -> str:
    """Return the text from which a shell makes this word."""
    start, mark, typed = word.partition(MARK)
    if mark and not start:
        return typed
    return shlex.quote(start) + typed


def quote_all(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))


def strip_marks(text: str) -> str:
    """Make a message that may hold dynamic words fit to print."""
    return text.replace(MARK, "")


def find_variables_read(words: Iterable[str]) -> set[str]:
    """Return the variables on which these words' values may depend."""
    typed = " ".join(word.partition(MARK)[2] for word in words)
    in_arithmetic = re.findall(r"\w+", typed.partition("$((")[2])
    return {*re.findall(r"\$\{?[#!]?(\w+)", typed), *in_arithmetic}


def _make_refusal(operator: str) -> BadInput:
    what, remedy = next(row[1:] for row in _OPERATORS if re.match(row[0], operator))
    return BadInput(f"Cannot carry over {what} ({operator}): only a shell can do that. {remedy}")


def _is_pattern(outline: str, sets_variable: bool) -> bool:
    """Has the word a tilde, a wildcard or braces that a shell expands?"""
    if outline.startswith("~") or (shell.ASSIGNMENT.match(outline) and re.search("[=:]~", outline)):
        return True
    if sets_variable:
        return False
    braced = outline.partition("{")[2].rpartition("}")[0]
    return bool(re.search(r"[*?]", outline) or re.search(r",|\.\.", braced))


def _clean(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"The command is over {MAX_CHARACTERS:,} characters long.")
    if "\0" in text:
        raise BadInput("The command holds a NUL character, so it is not text.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\r")
    return text.lstrip().removeprefix("$ ")  # a prompt, copied with the line


def split_commands(text: str) -> list[list[str]]:
    """Return the words of each command. Line ends, `;` and `&&` separate commands."""
    text = _clean(text) + "\n"
    found: list[list[str]] = [[]]
    at, in_prefix = 0, True
    while token := next(shell.tokenize(text, at), None):
        at = token.end
        if token.kind == "word" or token.text == "`":
            typed, at, expands = shell.read_whole_word(text, token.start)
            outline = "".join(p.text if p.kind == "bare" else _QUOTED for p in token.pieces)
            if quote := re.search("(?:^|=)([“”‘])", outline):
                raise BadInput(f"{quote[1]} is a typographic quote. Retype it as a plain one.")
            sets_variable = in_prefix and bool(shell.ASSIGNMENT.match(outline))
            is_builtin = typed in ("time", "exec") and not found[-1]
            if expands or is_builtin or _is_pattern(outline, sets_variable):
                found[-1].append(_make_dynamic(typed))
            else:
                found[-1].append(token.value)
            in_prefix = sets_variable or (in_prefix and typed == "export")
        elif token.kind == "newline" or token.text in (";", "&&"):
            found.append([])
            in_prefix = True
        elif token.kind == "operator":
            raise _make_refusal(token.text)
    return [command for command in found if command]
