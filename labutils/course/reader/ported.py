"""A ported copy in the workspace. A new port never replaces a file that the reader has edited.

A hidden file beside the copy holds a hash of each file as the port last wrote it.
"""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from labutils.course.reader import source, store
from labutils.errors import BadInput, Unusable
from labutils.porting import document, walk
from labutils.system import files


def read_text(path: Path) -> tuple[str, str]:
    """With its encoding."""
    return document.decode(path.read_bytes(), str(walk.kind(path)))


def hashes(folder: Path) -> dict[str, str]:
    found = {}
    for path, problem in walk.entries(folder):
        if not problem:
            content = os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes()
            found[str(path.relative_to(folder))] = hashlib.sha256(content).hexdigest()
    return found


def _replaced(text: str, piece: str, replacement: str) -> str:
    """A second time it changes nothing, even where the replacement holds the piece."""
    if piece not in replacement:
        return text.replace(piece, replacement)
    return replacement.join(part.replace(piece, replacement) for part in text.split(replacement))


class PortedCopy:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record = folder.with_name(f".{folder.name}.json")

    def _holds(self, name: str | Path) -> bool:
        """False if a link leads out of the copy, to files that are not ours to change."""
        return Path(os.path.realpath(self.folder / name)).is_relative_to(self.folder.resolve())

    def _read_record(self) -> tuple[dict[str, str], list[list[str]]]:
        """The hashes, and each file and piece of text that `replace` has been through."""
        if os.path.exists(self._record):
            try:
                content = files.read(self._record, hashes=dict, replaced=list)
                return content["hashes"], content["replaced"]
            except BadInput as error:
                store.set_aside(self._record, error)
        return {}, []

    def update(self, port: Path, keep_edits: bool) -> tuple[list[str], list[str]]:
        """Follow a new port. Returns the edited files, and those of them whose port has changed."""
        given, replaced = self._read_record()
        edited, behind = [], []
        try:
            new, now = hashes(port), hashes(self.folder)
            for name in sorted({*new, *given}):
                if keep_edits and now.get(name) not in (None, given.get(name), new.get(name)):
                    edited.append(name)
                    if new.get(name) != given.get(name):
                        behind.append(name)
                elif now.get(name) != new.get(name) and self._holds(Path(name).parent):
                    (self.folder / name).unlink(missing_ok=True)
                    source.copy_file(port / name, port, self.folder / name)
            for inner in (path.relative_to(port) for path in walk.folders(port)):
                if self._holds(inner) and not os.path.lexists(self.folder / inner):
                    (self.folder / inner).mkdir(parents=True)
            written = {**new, **{name: given.get(name, "") for name in behind}}
            files.write(self._record, {"hashes": written, "replaced": replaced if edited else []})
        except OSError as error:
            raise Unusable(f"Cannot write the ported copy: {error.strerror}.") from None
        return edited, behind

    def _texts(self, name: str) -> dict[str, tuple[str, str]]:
        """The text and the encoding of that file, or with no name of each that a scan reads."""
        if name and not (self.folder / name).is_file():
            raise BadInput(f"The ported copy has no {name}.")
        if not self._holds(name):
            raise BadInput(f"{name} lies outside the ported copy, so the lesson will not edit it.")
        paths = [self.folder / name] if name else [p for p, _ in walk.entries(self.folder)]
        texts = {}
        for path in paths:
            if name or walk.kind(path) and path.is_file():
                with contextlib.suppress(*document.UNREADABLE):  # the scan names it
                    texts[str(path.relative_to(self.folder))] = read_text(path)
        return texts

    def replace(self, replacements: Mapping[str, str], name: str, first: str) -> dict[str, str]:
        """Replace text in the file `name`. With no name: in `first`, or else wherever it is.

        Returns the text of each file that it reached, now or in an earlier call.
        """
        given, replaced = self._read_record()
        before = self._texts(name)
        after = {file: text for file, (text, _) in before.items()}
        reached = set()

        def as_in(file: str, text: str) -> str:
            return text.replace("\n", "\r\n") if "\r\n" in after[file] else text

        for piece, replacement in replacements.items():
            holders = [
                file
                for file in after
                if piece and as_in(file, piece) in after[file] or [file, piece] in replaced
            ]
            if not holders:
                raise BadInput(f"{name or 'The ported copy'} does not contain {piece!r}.")
            for file in [first] if first in holders else holders:
                after[file] = _replaced(after[file], as_in(file, piece), as_in(file, replacement))
                reached.add(file)
                if [file, piece] not in replaced:
                    replaced.append([file, piece])
        for file, (text, encoding) in before.items():
            if after[file] != text:
                with files.replacing(self.folder / file, like=self.folder / file) as draft:
                    draft.write(after[file].encode(encoding, "surrogateescape"))
        files.write(self._record, {"hashes": given, "replaced": replaced})
        return {file: after[file] for file in sorted(reached)}
