"""The rules for a file of settings. A plain device changes in step with the code that reads it."""

import itertools
import re
from collections import defaultdict

from labutils import variables
from labutils.porting import libraries, mentions
from labutils.porting.collector import Collector, CudaVariable, ProjectContext
from labutils.porting.destination import OTHER_DEVICE, Destination
from labutils.porting.flow import literals
from labutils.porting.flow.graph import (
    CardIndex,
    Graph,
    Mention,
    Origin,
    Use,
    Vertex,
    classify_keyword,
    field_vertex,
    is_label,
)
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.settings.entries import SettingEntry, read_entries
from labutils.porting.shell.rules import IMAGE
from labutils.porting.spans import Spans, skip
from labutils.porting.unit import CodeUnit

_VALUE = re.compile(
    r"(?P<lead>\$\{[\w.:]+[,-] ?)?(?P<word>cuda|nccl)(?P<index>:[\w${}.]+?)?(?(lead)\})"
)
_NEEDS = re.compile(r"(?i)dependenc|requires?\b|requirements|^pip$|packages")
_RULES_BY_PATTERN = {
    r"nvidia\.com/|--gpus\b|--gres[= ]gpu|^gpu:\w+(:\d+)?$": "gpu-request",
    r"\bnvidia-smi\b": "status-tool",
    r"/usr/local/cuda|whl/cu\d+": "cuda-install",
    r"\bnvcc\b|\.cuh?$": "cuda-extension",
}
_PACKAGE_NAMES = "|".join({*PACKAGES, *LIBRARIES.distributions}).lower().replace("_", "[-_]")
_KEYWORDS = re.compile(rf"{_PACKAGE_NAMES}|gpu|torch|cu1\d\d|_alloc_conf|onebit")
_LINE = re.compile(r"[^\r\n]+")
_COMMANDS = re.compile(r"(?i)run|script|command|cmd|args|entrypoint|setup")
_LABELS = re.compile(r"(?i)keywords|classifiers|markers|authors?|summary|text|prompts?|about|body")


def _holds_label(key: str) -> bool:
    return is_label(key) or bool(_LABELS.fullmatch(key))


class SettingsGraphBuilder:
    """Enters each plain device or back end in the graph."""

    def __init__(self, unit: CodeUnit, to: Destination) -> None:
        self.entries = entries = read_entries(unit.text, unit.kind)
        self.unit, self.to, self.graph = unit, to, Graph()
        self._siblings: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for entry in entries:
            if len(entry.text) < 10:
                path = (*entry.path[:-1], "") if entry.is_key else entry.path
                self._siblings[path].append(entry.text)
        for before, entry in zip([None, *entries], entries, strict=False):
            names = re.findall(r"\$\{([\w.]+)\}", entry.text)
            self.graph.interpolated.update(map(field_vertex, names))
            if entry.is_key:
                self._trace_key(entry)
            elif not _NEEDS.search(".".join(entry.path)):
                self._trace_value(entry, before)

    def _get_table(self, entry: SettingEntry) -> Vertex:
        return field_vertex(entry.path[-2]) if entry.path[1:] else ("settings", self.unit.key)

    def _trace_key(self, entry: SettingEntry) -> None:
        graph, table = self.graph, self._get_table(entry)
        graph.add_origin(field_vertex(entry.text), Origin.INPUT)
        if mentions.has_mention(entry.text):
            graph.own_names.add(entry.text)
        if entry.text == "_target_":  # Hydra calls that with the section's other keys
            graph.splats.append((table, None))
        if entry.text != "cuda" or _NEEDS.search(".".join(entry.path)):
            return
        # It is a flag, or belongs to a table that the code looks a device up in.
        mention = Mention((self.unit.key, entry.start), "cuda", is_test=True, end=entry.end)
        value = " ".join(self._siblings[entry.path])
        mention.is_flag = value.lower() in ("true", "false", "yes", "no")
        others = " ".join(self._siblings[(*entry.path[:-1], "")])
        mention.is_served = self.to.is_named_in(others)
        if (OTHER_DEVICE.search(others) or self.to.portable) and not mention.is_served:
            mention.obstacle = "several-devices"
        graph.add_origin(graph.add_origin(table, Origin.TABLE), Origin.LOADED)
        graph.add_key([table], [graph.add_mention(mention)])
        graph.own_attributes.add("cuda")

    def _trace_value(self, entry: SettingEntry, before: SettingEntry | None) -> None:
        if value := _VALUE.fullmatch(entry.text):
            is_option = before and before.path == entry.path and before.text.startswith("--")
            end = entry.start + max(value.end("word"), value.end("index"))
            key = before.text if before and is_option else entry.key
            self._add_mention(entry, key, entry.start + value.start("word"), end)
        elif not mentions.is_prose(entry.text):
            for keyed in literals.KEYED_DEVICE.finditer(entry.text):  # in a command line
                after = entry.start + keyed.end()
                end = skip(r":\d+", self.unit.text, after)
                self._add_mention(entry, f"--{keyed[1] or keyed[2]}", after - len("cuda"), end)

    def _add_mention(self, entry: SettingEntry, key: str, start: int, end: int) -> None:
        unit, to, graph = self.unit, self.to, self.graph
        word, index = unit.text[start : start + 4], unit.text[start + 4 : end]
        mention = Mention((unit.key, start), word, index=CardIndex.from_suffix(index), end=end)
        mention.is_setting, mention.is_in_script = key == entry.key, key != entry.key
        mention.needs_reader = unit.kind == "json" and mention.is_setting
        mention.table = self._get_table(entry)
        graph.options += [field_vertex(key)] if mention.is_in_script else []
        others = " ".join(self._siblings[entry.path])
        if OTHER_DEVICE.search(others):
            mention.is_served = to.is_named_in(others)
            mention.obstacle = None if mention.is_served else "several-devices"
        elif rule := unit.waivers.find_device_waiver(start, word):
            mention.obstacle = rule
        elif to.cards_without("indexed") and others.count("cuda:") > 1:
            mention.obstacle = "index-test"
        elif to.portable and mention.is_setting:
            before = unit.text[max(0, entry.start - 80) : entry.start]
            is_in_list = re.search(r"""[\[,-]\s*["']?\Z""", before)
            mention.obstacle = "fixed-device" if is_in_list else None
        graph.connect([graph.add_mention(mention)], field_vertex(key))
        if libraries.match_option(key, word, to):
            mention.obstacle = "lightning"
            graph.add_use([mention.vertex], Use.FOREIGN)
        elif _holds_label(key):
            graph.add_use([mention.vertex], Use.MESSAGE)


def _check_variables(collector: Collector, entry: SettingEntry) -> None:
    for found in variables.CUDA_NAME.finditer(collector.text, *entry.span):
        if not variables.is_cuda_variable(found[0]):
            continue
        variable = CudaVariable(found[0], collector.text, collector.to)
        if collector.portable and not variable.missing:
            collector.clear(found.span())
        else:
            rule = "variable" if variable.counterparts else "variable-without-twin"
            collector.add(found.span(), rule, **variable.fields)


def _check_requirements(
    collector: Collector, entry: SettingEntry, after: SettingEntry | None
) -> None:
    gap = collector.text[entry.end : after.start] if after and after.path == entry.path else ""
    is_group = entry.is_key and "[" in gap
    if not is_group and entry.text != "python":
        for line in _LINE.finditer(collector.text, *entry.span):
            collector.add_requirement(line.span(), line[0])


def _find_rule(entry: SettingEntry) -> tuple[int, str] | None:
    """Find where in this entry something asks for CUDA, and by which rule."""
    for pattern, rule in _RULES_BY_PATTERN.items():
        if found := re.search(pattern, entry.text):
            return entry.start + found.start(), rule
    if entry.key in ("runtime", "driver", "runtimeClassName") and entry.text == "nvidia":
        return entry.start, "gpu-request"
    if re.search("(?i)image|container|docker", ".".join(entry.path)) and IMAGE.search(entry.text):
        return entry.start, "cuda-image"
    return None


def _check_text(collector: Collector, entry: SettingEntry) -> None:
    _check_variables(collector, entry)
    if found := _find_rule(entry):
        collector.add((found[0], entry.end), found[1])
        return
    for command in re.finditer(r"\b(?:pip3?|conda) install ([^\r\n&;|]*)", entry.text):
        for word in re.finditer(r"\S+", command[1]):
            at = entry.start + command.start(1) + word.start()
            collector.add_requirement((at, at + len(word[0])), word[0].strip("\"'"))
    # A name, a label, a path or a sentence is harmless. A plain "cuda" has had its decision.
    if mentions.has_mention(text := entry.text):
        is_named = entry.is_key or _holds_label(entry.key)
        if is_named or mentions.is_prose(text) or mentions.is_path(text):
            collector.clear(entry.span)


def _check_entry(collector: Collector, entry: SettingEntry, following: SettingEntry | None) -> None:
    path = ".".join(entry.path)
    is_short_value = not entry.is_key and len(entry.text) < 60
    if is_short_value and collector.add_option(entry.span, path, entry.text):
        return
    is_message = _LABELS.fullmatch(entry.key) or classify_keyword(entry.key) is Use.MESSAGE
    if _NEEDS.search(".".join(entry.path[:-1]) if entry.is_key else path):
        _check_requirements(collector, entry, following)
        collector.clear(entry.span)
    elif is_message and entry.key != "name" and not variables.CUDA_NAME.fullmatch(entry.text):
        collector.clear(entry.span)
    elif len(entry.text.split()) > 40 and not _COMMANDS.search(path):
        collector.clear(entry.span)  # a text for people
    elif entry.key == "channels" and entry.text.startswith("nvidia"):
        collector.add(entry.span, "cuda-install")
    else:
        _check_text(collector, entry)


def check(unit: CodeUnit, context: ProjectContext) -> Collector:
    collector, lowered = Collector(unit, context), unit.text.lower()
    has_words = libraries.may_have_options(lowered) or _KEYWORDS.search(lowered)
    if not mentions.has_mention(unit.text) and not has_words:
        return collector
    builder = SettingsGraphBuilder(unit, context.to)
    for mention in builder.graph.mentions:
        collector.add_device(mention)
    for entry, following in itertools.zip_longest(builder.entries, builder.entries[1:]):
        _check_entry(collector, entry, following)
    inside = Spans(entry.span for entry in builder.entries)
    for offset in collector.find_unaccounted():
        line = unit.text[max(0, offset - 2000) : offset].rpartition("\n")[2]
        if offset in inside or not re.search("#|//|;", line):  # else it is in a comment
            name = mentions.get_name_at(unit.text, offset, ".-")
            collector.add((offset, offset), "unknown-name", name=name)
    return collector
