"""CUDA's environment variables, as a script sets or reads them."""

import re
from collections import defaultdict
from typing import NamedTuple

from labutils import variables
from labutils.porting.catalogue import MANUAL, REVIEW
from labutils.porting.collector import Collector, CudaVariable
from labutils.porting.shell.commands import DECLARATIONS, KEYWORDS, SETTING, ShellCommand
from labutils.porting.spans import Edit, Span, apply_edits
from labutils.system.shell import Token
from labutils.variables import Counterpart

_ALLOCATOR = "PYTORCH_ALLOC_CONF"
_NAME = re.compile(rf"(?<![\w-])(?:{variables.CUDA_NAME.pattern}|{_ALLOCATOR})\b")
_PREFIXES = {*KEYWORDS, *DECLARATIONS, "-x"}
_PASSES_ONE = {"mpirun": ("-x",), "mpiexec": ("-x",), "docker": ("-e", "--env")}


class _NameInWord(NamedTuple):
    name: str
    at: int
    word: Token
    command: ShellCommand

    @property
    def span(self) -> Span:
        return self.at, self.at + len(self.name)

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
        return all(w.text in _PREFIXES or SETTING.fullmatch(w.text) for w in self.before)

    def find_flag(self) -> Token | None:
        """Find the option that passes it on, as in `mpirun -x NAME=1`."""
        flags = _PASSES_ONE.get(self.command.program, ())
        return next((word for word in self.before[-1:] if word.text in flags), None)


def _respell(use: _NameInWord, counterpart: Counterpart) -> list[Edit]:
    """Return no edits if the name or the value cannot be changed."""
    edits, setting = [Edit(*use.span, counterpart.name)], use.setting
    is_bare = use.word.text == use.name and use.before and use.before[-1].text != "ENV"
    if use.is_read or is_bare:
        return [] if counterpart.must_convert and use.is_read else edits
    if setting is None:  # within a longer word, where we cannot see where its value ends
        return []
    if re.search(r"[$`]", setting[3]):
        return [] if counterpart.must_convert else edits
    value = counterpart.convert_value(setting[3])
    if value is None or value == setting[3]:
        return [] if value is None else edits
    return [*edits, Edit(use.at + setting.start(3), use.at + setting.end(3), value)]


def _rename(collector: Collector, variable: CudaVariable, uses: list[_NameInWord]) -> None:
    """All uses of a variable change together, or none does."""
    changes = [_respell(use, variable.counterparts[0]) for use in uses]
    level = variable.level if all(changes) and not variable.has_conflict() else MANUAL
    for use, edits in zip(uses, changes, strict=True):
        if variable.is_renamed or not (use.is_read or len(edits) == 1):
            collector.add(use.span, "variable", level, edits, **variable.fields)


def _add_counterparts(
    collector: Collector, variable: CudaVariable, uses: list[_NameInWord]
) -> None:
    """One code base sets every card's variable. Each card ignores those of the others."""
    is_set = any(use.setting for use in uses)
    for use in uses:
        word, flag = use.word, use.find_flag()
        changes = [_respell(use, counterpart) for counterpart in variable.missing]
        takes_several = collector.unit.kind != "magic" and (flag or use.is_declared())
        if not variable.missing or (is_set and use.is_read):
            collector.clear(use.span)
        else:
            copies = [apply_edits(word.text, edits, word.start) for edits in changes]
            added = "".join(f" {flag.text} {copy}" if flag else f" {copy}" for copy in copies)
            level = REVIEW if use.setting and all(changes) and takes_several else MANUAL
            edit = Edit(word.end, word.end, added)
            collector.add(use.span, "variable", level, [edit], **variable.fields)


def _make_removal(collector: Collector, use: _NameInWord) -> Edit | None:
    """Make the edit that takes a setting out, where that is sure to leave a valid script."""
    text, word, words = collector.text, use.word, use.command.words
    if not use.setting or re.search("[$`]", word.text):
        return None
    position = len(use.before)
    if use.find_flag():
        return Edit(words[position - 2].end, word.end, "")
    if not use.is_declared():
        return None
    others = [w for w in words if w.text not in _PREFIXES]
    names, card = [other.text.partition("=")[0] for other in others], collector.to.card.name
    if any(not variables.is_cuda_variable(n) or variables.find_counterpart(n, card) for n in names):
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


def _remove(collector: Collector, variable: CudaVariable, uses: list[_NameInWord]) -> None:
    is_read = any(use.is_read for use in uses)
    for use in uses:
        span = (use.at, use.word.end) if use.setting else use.span
        if variable.is_ignored:
            collector.clear(span)
        elif not is_read and (edit := _make_removal(collector, use)):
            collector.add(span, "variable-without-twin", REVIEW, [edit], name=use.name)
        else:
            collector.add(span, "variable-without-twin", name=use.name)


def check(collector: Collector, commands: list[ShellCommand]) -> None:
    found: dict[str, list[_NameInWord]] = defaultdict(list)
    for command in commands:
        for word in command.words:
            is_directive = word.text.startswith(("#SBATCH", "#PBS"))
            for match in _NAME.finditer(word.text if word.kind == "word" or is_directive else ""):
                use = _NameInWord(match[0], word.start + match.start(), word, command)
                is_variable = variables.is_cuda_variable(use.name) or use.name == _ALLOCATOR
                if is_variable and (use.is_read or not command.is_message):
                    found[match[0]].append(use)
    for name, uses in found.items():
        variable = CudaVariable(name, collector.text, collector.to)
        if not variable.counterparts:
            _remove(collector, variable, uses)
        elif collector.portable and variable.is_renamed:
            _add_counterparts(collector, variable, uses)
        else:
            _rename(collector, variable, uses)
