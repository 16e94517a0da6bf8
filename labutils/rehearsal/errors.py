"""Errors for what a rehearsal cannot model, and which a card would therefore not raise.

Each has the name and the base of a built-in error, so a script handles it as it would that one.
Nothing here imports torch.
"""

import builtins


class NotModelled(Exception):
    """The run reached a limit of the rehearsal. It shows nothing about the card."""


class NotImplementedError(NotModelled, builtins.NotImplementedError):
    """A real function, argument or kind of tensor has no model."""


class MemoryError(NotModelled, builtins.MemoryError):
    """A tensor fits the card, but not this computer."""


class RuntimeError(NotModelled, builtins.RuntimeError):
    """A real backend for collectives has no model."""
