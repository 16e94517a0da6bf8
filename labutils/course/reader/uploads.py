"""What the reader has uploaded in lesson 09. It is kept in the workspace, so it outlives a cell."""

import io
import stat
import zipfile
from pathlib import Path, PurePosixPath

import msgspec

from labutils.course.reader import store
from labutils.course.reader.source import MAX_PROJECT_MIB, RUNNABLE_KINDS
from labutils.errors import BadInput
from labutils.porting import walk
from labutils.system import files

NAME = "uploads"


class _StoredChoice(msgspec.Struct):
    script: str | None = None


def _unpack(name: str, content: bytes) -> list[tuple[str, bytes, bool]]:
    """Return each file of an archive: its name, its content, and whether it may be executed."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        if sum(member.file_size for member in members) > MAX_PROJECT_MIB * 2**20:
            raise BadInput(f"{name} holds more than {MAX_PROJECT_MIB} MiB.")
        contents = [archive.read(member) for member in members]
    except (zipfile.BadZipFile, RuntimeError) as error:  # the second is for a password
        raise BadInput(f"Cannot unpack {name}: {error}.") from None
    paths = [PurePosixPath(member.filename) for member in members]
    if outside := [path for path in paths if path.is_absolute() or ".." in path.parts]:
        raise BadInput(f"{name} holds {outside[0]}, which lies outside its folder.")
    if paths and len({path.parts[0] for path in paths}) == 1 and len(paths[0].parts) > 1:
        paths = [path.relative_to(path.parts[0]) for path in paths]  # the folder that was zipped
    may_run = [bool(member.external_attr >> 16 & stat.S_IXUSR) for member in members]
    return list(zip(map(str, paths), contents, may_run, strict=True))


class Uploads:
    def __init__(self, workspace: Path) -> None:
        self.folder = workspace / NAME
        self._choice = workspace / f".{NAME}.json"

    def add(self, name: str, content: bytes) -> list[str]:
        """Keep a file, or the files of a zip archive. Returns their names."""
        is_archive = name.lower().endswith(".zip")
        added = _unpack(name, content) if is_archive else [(Path(name).name, content, False)]
        for inner_name, inner_content, may_run in added:
            path = self.folder / inner_name
            with files.open_atomically(path) as file:
                file.write(inner_content)
            if may_run:
                path.chmod(path.stat().st_mode | stat.S_IXUSR)
        return [inner_name for inner_name, _, _ in added]

    def list_files(self) -> list[str]:
        paths = [path for path, problem in walk.iter_entries(self.folder) if not problem]
        return [str(path.relative_to(self.folder)) for path in paths]

    def list_scripts(self) -> list[str]:
        """List the files that can be run, the likeliest first."""
        names = [
            n for n in self.list_files() if walk.detect_kind(self.folder / n) in RUNNABLE_KINDS
        ]
        return sorted(names, key=lambda n: ("/" in n, "train" not in n, "main" not in n, n))

    def read_choice(self) -> str:
        """Return the file to run, or "" for our sample."""
        scripts = self.list_scripts()
        stored = store.load_or_set_aside(self._choice, lambda path: files.load(path, _StoredChoice))
        if stored and stored.script is not None and stored.script in ("", *scripts):
            return stored.script
        return scripts[0] if scripts else ""

    def choose(self, script: str | None) -> None:
        """None stands for the likeliest, whatever is uploaded later."""
        files.write(self._choice, {"script": script})
