"""`enum.StrEnum`, which Python 3.10 lacks."""

from enum import Enum


class StrEnum(str, Enum):
    """A member prints as its value, and `json` writes it as its value."""

    __str__ = str.__str__
    __repr__ = str.__repr__
    __format__ = str.__format__  # type: ignore[assignment]
