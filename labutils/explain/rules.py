"""The schema of the error rules and the numeric codes, from each vendor's tables and our own."""

from functools import cache, cached_property
from pathlib import Path

from msgspec import Struct, structs

from labutils import targets
from labutils.explain.phrases import Phrase, expand
from labutils.system import tables
from labutils.system.enums import StrEnum


class Role(StrEnum):
    """What a message is to the failure, in the order that matches are shown."""

    CAUSE = "cause"
    VAGUE = "vague"
    FOLLOW_ON = "follow-on"
    WARNING = "warning"

    @property
    def is_error(self) -> bool:
        return self in (Role.CAUSE, Role.VAGUE)


class ErrorRule(Struct, frozen=True, forbid_unknown_fields=True, eq=False, dict=True):
    """A known error. The wording of checks and fixes, and variants of a phrase, are ours."""

    kind: str
    cause: str
    check: str
    fix: str
    source: str
    """Where the message or its cause was read."""
    match: tuple[str, ...] = ()
    """Phrases, in the language of phrases.py."""
    hints: tuple[str, ...] = ()
    """Phrases that only suggest the cause, and so give a guess."""
    role: Role = Role.CAUSE
    guess: bool | None = None
    """True unless the message settles the cause: the default for `vague` and `follow-on`."""
    layer: str | None = None
    """Lets the doctor place a failed computation."""
    even_as_warning: bool = False
    """The warning itself is often the cause, so it ranks as an error if none is precise."""
    last_resort: bool = False
    """Left out if another rule of the same table matches within 40 lines."""
    refines: tuple[str, ...] = ()
    """Ids of wider rules, which are left out if they match in the same message."""
    wraps: bool = False
    """The line may quote another error, which a family may read."""
    reads_operator: bool = False
    """Look the operator up. The table's `operators` section says how the vendor spells it."""
    id: str = ""
    """Its key in the table. Loading sets this."""
    stack: str | None = None
    """The stack whose table holds it. Loading sets this."""

    @property
    def is_established(self) -> bool:
        if self.guess is None:
            return self.role in (Role.CAUSE, Role.WARNING)
        return not self.guess

    @cached_property
    def phrases(self) -> list[Phrase]:
        return expand(self.match, is_hint=False) + expand(self.hints, is_hint=True)


class FamilyRule(ErrorRule, frozen=True):
    """A rule so wide that it yields to every other.

    It reads only lines that are marked as errors, or a text of up to three lines.
    """

    role: Role = Role.VAGUE
    beside: tuple[str, ...] = ()
    """One of these words must be on the line."""
    unless: tuple[str, ...] = ()
    """None of these words may be on the line."""
    raised_in: tuple[str, ...] = ()
    """The last frame must be in one of these packages. A line that vLLM logs counts as vLLM's."""
    or_named: str | None = None
    """With no traceback, the line must match this pattern instead."""
    quotes: str | None = None
    """The message must match this pattern, and the cause says what matched."""

    @property
    def needs_traceback(self) -> bool:
        return bool(self.raised_in) and not self.or_named and "vllm" not in self.raised_in

    def find_package(self, frame: str) -> str | None:
        """Return the package of `raised_in` that a frame's file belongs to."""
        return next((package for package in self.raised_in if f"/{package}/" in frame), None)


class OperatorSpelling(Struct, frozen=True, forbid_unknown_fields=True):
    """How a vendor's messages name an operator and a dtype."""

    call: str
    """A pattern with the groups `call` and `name`."""
    additions: str
    """A pattern for a word that the vendor adds to PyTorch's name."""
    other_names: dict[str, str]
    unlisted: str
    """What to say of a name that is none of PyTorch's."""
    dtype: str
    """A pattern whose first group is a key of `dtypes`."""
    dtypes: dict[str, str]


class ErrorTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A vendor's errors.yaml, or common.yaml. `sources` only holds YAML anchors."""

    rules: dict[str, ErrorRule] = {}
    operators: OperatorSpelling | None = None
    sources: tuple[str, ...] = ()


class _FamilyTable(Struct, frozen=True, forbid_unknown_fields=True):
    """families.yaml. `words` only holds YAML anchors."""

    rules: dict[str, FamilyRule]
    words: list[list[str]]


class CodeTable(Struct, frozen=True, forbid_unknown_fields=True):
    """An entry of a vendor's codes.yaml."""

    title: str
    source: str
    pattern: str
    """Finds a code, as its first group, in text in lower case."""
    rules: dict[str, dict[int, str]]
    """Each code's meaning, under the id of the rule that says what to do."""


@cache
def load_rules() -> dict[str, ErrorRule]:
    """Return each vendor's rules, then those that hold on every card, then the families."""
    folder = Path(__file__).parent
    by_stack = [(s.name, s.load_facts("errors", ErrorTable).rules) for s in targets.STACKS.values()]
    common = tables.read(folder / "common.yaml", ErrorTable).rules
    families = tables.read(folder / "families.yaml", _FamilyTable).rules
    return {
        key: structs.replace(rule, id=key, stack=stack)
        for stack, rules in [*by_stack, (None, {**common, **families})]
        for key, rule in rules.items()
    }


def load_code_tables() -> list[CodeTable]:
    by_stack = (s.load_facts("codes", dict[str, CodeTable]) for s in targets.STACKS.values())
    return [table for named in by_stack for table in named.values()]
