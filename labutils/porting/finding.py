"""What a scan finds, in any kind of file. Its text is made only when it is asked for."""

import ast
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from labutils import targets
from labutils.porting.catalogue import MANUAL, RULES, Level, get_rule_text
from labutils.porting.destination import Destination
from labutils.porting.python.nodes import Node
from labutils.porting.spans import Edit
from labutils.porting.stored import PlainVersion, StoredFinding, describe_plain_versions


@dataclass(eq=False)
class Finding:
    """A rule makes it, later rules may revise it, and its file gives it its place last."""

    rule: str
    level: Level
    to: Destination
    offset: int
    """In its unit of code."""
    fields: dict[str, str] = field(default_factory=dict)
    """For the gaps in the rule's text. A `remedy` or a `source` replaces the rule's."""
    cards: tuple[str, ...] = ()
    """The cards that it is about, where it is not about all."""
    edits: list[Edit] = field(default_factory=list)
    node: Node | None = None
    removes: ast.stmt | None = None
    """The statement that its fix removes."""
    reached: bool = True
    """False inside a branch that only CUDA takes."""
    optional: bool = False
    """It is an import, or a wrapper, that is used only on some condition."""
    silent_override: bool | None = None
    """Set where this place differs from its rule."""
    is_translated: bool = False
    """It is about a variable, and is void if the program imports anydevice."""
    waived: bool = False
    path: str = ""
    line: int = 0
    """In a notebook, counted within the cell."""
    cell: int | None = None
    code: str = ""
    plain_versions: tuple[PlainVersion, ...] = ()

    def make_manual(self, rule: str | None = None) -> None:
        self.level, self.edits, self.removes = MANUAL, [], None
        if rule:
            self.rule = rule
            self.fields.pop("remedy", None)

    @property
    def silent(self) -> bool:
        """Left as it is, the code would raise no error."""
        silent = self.silent_override
        if silent is None:
            silent = self.rule in RULES and RULES[self.rule].silent
        return silent and not self.to.is_rewrite

    @property
    def place(self) -> str:
        return place(self.path, self.line, self.cell)

    @property
    def message(self) -> str:
        return self._format("message")

    @property
    def remedy(self) -> str:
        return self._format("remedy") + describe_plain_versions(self.plain_versions)

    @property
    def source(self) -> str:
        return self._format("source")

    def _format(self, key: Literal["message", "remedy", "source"]) -> str:
        text = self.fields.get(key) or _fill(self.rule, key, self.cards, self.to, **self.fields)
        return text.strip()

    def to_stored(self) -> StoredFinding:
        return StoredFinding(
            self.path,
            self.line,
            self.rule,
            self.code,
            self.message,
            self.remedy,
            self.level,
            self.cell,
            self.source,
            self.silent,
            self.reached,
            self.fields.get("name", ""),
            self.cards,
            self.optional,
            self.plain_versions,
        )


def place(path: str, line: int | None, cell: int | None = None) -> str:
    return path + (f":cell {cell}" if cell else "") + (f":{line}" if line else "")


@lru_cache(maxsize=4096)  # most findings share their text with others
def _fill(rule: str, key: str, cards: tuple[str, ...], to: Destination, **fields: str) -> str:
    """Fill in one field of a rule's text. Where the cards' texts differ, give each of them."""
    stacks = [to.name] if to.is_rewrite else to.card_names
    rules = {stack: get_rule_text(rule, stack) for stack in stacks}
    if to.portable and key == "remedy" and (for_any := rules[to.card.name].for_any):
        return for_any.format(**fields)
    templates = {stack: text for stack in stacks if (text := getattr(rules[stack], key))}
    templates = {stack: text for stack, text in templates.items() if stack in cards} or templates
    titles = {stack: targets.STACKS[stack].title.split()[-1] for stack in templates}
    texts, are_alike = [], len(set(templates.values())) == 1
    for stack, template in templates.items():
        if are_alike and (len(templates) == 1 or "{device}" not in template):
            return template.format(device=stack, title=" or ".join(titles.values()), **fields)
        title = titles[stack]
        text = template.format(device=stack, title=title, **fields)
        texts.append(text if key == "source" or title in text else f"{title}: {text}")
    return ("; " if key == "source" else " ").join(texts)
