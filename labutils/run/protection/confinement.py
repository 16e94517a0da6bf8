"""Lesson 09's rule: the script changes nothing outside the temporary folder that holds its copy.

It may still make new temporary files, and libraries may use their caches.
"""

import os
import re
import sys
from pathlib import Path

from labutils.run.protection import Change, ProtectedFileError, backup, locate
from labutils.run.protection.journal import Journal

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_NAMES_A_CACHE = re.compile(r".*CACHE.*|(HF|TORCH|TRITON|XDG_\w+)_HOME")
_MOST_LINKS = 40  # as in Linux


def _find_outward_link(path: Path, root: Path) -> Path | None:
    """The link inside `root`, to a file outside, through which a write to `path` would go."""
    for _ in range(_MOST_LINKS):
        link = locate(path, Change.REMOVE)
        if not link.is_relative_to(root) or not link.is_symlink():
            return None
        path = link.parent / os.readlink(link)
        if not locate(path, Change.REMOVE).is_relative_to(root):
            return link
    return None


def _is_in_a_cache(path: Path) -> bool:
    """In a hidden folder of the home, in a cache that a variable names, or Python's bytecode."""
    home = Path(os.path.expanduser("~"))
    caches = [value for name, value in os.environ.items() if _NAMES_A_CACHE.fullmatch(name)]
    caches += map(str, home.glob(".*/"))  # they may be links to another disk
    if "__pycache__" in path.parts:
        caches += [sys.prefix, sys.base_prefix]
    if any(path.is_relative_to(os.path.realpath(c)) for c in caches if os.path.isabs(c)):
        return True
    return path.parent == home.resolve() and path.name.startswith(".")


def _is_new_temporary(path: Path, journal: Journal) -> bool:
    for folder in map(Path, map(os.path.realpath, _TEMPORARY)):
        if folder in path.parents:
            top = folder / path.relative_to(folder).parts[0]
            is_new = not os.path.lexists(top) or journal.owns(top)
            return is_new and (not path.is_file() or journal.owns(path))
    return False


def _changes_nothing(path: Path, change: Change) -> bool:
    """The call fails by itself, writes to a device, or makes a file that has no name."""
    if not os.path.lexists(path):
        return change in (Change.REMOVE, Change.MOVE)
    opens_it = change in (Change.OVERWRITE, Change.UPDATE)
    return change is Change.CREATE or (opens_it and not path.is_file())


def confine(path: Path, change: Change, root: Path, journal: Journal) -> None:
    """Raise unless the change stays inside `root`. A link to a file gives way to a real file."""
    if change.follows_links and (link := _find_outward_link(path, root)):
        if link.is_file():
            backup.detach(link, change)
        elif not link.exists():
            link.unlink()
    target = locate(path, change)
    if target.is_relative_to(root) or _changes_nothing(target, change):
        return
    if not _is_in_a_cache(target) and not _is_new_temporary(target, journal):
        raise ProtectedFileError(
            f"The script tried to change {target}, which is outside the lesson's copy of your "
            "project. Make it write to a relative path inside the project. Or run it with "
            "`labutils rehearse`, which keeps a backup of each file that the script changes."
        )
