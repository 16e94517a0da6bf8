"""CUDA's environment variables, as a script sets or reads them."""

import re
from collections import defaultdict
from typing import NamedTuple

from labutils import variables
from labutils.porting.catalogue import REVIEW, SAFE
from labutils.porting.collector import Collector
from labutils.porting.shell.commands import DECLARATIONS, KEYWORDS, SETTING, ShellCommand
from labutils.porting.spans import Edit, apply_edits
from labutils.system.shell import Token
from labutils.variables import Twin

_NAME = re.compile(rf"(?<![\w-])(?:{variables.CUDA_NAME.pattern}|PYTORCH_ALLOC_CONF)\b")
_PASSES_ONE = {"mpirun": ("-x",), "mpiexec": ("-x",), "docker": ("-e", "--env")}


class _VariableWord(NamedTuple):
    at: int
    word: Token
    command: ShellCommand

    @property
    def setting(self) -> re.Match[str] | None:
        return SETTING.fullmatch(self.word.text) if self.at == self.word.start else None

    @property
    def is_read(self) -> bool:
        return self.word.text[: self.at - self.word.start].endswith(("$", "${", "$("))

    @property
    def before(self) -> list[Token]:
        return [word for word in self.command.words if word.start < self.word.start]

    def is_declared(self) -> bool:
        """Does it stand where any number of settings may?"""
        return all(
            w.text in KEYWORDS | DECLARATIONS or w.text == "-x" or SETTING.fullmatch(w.text)
            for w in self.before
        )

    def find_flag(self) -> Token | None:
        """Find the option that passes it on, as in `mpirun -x NAME=1`."""
        flags = _PASSES_ONE.get(self.command.program, ())
        return next((word for word in self.before[-1:] if word.text in flags), None)


def _respell(use: _VariableWord, name: str, counterpart: Twin) -> list[Edit] | None:
    edits, setting = [Edit(use.at, use.at + len(name), counterpart.name)], use.setting
    is_bare = use.word.text == name and use.before and use.before[-1].text != "ENV"
    if use.is_read or is_bare:
        return None if counterpart.must_convert and use.is_read else edits
    if setting is None:  # within a longer word, where we cannot see where its value ends
        return None
    if re.search(r"[$`]", setting[3]):
        return None if counterpart.must_convert else edits
    value = counterpart.value(setting[3])
    if value is None or value == setting[3]:
        return None if value is None else edits
    return [*edits, Edit(use.at + setting.start(3), use.at + setting.end(3), value)]


def _rename(collector: Collector, name: str, counterpart: Twin, uses: list[_VariableWord]) -> None:
    """All uses of a variable change together, or none does."""
    changes = [_respell(use, name, counterpart) for use in uses]
    clashes = (
        counterpart.name != name
        and counterpart.conflicts_with
        and counterpart.conflicts_with in collector.text
    )
    for use, edits in zip(uses, changes, strict=True):
        span = (use.at, use.at + len(name))
        if counterpart.name == name and (use.is_read or (edits and len(edits) == 1)):
            continue
        if edits and all(changes) and not clashes:
            collector.add(
                span,
                "variable",
                REVIEW if counterpart.note else SAFE,
                edits,
                **counterpart.words(name),
            )
        else:
            collector.add(span, "variable", **counterpart.words(name))


def _add_counterparts(
    collector: Collector, name: str, counterparts: list[Twin], uses: list[_VariableWord]
) -> None:
    """One code base sets every card's variable. Each card ignores those of the others."""
    arguments = variables.words(name, counterparts)
    counterparts = [
        counterpart for counterpart in counterparts if counterpart.name not in collector.text
    ]
    is_set = any(use.setting for use in uses)
    for use in uses:
        span, flag = (use.at, use.at + len(name)), use.find_flag()
        changes = [_respell(use, name, counterpart) for counterpart in counterparts]
        takes_several = collector.unit.kind != "magic" and (flag or use.is_declared())
        if not counterparts or (is_set and use.is_read):
            collector.clear(span)
        elif use.setting and all(changes) and takes_several:
            copies = [apply_edits(use.word.text, edits or [], use.word.start) for edits in changes]
            added = "".join(f" {flag.text} {copy}" if flag else f" {copy}" for copy in copies)
            edit = Edit(use.word.end, use.word.end, added)
            collector.add(span, "variable", REVIEW, [edit], **arguments)
        else:
            collector.add(span, "variable", **arguments)


def _make_removal(collector: Collector, use: _VariableWord) -> Edit | None:
    """Make the edit that takes a setting out, where that is sure to leave a valid script."""
    text, word, words = collector.text, use.word, use.command.words
    if not use.setting or re.search("[$`]", word.text):
        return None
    position = len(use.before)
    if use.find_flag():
        return Edit(words[position - 2].end, word.end, "")
    if not use.is_declared():
        return None
    others = [w for w in words if w.text not in KEYWORDS | DECLARATIONS and w.text != "-x"]
    names = [other.text.partition("=")[0] for other in others]
    if any(not variables.is_cudas(n) or variables.twin(n, collector.to.card.name) for n in names):
        if position + 1 < len(words):
            return Edit(word.start, words[position + 1].start, "")
        return Edit(words[position - 1].end, word.end, "")
    if len(others) > 1 or words[0].text in KEYWORDS or collector.unit.kind != "shell":
        return None
    start = words[0].start
    above = text[max(0, start - 200) : start].rstrip()
    rest = re.compile(r"[ \t]*(?=#)|[ \t]*(\r\n|\n|\Z)").match(text, word.end)
    at_margin = start == 0 or text[start - 1] == "\n"
    if rest and at_margin and use.command.depth <= 0 and not above.endswith(("&", "|", "\\")):
        return Edit(start, rest.end(), "")
    return Edit(start, word.end, ":")  # the shell's `pass`


def _check_without_counterpart(collector: Collector, name: str, uses: list[_VariableWord]) -> None:
    is_read = any(use.is_read for use in uses)
    for use in uses:
        span = (use.at, use.word.end if use.setting else use.at + len(name))
        if collector.portable or not variables.is_cudas(name):
            collector.clear(span)  # the other cards ignore it
        elif not is_read and (edit := _make_removal(collector, use)):
            collector.add(span, "variable-without-twin", REVIEW, [edit], name=name)
        else:
            collector.add(span, "variable-without-twin", name=name)


def check(collector: Collector, commands: list[ShellCommand]) -> None:
    found: dict[str, list[_VariableWord]] = defaultdict(list)
    for command in commands:
        for word in command.words:
            is_directive = word.text.startswith(("#SBATCH", "#PBS"))
            for match in _NAME.finditer(word.text if word.kind == "word" or is_directive else ""):
                use = _VariableWord(word.start + match.start(), word, command)
                is_variable = variables.is_cudas(match[0]) or match[0] == "PYTORCH_ALLOC_CONF"
                if is_variable and (use.is_read or not command.is_message):
                    found[match[0]].append(use)
    for name, uses in found.items():
        counterparts = variables.twins(name, collector.to.card_names)
        if counterparts and collector.portable and counterparts[0].name != name:
            _add_counterparts(collector, name, counterparts, uses)
        elif counterparts:
            _rename(collector, name, counterparts[0], uses)
        else:
            _check_without_counterpart(collector, name, uses)
