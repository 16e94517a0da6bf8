"""Where the code is going: to one card, to all of them, or to another framework."""

import re
from dataclasses import dataclass
from functools import cache, cached_property

from labutils import targets
from labutils.errors import require_choice
from labutils.porting.catalogue import CardPortingFacts, Feature

ANY = "any"
ANYDEVICE = "anydevice"
"""The module that a port to `any` adds to the project."""
NAMES = (*targets.DESTINATIONS, ANY)
# PyTorch's other plugins. A script's fallbacks, "cpu" and "mps", are not among them.
_OTHER_DEVICES = ("xpu", "mlu", "musa", "xla")


def _compile_name_pattern(*names: str) -> re.Pattern[str]:
    """Match one of these names, also within an identifier such as `is_NAME_available`."""
    return re.compile(rf"(?<![a-z])({'|'.join(names)})(?![a-z])", re.I)


OTHER_DEVICE = _compile_name_pattern(*targets.REHEARSABLE, *_OTHER_DEVICES)


@dataclass(frozen=True)
class Destination:
    name: str

    @property
    def portable(self) -> bool:
        return self.name == ANY

    @property
    def is_rewrite(self) -> bool:
        return self.name in targets.REWRITES

    @cached_property
    def card_names(self) -> list[str]:
        """The cards that the result must run on."""
        return list(targets.REHEARSABLE) if self.portable else [targets.STACKS[self.name].card]

    @cached_property
    def cards(self) -> list[targets.Target]:
        return [targets.get(name) for name in self.card_names]

    @property
    def card(self) -> targets.Target:
        """The card, where there is only one."""
        return self.cards[0]

    @property
    def next_step(self) -> str:
        if not self.portable:
            return self.facts.next_step
        ways = " and ".join(f"`labutils rehearse --as {card} SCRIPT`" for card in self.card_names)
        first = f"Next: read {ANYDEVICE}.py, which is yours."
        return f"{first} Then run {ways}, and your tests on a GPU."

    @cached_property
    def facts_by_card(self) -> dict[str, CardPortingFacts]:
        """How each card differs. The rules ask this, and never which vendor it is."""
        return {card.name: card.load_facts("porting", CardPortingFacts) for card in self.cards}

    @property
    def facts(self) -> CardPortingFacts:
        return self.facts_by_card[self.card.name]

    def cards_with(self, feature: Feature) -> list[str]:
        return [card for card, facts in self.facts_by_card.items() if getattr(facts, feature)]

    def cards_without(self, feature: Feature) -> list[str]:
        return [card for card, facts in self.facts_by_card.items() if not getattr(facts, feature)]

    def is_named_in(self, code: str) -> bool:
        return all(_compile_name_pattern(card).search(code) for card in self.card_names)

    def respell(self, text: str) -> str:
        """Put the one card's names for CUDA's, in the same case."""
        words = {"cuda": self.card.name, "nccl": self.card.backend}

        def replace(found: re.Match[str]) -> str:
            word = words[found[0].lower()]
            return word if found[0].islower() else word.upper()

        return re.sub("(?i)cuda|nccl", replace, text)


@cache
def get(name: str) -> Destination:
    return Destination(require_choice("target", name, NAMES))
