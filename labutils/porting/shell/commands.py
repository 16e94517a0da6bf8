"""A script as simple commands, each with what the rules need to know of its surroundings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile

from labutils.porting.unit import CodeUnit
from labutils.system import shell
from labutils.system.shell import Token

KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "sudo", "exec"}
KEYWORDS |= {"RUN", "CMD", "ENTRYPOINT"}
DECLARATIONS = {"export", "env", "declare", "typeset", "local", "readonly", "ENV", "ARG"}
SETTING = re.compile(r"""([A-Za-z_]\w*)=(["']?)(.*)\2""", re.S)
_MAKE_SETTING = re.compile(r"^(?!\w*(?:CUDA|NCCL))(\w+) *[?:+]?= *", re.M)
_DEPTH_CHANGES = dict.fromkeys(("if", "for", "while", "until", "case", "{", "("), 1)
_DEPTH_CHANGES |= dict.fromkeys(("fi", "done", "esac", "}", ")"), -1)


def _is_prefix(word: Token) -> bool:
    return word.text in KEYWORDS or bool(SETTING.fullmatch(word.text))


@dataclass
class ShellCommand:
    words: list[Token] = field(default_factory=list)
    """A comment, or a here-document, is the one word of a command of its own."""
    depth: int = 0
    """How many blocks it is in."""
    is_captured: bool = False
    """What it prints goes to a file, a pipe or a variable."""
    subject: Token | None = None
    """For a pattern of a `case`, what the `case` tests."""
    array: str = ""
    """For the items of `NAME=(...)`, the name."""

    @cached_property
    def rest(self) -> list[Token]:
        """From the program's name on."""
        return list(dropwhile(_is_prefix, self.words))

    @property
    def program(self) -> str:
        return self.rest[0].text.lstrip("@").rpartition("/")[2] if self.rest else ""

    @property
    def is_message(self) -> bool:
        return self.program in ("echo", "printf") and not self.is_captured


def _spell_as_shell(makefile: str) -> str:
    """Spell a Makefile's variables as the shell's, in a text of the same length."""
    text = re.sub(r"\$\((\w+)\)", r"${\1}", makefile)
    return _MAKE_SETTING.sub(lambda found: f"{found[1]}=".rjust(len(found[0])), text)


def split_commands(unit: CodeUnit) -> Iterator[ShellCommand]:
    text = _spell_as_shell(unit.text) if unit.kind == "make" else unit.text
    command, depth, subjects = ShellCommand(), 0, list[Token]()
    in_pattern = prints_document = False
    before = ""
    for token in [*shell.tokenize(text), Token("newline", len(text), "\n")]:
        if token.kind == "word":
            is_first = all(word.text in KEYWORDS for word in command.words[-2:])
            depth += _DEPTH_CHANGES.get(token.text, 0) if is_first or token.text == "{" else 0
            command.words.append(token)
            words = [word.text for word in command.words[-3:]]
            if words[0] == "case" and words[-1] == "in" and len(words) == 3:
                subjects.append(command.words[-2])
                yield command
                command, in_pattern = ShellCommand(depth=depth), True
            elif token.text == "esac" and subjects:
                subjects.pop()
                in_pattern = False
        elif token.kind in ("comment", "here-document"):
            yield ShellCommand([token], depth, is_captured=not prints_document)
        elif re.search("[<>]", token.text):
            command.is_captured |= ">" in token.text and not token.text.endswith("&")
        else:
            command.is_captured |= token.text == "|"
            command.subject = subjects[-1] if in_pattern and subjects else None
            last = command.words[-1].text if command.words else ""
            if command.words:
                prints_document = command.program == "cat" and not command.is_captured
                yield command
            if not in_pattern:
                depth += _DEPTH_CHANGES.get(token.text, 0)
            in_pattern = (in_pattern and token.text != ")") or before == token.text == ";"
            opens = (token.text == "(" and last.endswith(("$", "="))) or token.text == "`"
            array = last.removesuffix("=") if opens and last.endswith("=") else ""
            command = ShellCommand(depth=depth, is_captured=opens and not array, array=array)
        before = token.text
