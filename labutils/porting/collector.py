"""Collect the findings in one unit of code, whatever its language."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from labutils import variables
from labutils.porting import libraries, mentions
from labutils.porting.catalogue import MANUAL, REVIEW, SAFE, Level
from labutils.porting.destination import Destination
from labutils.porting.finding import Finding
from labutils.porting.flow.decisions import AS_DEVICE, Decisions
from labutils.porting.flow.vertices import Use, get_field_name, is_label, make_field
from labutils.porting.portable_module import AnydeviceModule
from labutils.porting.python.modules import ProjectModules
from labutils.porting.readers import Readers
from labutils.porting.spans import Edit, Span, Spans
from labutils.porting.unit import CodeUnit

_SIGNS_OF_KERNELS = re.compile(
    r"^\s*(import|from) (tilelang|cutlass|\w+_cuda)\b|cpp_extension import|@cuda\.jit|"
    r"torch\._scaled_mm\(",
    re.M,
)
_SIGNS_OF_TRITON = re.compile(r"^\s*(import|from) triton\b", re.M)
_TO_USE_THE_CPU = (
    "To run on the CPU on every machine, set ANYDEVICE=cpu too, before the program starts."
)
_TO_TRANSLATE = "Import anydevice in the program that reads it, or also set {new}. {note}"
_IF_A_DEVICE = (
    "If the program uses this value as a device, make it use the card. If not, waive this finding."
)
Cards = Sequence[str]
"""The names of the cards that a finding is about. Empty means all."""


@dataclass
class ProjectContext:
    """What a rule may know about the rest of the project."""

    to: Destination
    decisions: Decisions
    modules: ProjectModules
    readers: Readers
    anydevice: AnydeviceModule

    def any_file_has(self, word: str) -> bool:
        return bool(self.modules.search(word))

    @cached_property
    def _kernel_modules(self) -> set[str]:
        """The project's own modules that define or load kernels, by each name that fits them."""
        return self._modules_besides_triton | self._name_modules(["triton"], _SIGNS_OF_TRITON)

    @cached_property
    def _modules_besides_triton(self) -> set[str]:
        words = "tilelang cutlass _cuda cpp_extension cuda.jit _scaled_mm".split()
        return self._name_modules(words, _SIGNS_OF_KERNELS)

    def _name_modules(self, words: list[str], signs: re.Pattern[str]) -> set[str]:
        units = {unit for word in words for unit in self.modules.search(word)}
        paths = [u.path.with_suffix("").parts for u in units if signs.search(u.text)]
        return {".".join(parts[start:]) for parts in paths for start in range(len(parts))}

    def needs_kernel(self, dotted: str, with_triton: bool) -> bool:
        """Is this name from one of the project's files of kernels, or a wrapper of one for CUDA?"""
        module, _, name = dotted.lstrip(".").rpartition(".")
        modules = self._kernel_modules if with_triton else self._modules_besides_triton
        if not modules.isdisjoint([module, dotted.lstrip(".")]):
            return True
        homes = self.modules.search(f"def {name}(") if name.endswith("_cuda") else []
        stems = (name for name in modules if "." not in name)
        return any(f"{stem} import" in home.text for stem in stems for home in homes)

    @cached_property
    def classes_with_own_cuda(self) -> list[str]:
        """The classes whose method `cuda` would be skipped if a call of it became `to`."""
        found = []
        for module in self.modules.parse_all(self.modules.search("def cuda(")):
            for owner in module.find(ast.ClassDef):
                methods = {getattr(statement, "name", "") for statement in owner.body}
                if "cuda" in methods and "to" not in methods:
                    found.append(owner.name)
        return found

    def is_imported_from(self, unit: CodeUnit, name: str) -> bool:
        """Does another file take this name from that one?"""
        stem = re.escape(unit.stem)
        imported = rf"from\s+[\w.]*\b{stem}\s+import\s+(\([^)]*|.*)(\b{name}\b|\*)"
        pattern = re.compile(rf"{imported}|\b{stem}\.{name}\b")
        others = (other for other in self.modules.units if other is not unit)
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

    def is_right(self, value: str | None) -> bool:
        """Can it stay as it is? None is a value that we cannot see."""
        if not self.counterparts:
            return self.is_ignored
        if self.is_renamed:
            return not self.missing
        return value is None or self.counterparts[0].convert_value(value) == value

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
        self._variables: dict[str, CudaVariable] = {}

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

    def withdraw(self, findings: Collection[Finding]) -> None:
        """Take back findings about code that turns out to be right as it is."""
        gone = set(findings)
        self.findings = [finding for finding in self.findings if finding not in gone]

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
        self.add(span, option.rule, on=option.list_cards(self.to), name=option.name or name)
        return True

    def add_variable(self, span: Span, name: str, value: str | None, is_plain: bool) -> None:
        """List one of CUDA's variables, unless it is right as it is. None is an unseen value."""
        if name not in self._variables:  # making one searches the whole text
            self._variables[name] = CudaVariable(name, self.text, self.to)
        variable = self._variables[name]
        if variable.is_right(value):
            self.clear(span)
        elif not variable.counterparts:
            self.add(span, "variable-without-twin", name=name)
        elif self.portable and name in variables.TRANSLATED_AT_START:
            hides_all = name == variables.VISIBLE and value in ("", "-1")
            remedy = _TO_USE_THE_CPU if hides_all else _TO_TRANSLATE.format(**variable.fields)
            finding = self.add(span, "variable", **variable.fields, remedy=remedy)
            finding.is_translated = is_plain and not hides_all
        else:
            self.add(span, "variable", **variable.fields)

    def add_argument(self, span: Span, options: list[str]) -> None:
        """List a "cuda" or an "nccl" that a job gives to a program, under these options."""
        word = self.text[slice(*span)]
        uses = {use for option in options for use in self.flow.explore(make_field(option))}
        if any(libraries.match_option(option, word, self.to) for option in options):
            self.add(span, "gpu-option")
        elif word == mentions.BACKEND or uses & {*AS_DEVICE, Use.NAMED}:
            translate = self.context.readers.translate_option
            if not self.portable:
                self.add(span, "nccl" if word == mentions.BACKEND else "device-string")
            elif options and all(o.startswith("-") and translate(o) for o in options):
                self.clear(span)
            else:
                self.add(span, "fixed-device")
        elif options and all(is_label(get_field_name(option).lower()) for option in options):
            self.clear(span)
        else:
            self.add(span, "unclear", remedy=_IF_A_DEVICE)

    def find_unaccounted(self) -> list[int]:
        """Find where the text names CUDA, outside all that the rules have cleared."""
        cleared = Spans(self.cleared)
        return [offset for offset in mentions.find_offsets(self.text) if offset not in cleared]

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
