"""The side of whoever starts a protected run: its variables, and what it kept."""

import contextlib
import filecmp
import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from labutils.run import protection
from labutils.run.protection import backup, journal
from labutils.system import files
from labutils.system.text import format_count, join_to_one_line

_SHOWN = 5


def _is_unchanged(entry: journal.Entry) -> bool:
    """The script's call failed, or it only read a file that it had opened for update."""
    path, kept = entry.path, str(entry.kept_as)
    try:
        if os.path.samestat(os.lstat(path), os.lstat(kept)):
            return True
        return entry.is_update and filecmp.cmp(path, kept, shallow=False)
    except OSError:
        return False


def _has_another_name(entry: journal.Entry) -> bool:
    return os.path.exists(str(entry.kept_as)) and os.lstat(str(entry.kept_as)).st_nlink > 1


def _format_path(path: str | Path) -> str:
    with contextlib.suppress(ValueError, OSError):
        path = Path(path).relative_to(Path.cwd())
    return join_to_one_line(str(path))


class ProtectedRun:
    def __init__(self, temporary: Path, start: Path, confined_to: Path | None = None) -> None:
        """`temporary` is a folder that lasts as long as the run."""
        self._started = time.time_ns()
        self._settings = protection.ProtectionSettings(
            journal=str(temporary.resolve() / "journal.jsonl"),
            start=str(start.resolve()),
            name=f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}",
            confined_to=str(confined_to.resolve()) if confined_to else None,
        )

    def make_variables(self) -> dict[str, str]:
        """What makes a new Python process protect the reader's files."""
        return {protection.VARIABLE: json.dumps(asdict(self._settings))}

    def finish(self) -> list[journal.Entry]:
        """Stamp what the run wrote, and return the entries of the files that stay kept."""
        shared, kept = journal.Journal(Path(self._settings.journal)), []
        with shared.locked():
            for entry in shared.entries.values():
                if entry.kept_as and _is_unchanged(entry):
                    os.unlink(entry.kept_as)
                    backup.remove_empty_folders(Path(entry.kept_as))
                    continue
                if entry.kept_as:
                    kept.append(entry)
                if not entry.is_update and self._was_written(Path(entry.path)):
                    journal.stamp(Path(entry.path))
        return kept

    def _was_written(self, path: Path) -> bool:
        """A file of the reader's that was only renamed has an older time, or a kept second name."""
        try:
            status = path.lstat()
        except OSError:
            return False
        return status.st_mtime_ns >= self._started and (path.is_dir() or status.st_nlink == 1)


def describe_kept_files(kept: list[journal.Entry]) -> list[str]:
    """The lines that say where the reader's files are."""
    if not kept:
        return []
    lines = [
        f"The script changed or removed {format_count(len(kept), 'file')}. Each is kept as it was:"
    ]
    for entry in kept[:_SHOWN]:
        lines.append(f"  {_format_path(entry.path)} is kept as {_format_path(str(entry.kept_as))}")
    folders = {
        folder: None
        for entry in kept[_SHOWN:]
        for folder in Path(str(entry.kept_as)).parents
        if folder.parent.name == files.KEPT
    }
    if folders:
        lines.append(
            f"  {len(kept) - _SHOWN:,} more are in {' and '.join(map(_format_path, folders))}"
        )
    if linked := [entry for entry in kept if _has_another_name(entry)]:
        lines.append(
            f"A renamed file, such as {_format_path(linked[0].path)}, shares its content with its "
            "kept name. Restore or copy it before a real run writes to its new name."
        )
    return lines
