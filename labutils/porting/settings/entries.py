"""The keys and values in a file of settings, each with its place in the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import yaml

from labutils.porting.spans import Span, skip

_TOKEN = re.compile(
    r'''(?P<comment>(?:\#|//)[^\r\n]*)
      | (?P<section>^[ \t]*\[\[?[\w."'-]+\]\]?[ \t]*(?=\#|\r|$))
      | (?P<text>"""[\s\S]*?"""|"(?:\\.|[^"\\\r\n])*"|'[^'\r\n]*'|[\w.+-]+)(?P<key>\s*[:=])?
      | (?P<open>[{\[]) | (?P<close>[}\]])''',
    re.X | re.M,
)
_ANCHORS_AND_TAGS = r"([&!]\S*\s+)*"
_LINE = re.compile(
    r"[ \t]*(?:- +)?(?:(?P<key>[\w./-]+)[ \t]*(?::(?!\S)|=(?!=))[ \t]*)?(?P<text>[^\r\n]*?)[ \t]*"
    r"(?:(?<!\S)[#;][^\r\n]*)?(?:\r\n|\r|\n|\Z)"
)


class SettingEntry(NamedTuple):
    path: tuple[str, ...]
    """The keys above it. A key's own path ends with itself."""
    start: int
    text: str
    """As it stands in the file, without its quotes."""
    is_key: bool = False

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def key(self) -> str:
        return self.path[-1] if self.path else ""


def _unquote(text: str, start: int, end: int) -> tuple[int, str]:
    raw = text[start:end]
    quotes = 3 if raw.startswith('"""') else int(len(raw) > 1 and raw[0] == raw[-1] in "\"'")
    return start + quotes, raw[quotes : len(raw) - quotes]


def _read_bracketed(text: str, has_sections: bool) -> Iterator[SettingEntry]:
    """JSON and TOML."""
    paths: list[tuple[str, ...]] = [()]
    current: tuple[str, ...] = ()
    for token in _TOKEN.finditer(text):
        if token["section"] and has_sections and len(paths) == 1:
            paths = [tuple(re.findall(r"[\w-]+", token["section"]))]
            yield SettingEntry(paths[0], token.start(), token["section"], is_key=True)
        elif token["section"]:  # a list of one, on a line of its own
            start = token.start() + token["section"].index("[") + 1
            yield SettingEntry(current, *_unquote(text, start, text.index("]", start)))
        elif token["text"]:
            start, value = _unquote(text, *token.span("text"))
            current = (*paths[-1], value) if token["key"] else current
            yield SettingEntry(current, start, value, is_key=bool(token["key"]))
        elif token["open"]:
            paths.append(current)
        elif token["close"] and len(paths) > 1:
            current = paths.pop()


@dataclass
class _OpenCollection:
    path: tuple[str, ...]
    is_mapping: bool
    key: str | None = None
    """In a mapping, the key whose value is due."""


def _read_yaml(text: str) -> Iterator[SettingEntry]:
    stack = [_OpenCollection((), is_mapping=False)]
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        top = stack[-1]
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif isinstance(event, yaml.NodeEvent):
            is_key = top.is_mapping and top.key is None
            key = getattr(event, "value", "") if is_key else str(top.key)
            path = (*top.path, key) if top.is_mapping else top.path
            top.key = key if is_key else None
            if isinstance(event, yaml.ScalarEvent) and event.start_mark and event.end_mark:
                end = event.end_mark.index
                start = skip(_ANCHORS_AND_TAGS, text, event.start_mark.index, end)
                yield SettingEntry(path, *_unquote(text, start, end), is_key)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append(_OpenCollection(path, isinstance(event, yaml.MappingStartEvent)))


def _read_lines(text: str) -> Iterator[SettingEntry]:
    """INI, and YAML that is only a template for a file."""
    key = ""
    for line in _LINE.finditer(text):
        if line["key"]:
            key = line["key"]
            yield SettingEntry((key,), line.start("key"), key, is_key=True)
        if line["text"]:
            yield SettingEntry((key,), *_unquote(text, *line.span("text")))


def read_entries(text: str, kind: str) -> list[SettingEntry]:
    if kind in ("json", "toml"):
        return list(_read_bracketed(text, has_sections=kind == "toml"))
    if kind == "yaml":
        try:
            return list(_read_yaml(text))
        except (yaml.YAMLError, UnicodeError):
            pass
    return list(_read_lines(text))
