"""A unit of code, which is a text in one language, and its comments that waive findings."""

import bisect
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from labutils.porting.spans import find_line_starts

_WAIVER = re.compile(r"#\s*labutils:\s*ignore\b(?:\[([^\]\r\n]*)\])?")
_PROSE = re.compile(r'\n[ \t]*#.*|"""[^"]*(?:"(?!"")[^"]*)*"""')


class Waivers:
    """Comments such as `# labutils: ignore[float64, compile] and a reason`.

    A waiver holds for its own line. One that has its line to itself holds for the next too.
    """

    def __init__(self, text: str) -> None:
        self.named: list[tuple[int, str]] = []
        """Each rule's name as it was written, and where."""
        self._rules: dict[int, set[str]] = defaultdict(set)
        found = list(_WAIVER.finditer(text)) if "labutils:" in text else []
        self._starts = find_line_starts(text) if found else []
        for waiver in found:
            rules = [rule.strip() for rule in (waiver[1] or "").split(",")]
            line = bisect.bisect_right(self._starts, waiver.start())
            self.named += [(waiver.start(), rule) for rule in rules]
            self._rules[line].update(rules)
            if not text[self._starts[line - 1] : waiver.start()].strip():
                self._rules[line + 1].update(rules)

    def waives(self, offset: int, rule: str) -> bool:
        return rule in self._rules.get(bisect.bisect_right(self._starts, offset), ())

    def find_device_waiver(self, offset: int, word: str) -> str | None:
        """Find the rule by which the reader keeps this value. Then its tests must stay too."""
        rules = ("nccl",) if word == "nccl" else ("device-string", "device-index")
        return next((rule for rule in rules if self.waives(offset, rule)), None)


@dataclass(frozen=True)
class CodeUnit:
    """A whole file, one of a notebook's `!` lines, or all of a notebook's Python."""

    path: Path
    kind: str
    text: str
    number: int = 0

    @property
    def code(self) -> str:
        """Python's text without its long strings and its lines of comment, for a quick search."""
        return _PROSE.sub("", self.text)

    @property
    def stem(self) -> str:
        """The name that other files import it by."""
        return self.path.parent.name if self.path.stem == "__init__" else self.path.stem

    @cached_property
    def waivers(self) -> Waivers:
        return Waivers(self.text)
