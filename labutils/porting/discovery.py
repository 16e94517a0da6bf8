"""Read the files under some paths, and keep count of all that is not read."""

import fnmatch
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from labutils.errors import BadInput
from labutils.porting import document, mentions, walk
from labutils.porting.document import ReadProblem, SourceFile

MAX_SETTINGS_KIB = 256
"""A file in a format for settings is taken for data if it is larger."""
_DATA_NAME = re.compile(
    r"(?i)vocab|token|result|metric|trainer_state|annotation|caption|history|wandb-|\.index\."
)
_LOG_FOLDERS = {
    "wandb",
    "mlruns",
    "lightning_logs",
    "logs",
    "outputs",
    "results",
    "runs",
    "multirun",
}
_LINK_MESSAGE = (
    "it is a link out of the project. Name it to have it read, or leave it out with --exclude"
)


def _get_label(path: Path) -> str:
    if re.search(r"[.-]lock(\.\w+)?$", path.name):
        return "lock"
    return path.suffix.lower() or "no suffix"


def _holds_code(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            names = (entry.name for entry in itertools.islice(entries, 2000))
            return any(name.endswith((".py", ".sh", ".ipynb", ".yaml", ".yml")) for name in names)
    except OSError:
        return False


def _is_a_short_setting(path: Path) -> bool:
    """Such as a file that holds just `cuda`, or a few arguments."""
    try:
        with path.open("rb") as file:
            text = file.read(1000).decode(errors="replace")
    except OSError:
        return False
    is_short = text.count("\n") < 20
    return is_short and bool(mentions.WHOLE_WORD.search(text)) and not mentions.is_prose(text)


class FileDiscovery:
    def __init__(self, paths: Sequence[Path], exclude: Sequence[str], out: Path | None) -> None:
        self.sources: list[SourceFile] = []
        self.problems: list[ReadProblem] = []
        self.links: list[str] = []
        self.unread: Counter[str] = Counter()
        self._exclude = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
        self._out = out and out.resolve()
        self._unknown: list[Path] = []
        self._maybe_data: list[tuple[Path, str]] = []
        pairs = [pair for path in paths for pair in self._find_files(path)]
        for path, kind in {os.path.realpath(pair[0]): pair for pair in pairs}.values():
            self._read(path, kind)
        self._read_files_named_in_code()
        if not self.sources and not self.problems:
            names = ", ".join(map(str, paths))
            but = ", other than what --exclude leaves out" if self.unread["excluded"] else ""
            raise BadInput(f"There is no Python file, script or file of settings in {names}{but}.")

    def _is_excluded(self, path: Path, root: Path) -> bool:
        """A pattern may match the name, or the path from the project's folder or from here."""
        names = (path.name, path.relative_to(root).as_posix(), path.as_posix())
        return any(fnmatch.fnmatchcase(name, p) for p in self._exclude for name in names)

    def _find_files(self, path: Path) -> Iterator[tuple[Path, str]]:
        if not os.path.exists(path):
            why = "is a link that leads nowhere" if os.path.lexists(path) else "does not exist"
            raise BadInput(f"{path} {why}.")
        if path.is_dir():
            yield from self._find_in_folder(path)
        elif any(self._is_excluded(each, each.parent) for each in (path, *path.parents)):
            self.unread["excluded"] += 1
        elif path.is_file() and (kind := walk.detect_kind(path)):
            yield path, kind
        else:
            raise BadInput(
                f"{path} is not a Python file, a notebook, a script or a file of settings."
            )

    def _find_in_folder(self, root: Path) -> Iterator[tuple[Path, str]]:
        def leave_out(folder: Path) -> bool:
            is_excluded = self._is_excluded(folder, root)
            if is_excluded:
                self.unread["excluded folder"] += 1
            return is_excluded or folder.resolve() == self._out

        for entry, problem in walk.iter_entries(root, leave_out):
            if self._is_excluded(entry, root):
                self.unread["excluded"] += 1
            elif problem:
                self.problems.append(ReadProblem(str(entry), None, problem))
            elif entry.is_symlink():
                self._note_link(entry, root)
            elif (kind := walk.detect_kind(entry)) is None:
                self.unread[_get_label(entry)] += 1
                self._unknown.append(entry)
            elif kind in walk.SETTINGS_KINDS and self._may_be_data(entry, root, kind):
                self._maybe_data.append((entry, kind))
            else:
                yield entry, kind

    def _note_link(self, link: Path, root: Path) -> None:
        if Path(os.path.realpath(link)).is_relative_to(root.resolve()):
            return
        is_folder = os.path.isdir(link)
        if _holds_code(link) if is_folder else walk.detect_kind(link) not in (None, "json"):
            self.problems.append(ReadProblem(str(link), None, _LINK_MESSAGE))
        elif is_folder:
            self.links.append(str(link))
        else:
            self.unread[_get_label(link)] += 1

    def _may_be_data(self, path: Path, root: Path, kind: str) -> bool:
        """Data, or the record of a past run, which a port must not falsify."""
        folders = set(path.relative_to(root).parent.parts)
        is_configuration = any(folder.startswith("conf") for folder in folders)
        if folders & _LOG_FOLDERS and not is_configuration:
            return True
        try:
            with path.open("rb") as file:
                is_list = file.read(64).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
            is_large = path.stat().st_size > MAX_SETTINGS_KIB * 1024
        except OSError:
            return False  # reading it names the cause
        is_named = _DATA_NAME.search(path.name) or folders & {"data", "datasets"}
        return is_large or (kind == "json" and not is_configuration and bool(is_list or is_named))

    def _read_files_named_in_code(self) -> None:
        """`outputs/config.yaml` is a setting after all, if the code opens it by that path."""
        code = [p.text for s in self.sources for p in s.units if p.kind in ("python", "shell")]
        named = set(re.findall(r"[\w-]+\.(?:txt|args|opts|list)\b", "\n".join(code)))
        for path in self._unknown:
            if path.name in named and _is_a_short_setting(path):
                self.unread[_get_label(path)] -= 1
                self._read(path, "other")
        for path, kind in self._maybe_data:
            name = f"{path.parent.name}/{path.name}"
            is_setting = re.search("(?i)conf|setting|param|args|opt", path.name)
            if is_setting and any(name in text for text in code):
                self._read(path, kind)
            else:
                self.unread[f"{_get_label(path)} data"] += 1

    def _read(self, path: Path, kind: str) -> None:
        try:
            self.sources.append(document.read(path, kind))
        except document.UNREADABLE as error:
            self.problems.append(document.make_problem(path, error))
