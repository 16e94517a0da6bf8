"""Protect the reader's files from the script that they rehearse. See docs/rehearsal.md.

In each Python process of the run, `hooks` sees a change to a file just before it happens.
`backup` then saves what the change would destroy, and in lesson 09 `confinement` refuses a change
outside the lesson's copy. The processes share a `journal`. This guards against accidents, and is
no sandbox.
"""

import enum
import os
from dataclasses import dataclass
from pathlib import Path

VARIABLE = "LABUTILS_PROTECTION"


class Change(enum.Enum):
    """What a call does to a path."""

    CREATE = "create"
    """Makes something new, and fails if the path exists."""
    AMEND = "amend"
    """Appends to the file, or sets its mode or time. No content is lost."""
    UPDATE = "update"
    """May change any part of the content."""
    OVERWRITE = "overwrite"
    """Empties the file, and writes it again."""
    REPLACE = "replace"
    """Renames something else to this path."""
    REMOVE = "remove"
    MOVE = "move"
    """Renames it to another path."""

    @property
    def follows_links(self) -> bool:
        return self in (Change.AMEND, Change.UPDATE, Change.OVERWRITE)


class ProtectedFileError(PermissionError):
    """We stopped a call of the script's, so the failure says nothing about a card."""


@dataclass(frozen=True)
class ProtectionSettings:
    journal: str
    """The journal's file, in a temporary folder of the run's."""
    start: str
    """The folder in which the run was started."""
    name: str
    """Names the folder of the files that this run keeps."""
    confined_to: str | None = None


def locate(path: str | Path, change: Change) -> Path:
    """The absolute path, without links, of what the change acts on."""
    folder, name = os.path.split(os.fspath(path).rstrip("/") or "/")
    if change.follows_links or name in (".", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(folder), name)
