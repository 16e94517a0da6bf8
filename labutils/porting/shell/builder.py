"""Build the graph of a script: where its "cuda" and "nccl" go, by variables, options and tests."""

import re

from labutils.porting import libraries
from labutils.porting.destination import OTHER_DEVICE, Destination
from labutils.porting.flow.graph import (
    ARGUMENTS,
    CardIndex,
    Graph,
    Mention,
    Origin,
    Site,
    Use,
    Vertex,
    field_vertex,
    get_field_name,
    is_label,
)
from labutils.porting.shell.commands import SETTING, ShellCommand
from labutils.porting.unit import CodeUnit
from labutils.system.shell import Token

_LITERAL = re.compile(
    r"(?:(?<=:-)|(?<![\w./\\$-]))(cuda|nccl)(?![\w/-]|\.\w)(:(?:\d+\b|\$\{\w+\}|\$\w+|(?=\$)))?"
)
_VARIABLE = re.compile(r"\$[{(]?(\w+|[@*])(?:\[[@*]\])?[})]?")
# What stands before a value: an option, a key or a variable, then quotes, then `${NAME:-`.
_KEY = re.compile(r"""(?:(-[\w.-]+)["',]*[= ]+|([\w.+]+) ?[?:]?= ?)["'\[\\]*(\$\{\w+:?[-=])?\Z""")
_INSTALLS = re.compile(r"\b(module (un)?load|module add|ml|install)\b")
_TESTS = ("=", "==", "!=", "=~")


class ShellGraphBuilder:
    def __init__(self, unit: CodeUnit, commands: list[ShellCommand], to: Destination) -> None:
        self.unit, self.to = unit, to
        self.graph = Graph()
        self._patterns = " ".join(w.text for c in commands if _is_test(c) for w in c.words)
        self.serves_several = "cuda" in self._patterns and bool(OTHER_DEVICE.search(self._patterns))
        for command in commands:
            if command.words[0].kind == "word":
                self._trace_command(command)

    def _add_literal(self, found: re.Match[str], word: Token, is_test: bool) -> Vertex:
        at, index = word.start + found.start(), found[2]
        mention = Mention((self.unit.key, at), found[1], is_test, CardIndex.from_suffix(index))
        mention.end, mention.is_in_script = word.start + found.end(), True
        if self.serves_several:
            mention.is_served = is_test and self.to.is_named_in(self._patterns)
            mention.obstacle = None if mention.is_served else "several-devices"
        elif index == ":" and self.to.cards_without("indexed") and not self.to.portable:
            mention.obstacle = "device-index"
        elif not is_test:
            mention.obstacle = self.unit.waivers.find_device_waiver(at, found[1])
        return self.graph.add_mention(mention)

    def _find_vertices(self, word: Token, is_test: bool = False) -> list[tuple[Vertex, int, int]]:
        """Find the literals and the variables in a word, each with its place there."""
        literals = _LITERAL.finditer(word.text)
        found = [(self._add_literal(each, word, is_test), *each.span()) for each in literals]
        for variable in _VARIABLE.finditer(word.text):
            vertex = field_vertex(variable[1])
            if not variable[1].isidentifier():
                vertex = self.graph.add_origin(("argument", self.unit.key), Origin.INPUT)
            found.append((vertex, *variable.span()))
        return found

    def _trace(self, words: list[Token], is_test: bool = False) -> list[Vertex]:
        return [vertex for word in words for vertex, _, _ in self._find_vertices(word, is_test)]

    def _trace_command(self, command: ShellCommand) -> None:
        words, graph = command.words, self.graph
        if command.subject:
            subject = [field_vertex(name) for name in _VARIABLE.findall(command.subject.text)]
            graph.compare(self._trace(words, is_test=True), subject)
        elif _is_test(command):
            values = [self._trace([word], is_test=True) for word in words]
            for at, word in enumerate(words[1:-1], 1):
                if word.text in _TESTS:
                    graph.compare(values[at - 1], values[at + 1])
        elif command.is_message:
            graph.add_use(self._trace(words), Use.MESSAGE)
        elif not _INSTALLS.search(" ".join(word.text for word in words[:6])):
            for before, word in zip([None, *words], words, strict=False):
                self._trace_word(command, before.text if before else "", word)

    def _trace_word(self, command: ShellCommand, before: str, word: Token) -> None:
        graph, setting = self.graph, SETTING.match(word.text)
        holder = setting[1] if setting else command.array
        if command.program == "for" and len(command.rest) > 1:
            holder = command.rest[1].text
        if holder:
            graph.connect([], field_vertex(holder))
        for vertex, start, end in self._find_vertices(word):
            lead, rest = word.text[:start], word.text[end:]
            key = _KEY.search(f"{before} {lead}"[-120:])
            name = (key and (key[1] or key[2])) or holder
            if rest.startswith(":$") and vertex[0] != "mention":
                place = (self.unit.key, word.start + start)
                graph.sites.append(Site(vertex, place, word.end, Use.INDEX_ADDED))
            is_joined = re.search(r"[\w/.]\Z", lead) or re.match(r"[\w/.]", rest)
            if is_joined and vertex[0] != "mention":
                graph.add_use([vertex], Use.PATH if "/" in word.text else Use.TEXT)
            elif name:
                self._assign(vertex, name)
            elif command.program in ("cd", "mkdir", "ls", "rm", "cp", "mv"):
                graph.add_use([vertex], Use.PATH)
            elif command.program != "case":
                graph.connect([vertex], ARGUMENTS)
                graph.add_use([vertex], Use.UNKNOWN)

    def _assign(self, vertex: Vertex, name: str) -> None:
        """Give a value to a variable, a key or an option."""
        self.graph.connect([vertex], field_vertex(name))
        if libraries.match_option(name, "cuda", self.to):
            self.graph.add_use([vertex], Use.FOREIGN)
        elif is_label(get_field_name(name).lower()):
            self.graph.add_use([vertex], Use.MESSAGE)
        elif name.startswith("-"):
            self.graph.options.append(field_vertex(name))


def _is_test(command: ShellCommand) -> bool:
    ends = command.words[-1].text == "]]"  # the second half of `[[ a && b ]]`
    return bool(command.subject) or command.program in ("[", "[[", "test") or ends
