"""Collect the findings in one unit of code, whatever its language."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from labutils import variables
from labutils.porting import libraries, mentions
from labutils.porting.catalogue import MANUAL, REVIEW, SAFE, Level
from labutils.porting.destination import Destination
from labutils.porting.finding import Finding
from labutils.porting.flow.decisions import DROPS_INDEX, Decisions
from labutils.porting.flow.graph import Mention
from labutils.porting.spans import Edit, Span, Spans
from labutils.porting.unit import CodeUnit

_SIGNS_OF_KERNELS = ("import triton", "from triton", "cpp_extension import", "@cuda.jit")
MakeImport = Callable[[CodeUnit], list[str]]
"""Gives the lines that import the module which a port to `any` adds."""
Cards = Sequence[str]
"""The names of the cards that a finding is about. Empty means all."""


@dataclass
class ProjectContext:
    """What a rule may know about the rest of the project."""

    to: Destination
    decisions: Decisions
    own_modules: set[str]
    """The names that the project's own files and folders can be imported by."""
    python_units: list[CodeUnit]
    make_anydevice_import: MakeImport
    _has_word: dict[str, bool] = field(default_factory=dict)

    def any_file_has(self, word: str) -> bool:
        if word not in self._has_word:
            self._has_word[word] = any(word in unit.text for unit in self.python_units)
        return self._has_word[word]

    @cached_property
    def kernel_modules(self) -> set[str]:
        """The project's own modules that define or load kernels for GPUs."""
        units = self.python_units
        return {unit.stem for unit in units if any(s in unit.text for s in _SIGNS_OF_KERNELS)}

    def is_imported_from(self, unit: CodeUnit, name: str) -> bool:
        """Does another file take this name from that one?"""
        stem = re.escape(unit.stem)
        imported = rf"from\s+[\w.]*\b{stem}\s+import\s+(\([^)]*|.*)(\b{name}\b|\*)"
        pattern = re.compile(rf"{imported}|\b{stem}\.{name}\b")
        others = (other for other in self.python_units if other is not unit)
        return any(unit.stem in other.text and pattern.search(other.text) for other in others)


class CudaVariable:
    """One of CUDA's environment variables in one text, and its counterparts on the cards."""

    def __init__(self, name: str, text: str, to: Destination) -> None:
        self.name, self._text = name, text
        self.counterparts = variables.find_counterparts(name, to.card_names)
        self.missing = [each for each in self.counterparts if each.name not in text]
        self.fields = variables.make_message_fields(name, self.counterparts)
        self.is_renamed = any(first.name != name for first in self.counterparts[:1])
        """False if the cards read this very variable, and only its value may have to change."""
        self.level = REVIEW if any(each.note for each in self.counterparts) else SAFE
        self.is_ignored = to.portable or not variables.is_cuda_variable(name)
        """Without a counterpart, it can stay: the other cards ignore it."""

    def has_conflict(self) -> bool:
        other = self.counterparts[0].conflicts_with
        return self.is_renamed and other is not None and other in self._text


class Collector:
    """The findings so far, and the mentions of CUDA that the rules have accounted for."""

    def __init__(self, unit: CodeUnit, context: ProjectContext) -> None:
        self.unit, self.text, self.context = unit, unit.text, context
        self.to, self.portable = context.to, context.to.portable
        self.decisions, self.flow = context.decisions, context.decisions.flow
        self.findings: list[Finding] = []
        self.cleared: list[Span] = []
        """What a rule has listed, changed, or found to be right as it is."""
        self.leading_edits: list[Edit] = []
        """Edits of no one finding, such as imports. At one offset they precede the findings'."""
        self.trailing_edits: list[Edit] = []

    def clear(self, span: Span) -> None:
        self.cleared.append(span)

    def add(
        self,
        span: Span,
        rule: str,
        level: Level = MANUAL,
        edits: Iterable[Edit] = (),
        /,
        on: Cards = (),
        **fields: str,
    ) -> Finding:
        self.cleared.append(span)
        kept_edits = [] if level is MANUAL else list(edits)
        finding = Finding(rule, level, self.to, span[0], fields, tuple(on), kept_edits)
        self.findings.append(finding)
        return finding

    def add_requirement(self, span: Span, text: str) -> None:
        """List what pip or conda is told to install, if it needs CUDA."""
        if found := libraries.find_requirement_rule(text):
            self.add(span, found.rule, name=found.name)

    def add_option(self, span: Span, key: str, value: str) -> bool:
        """List a library's option if it needs CUDA, and say whether it does."""
        option, has = libraries.match_option(key, value, self.to), self.context.any_file_has
        name = libraries.get_option_name(key)
        if not option or value == "cuda":  # the flow analysis decides about that
            return False
        if option.rule == "lightning" and has(name) and not has("lightning"):
            return False  # the project's own option
        at = self.text.rfind(value, *span)
        level = REVIEW if option.becomes and not self.portable and at >= 0 else MANUAL
        edit = Edit(at, at + len(value), option.becomes)
        self.add(span, option.rule, level, [edit], on=option.list_cards(self.to), name=name)
        return True

    def add_device(self, mention: Mention) -> None:
        """List a "cuda" or an "nccl" in a script or a setting, as is decided for its group."""
        start, end, group = mention.place[1], mention.end, self.decisions.groups.get(mention.place)
        if not group or not (choice := group.choose_rule(mention)):
            return self.clear((start, end))
        rule, level = choice
        if self.portable and level is not MANUAL:
            if mention.is_setting or group.scripts_stay:  # the code that reads it translates it
                return self.clear((start, end))
            finding = self.add((start, end), "fixed-device")
        else:
            edit = Edit(start, start + len(mention.word), self.to.respell(mention.word))
            if choice == DROPS_INDEX:
                edit = Edit(start, end, group.spell_without_index())
            finding = self.add(edit[:2], rule, level, [edit])
        finding.silent_override = mention.is_test

    def find_unaccounted(self) -> list[int]:
        """Find where the text names CUDA, outside all that the rules have cleared."""
        cleared = Spans(self.cleared)
        return [m.start() for m in mentions.MENTION.finditer(self.text) if m.start() not in cleared]

    def is_waived(self, finding: Finding) -> bool:
        return self.unit.waivers.waives(finding.offset, finding.rule)

    def apply_waivers(self) -> None:
        for finding in filter(self.is_waived, self.findings):
            finding.waived, finding.edits, finding.removes = True, [], None

    def list_edits(self) -> list[Edit]:
        return [edit for finding in self.findings for edit in finding.edits]

    def finish(self) -> list[Edit]:
        """Settle the findings, and return all the edits. A rewrite is planned, and never made."""
        self.apply_waivers()
        if self.to.is_rewrite:
            for finding in self.findings:
                finding.make_manual()
        return self.leading_edits + self.list_edits() + self.trailing_edits
