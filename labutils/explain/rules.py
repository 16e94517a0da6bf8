"""The schema of the error rules and the numeric codes, from each vendor's tables and our own."""

from functools import cache, cached_property
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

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


class Certainty(StrEnum):
    """How well an answer is supported, from the least to the most."""

    GUESS = "guess"
    LIKELY = "likely"
    """The message settles the cause, but no source shows that the fix works."""
    ESTABLISHED = "established"


class Place(StrEnum):
    """Where a fault may be: one of the doctor's layers, or one of the last three."""

    PCI = "PCI device"
    DRIVER = "kernel driver"
    NODES = "device nodes"
    CONTAINER = "container"
    TOOL = "status tool"
    RUNTIME = "runtime"
    BUILD = "torch build"
    PLUGIN = "plugin"
    PAIRING = "version pairing"
    VISIBILITY = "visibility"
    COMPUTATION = "computation"
    MACHINE = "machine"
    """The machine or its installed software, where the message names no layer."""
    SCRIPT = "script"
    """The program, its data, or the settings of the job."""
    UNKNOWN = "unknown"

    @property
    def is_layer(self) -> bool:
        return self not in (Place.MACHINE, Place.SCRIPT, Place.UNKNOWN)


class ErrorRule(Struct, frozen=True, forbid_unknown_fields=True, eq=False, dict=True):
    """A known error. The wording of checks and fixes, and variants of a phrase, are ours."""

    kind: str
    places: Annotated[tuple[Place, ...], Meta(min_length=1)]
    """Every place that the message leaves possible, the most likely first."""
    cause: str
    check: str
    fix: str
    source: str
    """Where the message or its cause was read."""
    match: tuple[str, ...] = ()
    """Phrases, in the language of phrases.py."""
    proven: tuple[str, ...] = ()
    """Phrases for which `source` shows that the fix works. Only these are established."""
    hints: tuple[str, ...] = ()
    """Phrases that only suggest the cause, and so give a guess."""
    role: Role = Role.CAUSE
    guess: bool | None = None
    """True unless the message settles the cause: the default for `vague` and `follow-on`."""
    even_as_warning: bool = False
    """The warning itself is often the cause, so it ranks as an error if none is precise."""
    last_resort: bool = False
    """Left out if a rule of its vendor's matches within 40 lines; with no vendor, any cause."""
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
    def certainty(self) -> Certainty:
        """What a code, or a phrase of `match`, gives."""
        is_vague = self.role in (Role.VAGUE, Role.FOLLOW_ON)
        is_guess = is_vague if self.guess is None else self.guess
        return Certainty.GUESS if is_guess else Certainty.LIKELY

    @cached_property
    def phrases(self) -> dict[Phrase, Certainty]:
        return (
            dict.fromkeys(expand(self.proven), Certainty.ESTABLISHED)
            | dict.fromkeys(expand(self.match), self.certainty)
            | dict.fromkeys(expand(self.hints), Certainty.GUESS)
        )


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
        return next((package for package in self.raised_in if f"/{package}/" in f"/{frame}"), None)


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


class Advice(Struct, frozen=True, forbid_unknown_fields=True):
    """Fields that replace those of the rules with these ids."""

    rules: tuple[str, ...]
    places: tuple[Place, ...] | None = None
    cause: str | None = None
    check: str | None = None
    fix: str | None = None
    source: str | None = None
    reads_operator: bool | None = None


class Context(Struct, frozen=True, forbid_unknown_fields=True, eq=False, dict=True):
    """Something that a log shows beside its error: a stack, a setting, or a stage of the job."""

    signs: tuple[str, ...]
    """Phrases, anywhere in the log."""
    advice: tuple[Advice, ...] = ()

    @cached_property
    def phrases(self) -> list[Phrase]:
        return expand(self.signs)


class ErrorTable(Struct, frozen=True, forbid_unknown_fields=True):
    """A vendor's errors.yaml, or common.yaml. `sources` only holds YAML anchors."""

    rules: dict[str, ErrorRule] = {}
    contexts: dict[str, Context] = {}
    """A stack's own has the stack's name. Later advice replaces earlier advice."""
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
def _load_tables() -> dict[str | None, ErrorTable]:
    """Return each stack's table under its name, then common.yaml under None."""
    common = tables.read(Path(__file__).with_name("common.yaml"), ErrorTable)
    stacks = targets.STACKS.values()
    return {stack.name: stack.load_facts("errors", ErrorTable) for stack in stacks} | {None: common}


@cache
def load_contexts() -> dict[str, Context]:
    return {key: one for table in _load_tables().values() for key, one in table.contexts.items()}


@cache
def load_rules() -> dict[str, ErrorRule]:
    """Return each vendor's rules, then those that hold on every card, then the families."""
    by_stack = {stack: table.rules for stack, table in _load_tables().items()}
    families = tables.read(Path(__file__).with_name("families.yaml"), _FamilyTable).rules
    by_stack[None] = {**by_stack[None], **families}
    return {
        key: structs.replace(rule, id=key, stack=stack)
        for stack, rules in by_stack.items()
        for key, rule in rules.items()
    }


def load_code_tables() -> list[CodeTable]:
    by_stack = (s.load_facts("codes", dict[str, CodeTable]) for s in targets.STACKS.values())
    return [table for named in by_stack for table in named.values()]
