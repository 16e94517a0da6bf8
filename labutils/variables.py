"""Translate CUDA's environment variables, for a ported script and for a launch line alike.

A rehearsing process imports this module, so its schemas are dataclasses and need no msgspec.
"""

import re
from dataclasses import dataclass, field, replace

from labutils import targets

CUDA_NAME = re.compile(
    r"(?:CUDA|NCCL|CUDNN|CUBLAS|NVIDIA|TORCH_(?:NCCL|CUDA|CUDNN)|PYTORCH_(?:NO_)?CUDA)_[A-Z0-9_]+"
)
_REAL_CUDA_NAME = re.compile(
    r"CUDA_(VISIBLE_DEVICES|LAUNCH_BLOCKING|DEVICE_(ORDER|MAX_CONNECTIONS)|HOME|PATH|"
    r"MODULE_LOADING|CACHE_\w+|MPS_\w+)"
)
VISIBLE = "CUDA_VISIBLE_DEVICES"
TRANSLATED_AT_START = (VISIBLE, "NCCL_SOCKET_IFNAME", "CUDA_LAUNCH_BLOCKING")
"""Those that the module anydevice, which a port to `any` adds, translates for the card."""


def parse_visible_ids(value: str) -> list[int] | None:
    """Return the numbers in a value of CUDA_VISIBLE_DEVICES. None if it names cards otherwise."""
    if value in ("", "-1"):  # CUDA's two ways to hide every device
        return []
    parts = [part.strip() for part in value.split(",")]
    return [int(p) for p in parts] if all(re.fullmatch("[0-9]{1,6}", p) for p in parts) else None


@dataclass(frozen=True)
class Counterpart:
    """A vendor's variable that does the work of one of CUDA's."""

    name: str
    source: str
    caveat: str = ""
    """A sentence without its subject, which is this variable."""
    convert: str | None = None
    """The function in the vendor's variables.py that converts a value."""
    must_convert: bool = False
    """Can a value that passes through unconverted be wrong, or refused?"""
    read_at_import: bool = False
    """Does it have to be set before the plugin loads?"""
    conflicts_with: str | None = None
    """A variable that the stack refuses to find beside this one."""
    any_framework: bool = False
    card: str = ""
    """Whose table holds it. `find_counterpart` sets this."""

    @property
    def note(self) -> str:
        return self.caveat and f"It {self.caveat}"

    def convert_value(self, value: str) -> str | None:
        """Return None if CUDA's value has no counterpart."""
        if self.convert is None:
            return value
        return getattr(targets.get(self.card).load_code("variables"), self.convert)(value)


@dataclass(frozen=True)
class _OwnVariables:
    pattern: str
    owner: str
    source: str
    any_framework: bool = False


@dataclass(frozen=True)
class VariableTable:
    """A vendor's variables.yaml."""

    counterparts: dict[str, Counterpart] = field(default_factory=dict)
    own: tuple[_OwnVariables, ...] = ()
    allocator_options: tuple[str, ...] = ()


def load_variable_table(card: targets.Target) -> VariableTable:
    return card.load_facts("variables", VariableTable)


def make_message_fields(name: str, counterparts: list[Counterpart]) -> dict[str, str]:
    """Return what fills the gaps in a finding's text."""
    notes = [one.caveat and f"{one.name} {one.caveat}" for one in counterparts]
    return {
        "name": name,
        "new": " and ".join(one.name for one in counterparts),
        "note": counterparts[0].note if len(counterparts) == 1 else " ".join(notes),
        "source": "; ".join(one.source for one in counterparts),
    }


def is_cuda_variable(name: str) -> bool:
    """Scripts have variables of their own, such as CUDA_FLAG, so with that prefix we know each."""
    is_real = not name.startswith("CUDA_") or _REAL_CUDA_NAME.fullmatch(name)
    return bool(CUDA_NAME.fullmatch(name) and is_real)


def _applies_to(row: Counterpart | _OwnVariables, stack: targets.Target) -> bool:
    return stack.framework == "torch" or row.any_framework


def find_counterpart(name: str, to: str) -> Counterpart | None:
    stack = targets.STACKS[to]
    found = load_variable_table(targets.get(stack.card)).counterparts.get(name)
    return replace(found, card=stack.card) if found and _applies_to(found, stack) else None


def name_visible_variable(target: str) -> str:
    """Name the variable that limits which of a target's cards a process can see."""
    counterpart = find_counterpart(VISIBLE, target)
    return counterpart.name if counterpart else VISIBLE


def find_counterparts(name: str, cards: list[str]) -> list[Counterpart]:
    """Return the counterparts on several cards, each name once."""
    found = (find_counterpart(name, card) for card in cards)
    return list({each.name: each for each in found if each}.values())


def find_foreign_owner(name: str, to: str) -> str | None:
    """Say whose variable this is, if it is another stack's and not for this one."""
    stack = targets.STACKS[to]
    counterparts = load_variable_table(targets.get(stack.card)).counterparts.values()
    if any(row.name == name and _applies_to(row, stack) for row in counterparts):
        return None
    for card in targets.TARGETS.values():
        for row in load_variable_table(card).own:
            if re.fullmatch(row.pattern, name):
                return None if card.name == stack.card and _applies_to(row, stack) else row.owner
    return None
