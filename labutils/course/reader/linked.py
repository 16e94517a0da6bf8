"""Let a script write into a linked folder of its copy, while the real folder stays as it is.

The link becomes a real folder. Small files are copied into it, and the others are links, which
`protection.confinement` turns into real files when the script writes to them.
"""

import collections
import itertools
import os
import shutil
from pathlib import Path

from labutils.porting import walk

MAX_ENTRIES = 10_000
"""For each link. A folder that would go past it stays a link, and can only be read."""
_SMALL_FILE_BYTES = 2**20
_MAX_COPIED_BYTES = 100 * 2**20


def _list_entries(folder: Path, most: int) -> list[Path] | None:
    """Return None if the folder holds more, or cannot be read."""
    try:
        with os.scandir(folder) as found:
            entries = [Path(entry.path) for entry in itertools.islice(found, most + 1)]
    except OSError:
        return None
    return sorted(entries) if len(entries) <= most else None


def _mirror(link: Path, mirrors: dict[Path, Path]) -> None:
    """Upper folders come first, since a script writes beside its data and seldom among it."""
    entries_left, bytes_left = MAX_ENTRIES, _MAX_COPIED_BYTES
    waiting = collections.deque([link])
    while waiting:
        copy = waiting.popleft()
        real = copy.resolve()
        if real in mirrors:  # two links to one folder must see each other's files
            copy.unlink()
            copy.symlink_to(mirrors[real])
            continue
        entries = _list_entries(real, entries_left)
        if entries is None:
            continue
        entries_left -= len(entries)
        mirrors[real] = copy
        copy.unlink()
        copy.mkdir()
        for entry in entries:
            is_readable = os.path.isfile(entry) and os.access(entry, os.R_OK)
            if is_readable and (size := entry.stat().st_size) <= min(_SMALL_FILE_BYTES, bytes_left):
                shutil.copy2(entry, copy / entry.name)
                bytes_left -= size
            else:
                (copy / entry.name).symlink_to(entry)
                if os.path.isdir(entry):
                    waiting.append(copy / entry.name)


def mirror_linked_folders(copy: Path, original: Path) -> None:
    """Replace each link in `copy` that leads out of it to a folder."""
    mirrors = {original.resolve(): copy}
    for path, _ in list(walk.iter_entries(copy)):
        if path.is_symlink() and path.is_dir() and not path.resolve().is_relative_to(copy):
            _mirror(path, mirrors)
