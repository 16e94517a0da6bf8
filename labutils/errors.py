"""The errors that labutils raises on purpose. Each message names the cause and the way out."""

import difflib
from collections.abc import Iterable


class LabError(Exception):
    """A failure that the reader can act on from the message alone."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook: in a notebook, our own stack frames would only bury the message.
        return [f"{type(self).__name__}: {self}"]


class BadInput(LabError):
    """A wrong name, value or file. Commands exit with 2."""


class Unusable(LabError):
    """This machine cannot run what was asked for. Commands exit with 1."""


class CannotWrite(LabError, OSError):
    """A file could not be saved. It is made as an OSError is, from errno, reason and path."""

    def __str__(self) -> str:
        return f"Cannot write {self.filename}: {self.strerror}."


def require_choice(kind: str, given: object, valid: Iterable[str]) -> str:
    """Return `given` if it is a valid name, or refuse it and name the nearest."""
    names = list(valid)
    if given in names:
        return str(given)
    nearest = difflib.get_close_matches(str(given).lower(), names, n=1, cutoff=0)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise BadInput(f"Unknown {kind} {given!r}.{hint} Choose from: {', '.join(names)}.")
