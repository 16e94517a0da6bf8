"""Where the code is going: to one card, to all of them, or to another framework."""

import re
from functools import cache

from labutils import targets
from labutils.errors import require_choice
from labutils.porting.catalogue import CardPortingFacts, Feature

ANY = "any"
ANYDEVICE = "anydevice"
"""The module that a port to `any` adds to the project."""
NAMES = (*targets.DESTINATIONS, ANY)
# PyTorch's plugins. A script's fallbacks, "cpu" and "mps", are not among them.
OTHER_DEVICES = (*targets.REHEARSABLE, "xpu", "mlu", "musa", "xla")


def _compile_name_pattern(*names: str) -> re.Pattern[str]:
    """Match one of these names, also within an identifier such as `is_NAME_available`."""
    return re.compile(rf"(?<![a-z])({'|'.join(names)})(?![a-z])", re.I)


OTHER_DEVICE = _compile_name_pattern(*OTHER_DEVICES)


class Destination:
    def __init__(self, name: str) -> None:
        self.name = name
        self.portable = name == ANY
        self.is_rewrite = name in targets.REWRITES
        self.card_names = [*targets.REHEARSABLE] if self.portable else [targets.STACKS[name].card]
        """The cards that the result must run on."""
        self.cards = [targets.get(card) for card in self.card_names]
        self.card = self.cards[0]
        """The card, where there is only one."""
        self.facts_by_card = {c.name: c.load_facts("porting", CardPortingFacts) for c in self.cards}
        """How each card differs. The rules ask this, and never which vendor it is."""
        self.facts = self.facts_by_card[self.card.name]

    @property
    def next_step(self) -> str:
        if not self.portable:
            return self.facts.next_step
        ways = " and ".join(f"`labutils rehearse --as {card} SCRIPT`" for card in self.card_names)
        first = f"Next: read {ANYDEVICE}.py, which is now part of your project."
        return f"{first} Then run {ways}, and run your tests on a GPU."

    def cards_with(self, feature: Feature) -> list[str]:
        return [card for card, facts in self.facts_by_card.items() if getattr(facts, feature)]

    def cards_without(self, feature: Feature) -> list[str]:
        return [card for card, facts in self.facts_by_card.items() if not getattr(facts, feature)]

    def is_named_in(self, code: str) -> bool:
        return all(_compile_name_pattern(card).search(code) for card in self.card_names)

    def respell(self, word: str) -> str:
        """Return the one card's word for "cuda" or for "nccl", in the same case."""
        new = self.card.name if word.lower() == "cuda" else self.card.backend
        return new if word.islower() else new.upper()


@cache
def get(name: str) -> Destination:
    return Destination(require_choice("target", name, NAMES))
