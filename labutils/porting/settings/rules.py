"""The rules for a file of settings. A plain device changes in step with the code that reads it."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

from labutils import variables
from labutils.porting import libraries, mentions, scripts
from labutils.porting.catalogue import MANUAL
from labutils.porting.collector import Collector, ProjectContext
from labutils.porting.destination import OTHER_DEVICE, Destination
from labutils.porting.flow.decisions import DROPS_INDEX
from labutils.porting.flow.literals import CardIndex, Mention
from labutils.porting.flow.vertices import Use, classify_keyword, is_label, make_field
from labutils.porting.libraries import LIBRARIES, PACKAGES
from labutils.porting.settings.entries import SettingEntry, read_entries
from labutils.porting.spans import Edit, Span, Spans, skip
from labutils.porting.unit import CodeUnit

_VALUE = re.compile(
    r"(?P<lead>\$\{[\w.:]+[,-] ?)?(?P<word>cuda|nccl)(?P<index>:[\w${}.]+?)?(?(lead)\})"
)
_NEEDS = re.compile(r"(?i)dependenc|requires?\b|requirements|^pip$|packages")
_RULES_BY_PATTERN = {
    r"nvidia\.com/|^gpu:\w+(:\d+)?$|^--gpus\b": "gpu-request",
    r"whl/cu\d+": "cuda-install",
    r"\.cuh?$": "cuda-extension",
}
_PACKAGE_NAMES = "|".join({*PACKAGES, *LIBRARIES.imported_as}).lower().replace("_", "[-_]")
_KEYWORDS = re.compile(rf"{_PACKAGE_NAMES}|gpu|torch|cu1\d\d|_alloc_conf|onebit")
_LINE = re.compile(r"[^\r\n]+")
_COMMANDS = re.compile(r"(?i)run|script|command|cmd|args|entrypoint|setup")
_LABELS = re.compile(r"(?i)keywords|classifiers|markers|authors?|summary|text|prompts?|about|body")


def _holds_label(key: str) -> bool:
    return is_label(key) or bool(_LABELS.fullmatch(key))


def _list_values(entries: list[SettingEntry]) -> dict[tuple[str, ...], str]:
    """Join the short values of each key, and the short keys of each section."""
    found = defaultdict(list)
    for entry in entries:
        if len(entry.text) < 10:
            found[(*entry.path[:-1], "") if entry.is_key else entry.path].append(entry.text)
    return {path: " ".join(texts) for path, texts in found.items()}


def _is_device_value(entry: SettingEntry) -> bool:
    is_other = _COMMANDS.fullmatch(entry.key) or _LABELS.fullmatch(entry.key) or entry.is_key
    return (
        not is_other
        and not _NEEDS.search(".".join(entry.path))
        and bool(_VALUE.fullmatch(entry.text))
    )


def _find_word(entry: SettingEntry) -> Span:
    """Find "cuda:0" in `${oc.env:DEVICE,cuda:0}`."""
    found = _VALUE.fullmatch(entry.text)
    assert found is not None
    end = max(found.end("word"), found.end("index"))
    return entry.start + found.start("word"), entry.start + end


def find_mentions(unit: CodeUnit, to: Destination) -> Iterator[Mention]:
    """Find each plain device or backend, which changes in step with the code that reads it."""
    entries = read_entries(unit.text, unit.kind)
    values = _list_values(entries)
    for entry in filter(_is_device_value, entries):
        start, end = _find_word(entry)
        word, index = unit.text[start : start + 4], unit.text[start + 4 : end]
        others = values.get(entry.path, "")
        mention = Mention((unit, start), make_field(entry.key), word, CardIndex.from_suffix(index))
        mention.needs_reader = unit.kind == "json"
        if libraries.match_option(entry.key, word, to):
            mention.obstacle, mention.is_guarded = "lightning", True
        elif OTHER_DEVICE.search(others):
            mention.is_served = to.is_named_in(others)
            mention.obstacle = None if mention.is_served else "several-devices"
        elif to.cards_without("indexed") and others.count("cuda:") > 1:
            mention.obstacle = "index-test"
        else:
            mention.obstacle = unit.waivers.find_device_waiver(start, word)
        yield mention


def _is_handed_on(collector: Collector, entry: SettingEntry, keys: str) -> bool:
    """Does this value reach some code by no line of Python that reads just its key?"""
    before = collector.text[max(0, entry.start - 80) : entry.start]
    is_in_list = re.search(r"""[\[,-]\s*["']?\Z""", before)
    is_interpolated = re.search(rf"\$\{{([\w.]*\.)?{re.escape(entry.key)}\}}", collector.text)
    return bool(is_in_list or is_interpolated) or "_target_" in keys  # Hydra calls that with it


def _check_device(collector: Collector, entry: SettingEntry, keys: str) -> None:
    """`keys` are those of the entry's section."""
    span = start, end = _find_word(entry)
    mention = collector.decisions.mentions[collector.unit, start]
    group = collector.decisions.groups[mention.place]
    choice = group.choose_rule(mention)
    if choice is None:
        collector.clear(span)
    elif choice[1] is MANUAL:
        collector.add(span, choice[0])
    elif not collector.portable:
        edit = Edit(start, start + len(mention.word), collector.to.respell(mention.word))
        if choice == DROPS_INDEX:
            edit = Edit(start, end, group.spell_without_index())
        collector.add(span, *choice, [edit])
    elif _is_handed_on(collector, entry, keys):
        collector.add(span, "unread-setting")
    elif collector.context.readers.translate_setting(entry.key, entry.path[-2:][0]):
        collector.clear(span)
    else:
        collector.add(span, "unread-setting")


def _check_devices(collector: Collector, entries: list[SettingEntry]) -> None:
    values = _list_values(entries)
    for before, entry in zip([None, *entries], entries, strict=False):
        keys = values.get((*entry.path[:-1], ""), "")
        if _is_device_value(entry):
            _check_device(collector, entry, keys)
        elif _NEEDS.search(".".join(entry.path)) or _holds_label(entry.key):
            continue
        elif entry.is_key and entry.text == mentions.DEVICE:  # a flag, or a table by device
            is_flag = values.get(entry.path, "").lower() in ("true", "false", "yes", "no")
            if not is_flag and not collector.to.is_named_in(keys):
                collector.add(
                    entry.span, "several-devices" if OTHER_DEVICE.search(keys) else "unclear"
                )
        elif before and before.text.startswith("--") and _VALUE.fullmatch(entry.text):
            collector.add_argument((entry.start, entry.start + 4), [before.text])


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
    if re.search("(?i)image|container|docker", ".".join(entry.path)) and scripts.IMAGE.search(
        entry.text
    ):
        return entry.start, "cuda-image"
    return None


def _check_text(collector: Collector, entry: SettingEntry) -> None:
    if found := _find_rule(entry):
        collector.add((found[0], entry.end), found[1])
    elif entry.is_key and variables.CUDA_NAME.fullmatch(entry.text):  # with its value
        line_end = skip(r"[^\r\n]*", collector.text, entry.end)
        scripts.check_variables(collector, collector.text, (entry.start, line_end))
    elif not entry.is_key and not _VALUE.fullmatch(entry.text):
        if _COMMANDS.search(entry.key) or not mentions.is_prose(entry.text):
            scripts.check_commands(collector, collector.text, entry.span)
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
    entries = read_entries(unit.text, unit.kind)
    if mentions.has_mention(unit.text):
        _check_devices(collector, entries)
    for entry, following in itertools.zip_longest(entries, entries[1:]):
        _check_entry(collector, entry, following)
    inside = Spans(entry.span for entry in entries)
    for offset in collector.find_unaccounted():
        line = unit.text[max(0, offset - 2000) : offset].rpartition("\n")[2]
        if offset in inside or not re.search("#|//|;", line):  # else it is in a comment
            name = mentions.get_name_at(unit.text, offset, ".-")
            collector.add((offset, offset), "unknown-name", name=name)
    return collector
