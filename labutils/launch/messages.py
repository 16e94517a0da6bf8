"""What a translation tells the reader beside the new line."""

from collections import defaultdict

from labutils import targets
from labutils.launch.shell_words import strip_marks


class Messages:
    """Holds each message once, with the cards that it is about."""

    def __init__(self) -> None:
        self._cards: dict[str, set[str | None]] = defaultdict(set)

    def add(self, text: str, card: str | None = None) -> None:
        self._cards[strip_marks(text).strip()].add(card)

    def extend(self, other: "Messages") -> None:
        for text, cards in other._cards.items():
            self._cards[text] |= cards

    def render(self, *, name_cards: bool) -> list[str]:
        sentences = []
        for text, cards in self._cards.items():
            titles = " and ".join(s.title for s in targets.STACKS.values() if s.name in cards)
            sentences.append(f"On {titles}: {text}" if name_cards and titles else text)
        return sentences
