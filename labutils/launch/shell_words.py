"""Split a pasted launch line into commands and words, and quote words for a shell again.

A word is a string that holds its value, with no quoting. A *dynamic* word, such as
`--out="$DIR"/a`, has a value that only a shell can work out. It holds the value of its fixed start
(`--out=`), then a NUL, and then the rest exactly as it was typed. So options and variables are
read in one way, whichever kind of value they have. A pasted line cannot hold a NUL of its own.
"""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

from labutils.errors import BadInput
from labutils.system import shell

MARK = "\0"
MAX_CHARACTERS = 100_000
_QUOTED = "\0"
"""Stands for quoted text in a word's outline, where only the unquoted characters matter."""
_SEPARATOR = re.compile(r"&&|\|[|&]?|[;&]")
_REDIRECTION = re.compile(r"(?:&>>?|(?:[0-9]*|\{\w+\})(?:<<<|<[&>]?|>[>&|]?))[ \t]*")
_COMPOUND = re.compile(r"if|for|while|until|case|select|function|coproc|\{|\[\[|!")


@dataclass
class Command:
    """One simple command of a line."""

    words: list[str] = field(default_factory=list)
    typed: list[str] = field(default_factory=list)
    """The same words, as they were typed."""
    redirections: list[str] = field(default_factory=list)
    """Each as it was typed, with its file."""
    in_prefix: bool = True
    """Would a next word of the form NAME=value set a variable?"""
    separator: str = ";"
    """The operator that follows it. A line end counts as `;`."""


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


def _is_pattern(outline: str, sets_variable: bool) -> bool:
    """Has the word a tilde, a wildcard or braces that a shell expands?"""
    if outline.startswith("~") or (shell.ASSIGNMENT.match(outline) and re.search("[=:]~", outline)):
        return True
    if sets_variable:
        return False
    braced = outline.partition("{")[2].rpartition("}")[0]
    return bool(re.search(r"[*?]|^[^=]*\[", outline) or re.search(r",|\.\.", braced))


def _clean(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"The command is over {MAX_CHARACTERS:,} characters long.")
    if "\0" in text:
        raise BadInput("The command contains a NUL character, so it is not text.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\r")
    return text.lstrip().removeprefix("$ ")  # a prompt, copied with the line


def _read_word(text: str, token: shell.Token, command: Command) -> int:
    """Add the word that starts with this token to the command, and return where it ends."""
    typed, end, expands = shell.read_whole_word(text, token.start)
    outline = "".join(p.text if p.kind == "bare" else _QUOTED for p in token.pieces)
    if quote := re.search("(?:^|=)([“”‘])", outline):
        raise BadInput(f"{quote[1]} is a typographic quote. Replace it with a plain quote.")
    if command.typed in ([], ["time"]) and _COMPOUND.fullmatch(typed):
        raise BadInput(f"Cannot translate the shell's `{typed}`. Give only the launch command.")
    sets_variable = command.in_prefix and bool(shell.ASSIGNMENT.match(outline))
    command.in_prefix = sets_variable or (command.in_prefix and typed == "export")
    is_builtin = typed in ("time", "exec") and not command.words
    needs_shell = expands or is_builtin or _is_pattern(outline, sets_variable)
    command.words.append(_make_dynamic(typed) if needs_shell else token.value)
    command.typed.append(typed)
    return end


def _read_redirection(text: str, operator: re.Match[str], command: Command) -> int:
    """Add the redirection to the command, and return where it ends."""
    file = next(shell.tokenize(text, operator.end()), None)
    if file and file.text[0] in "<>(":
        raise BadInput("Cannot translate a here-document or a process substitution. Use a file.")
    if not file or (file.kind != "word" and file.text != "`"):
        raise BadInput(f"The redirection {operator[0].strip()} names no file.")
    typed, end, _ = shell.read_whole_word(text, file.start)
    command.redirections.append(operator[0] + typed)
    return end


def split_commands(text: str) -> list[Command]:
    text = _clean(text) + "\n\n"  # the first may follow a backslash
    commands, command, at = [], Command(), 0
    while token := next(shell.tokenize(text, at), None):
        at, is_empty = token.end, not (command.words or command.redirections)
        if operator := _REDIRECTION.match(text, token.start):
            at = _read_redirection(text, operator, command)
        elif token.kind == "word" or token.text == "`":
            at = _read_word(text, token, command)
        elif separator := _SEPARATOR.match(text, token.start):
            if is_empty:
                raise BadInput(f"There is no command before {separator[0]}.")
            at, command.separator = separator.end(), separator[0]
            commands.append(command)
            command = Command()
        elif token.kind == "operator":
            raise BadInput(f"Cannot translate a subshell. If {token.text} is text, quote it.")
        elif token.kind == "newline" and not is_empty:
            commands.append(command)
            command = Command()
    if commands and commands[-1].separator not in (";", "&"):
        raise BadInput(f"There is no command after {commands[-1].separator}.")
    return commands
