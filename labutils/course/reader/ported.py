"""A ported copy in the workspace. A new port never replaces a file that the reader has edited."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from labutils.course.reader import source
from labutils.course.reader.edits import EditTracker, hash_file
from labutils.errors import BadInput, Unusable
from labutils.porting import document, walk
from labutils.system import files


def read_text(path: Path) -> tuple[str, str]:
    """Return a file's text and its encoding."""
    return document.decode(path.read_bytes(), str(walk.detect_kind(path)))


def hash_files(folder: Path) -> dict[str, str]:
    paths = (path for path, problem in walk.iter_entries(folder) if not problem)
    return {str(path.relative_to(folder)): found for path in paths if (found := hash_file(path))}


def _replace_once(text: str, piece: str, replacement: str) -> str:
    """Replace so that a second call changes nothing, even if the replacement holds the piece."""
    if piece not in replacement:
        return text.replace(piece, replacement)
    return replacement.join(part.replace(piece, replacement) for part in text.split(replacement))


def _match_newlines(piece: str, text: str) -> str:
    return piece.replace("\n", "\r\n") if "\r\n" in text else piece


class PortedCopy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record = folder.with_name(f".{folder.name}.json")

    def _holds(self, name: str | Path) -> bool:
        """False if a link leads out of the copy, to files that are not ours to change."""
        return Path(os.path.realpath(self.folder / name)).is_relative_to(self.folder.resolve())

    def update(self, port: Path, keep_edits: bool) -> tuple[list[str], list[str]]:
        """Follow a new port. Return the edited files, and those of them whose port has changed."""
        try:
            tracker, new = EditTracker(self.folder, self._record), hash_files(port)
            given, edited = tracker.hashes, []
            for name in sorted({*new, *given}):
                if not self._holds(Path(name).parent):
                    continue
                if keep_edits and tracker.is_edited(name, new.get(name)):
                    edited.append(name)
                elif hash_file(self.folder / name) != new.get(name):
                    (self.folder / name).unlink(missing_ok=True)
                    source.copy_file(port / name, port, self.folder / name)
            self._make_folders(port)
            behind = [name for name in edited if new.get(name) != given.get(name)]
            tracker.hashes = new | {name: given.get(name, "") for name in behind}
            if not edited:
                tracker.replaced = []
            tracker.save()
        except OSError as error:
            raise Unusable(f"Cannot write the ported copy: {error.strerror}.") from None
        return edited, behind

    def _make_folders(self, port: Path) -> None:
        for inner in (path.relative_to(port) for path in walk.list_folders(port)):
            if self._holds(inner) and not os.path.lexists(self.folder / inner):
                (self.folder / inner).mkdir(parents=True)

    def _read_texts(self, name: str) -> dict[str, tuple[str, str]]:
        """Read that file's text and encoding or, with no name, each file's that a scan reads."""
        if name and not (self.folder / name).is_file():
            raise BadInput(f"The ported copy has no {name}.")
        if not self._holds(name):
            raise BadInput(f"{name} lies outside the ported copy, so the lesson will not edit it.")
        paths = [self.folder / name] if name else [p for p, _ in walk.iter_entries(self.folder)]
        texts = {}
        for path in paths:
            if name or (walk.detect_kind(path) and path.is_file()):
                with contextlib.suppress(*document.UNREADABLE):  # the scan names it
                    texts[str(path.relative_to(self.folder))] = read_text(path)
        return texts

    def replace(self, replacements: Mapping[str, str], name: str, first: str) -> dict[str, str]:
        """Replace text in the file `name`. With no name: in `first`, or else wherever it is.

        Returns the text of each file that it reached, now or in an earlier call.
        """
        tracker = EditTracker(self.folder, self._record)
        before = self._read_texts(name)
        after = {file: text for file, (text, _) in before.items()}
        reached = set()

        for piece, replacement in replacements.items():
            holders = [
                file
                for file in after
                if (piece and _match_newlines(piece, after[file]) in after[file])
                or (file, piece) in tracker.replaced
            ]
            if not holders:
                raise BadInput(f"{name or 'The ported copy'} does not contain {piece!r}.")
            for file in [first] if first in holders else holders:
                old, new = (_match_newlines(text, after[file]) for text in (piece, replacement))
                after[file] = _replace_once(after[file], old, new)
                reached.add(file)
                if (file, piece) not in tracker.replaced:
                    tracker.replaced.append((file, piece))
        for file, (text, encoding) in before.items():
            if after[file] != text:
                with files.open_atomically(self.folder / file, like=self.folder / file) as draft:
                    draft.write(after[file].encode(encoding, "surrogateescape"))
        tracker.save()
        return {file: after[file] for file in sorted(reached)}
