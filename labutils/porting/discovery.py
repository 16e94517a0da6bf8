"""Read the files under some paths, and keep count of all that is not read."""

import contextlib
import fnmatch
import itertools
import mimetypes
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from labutils import variables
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
_DOCUMENTS = "lock .md .mdx .rst .html .tex .log .out .err .csv .tsv .jsonl .patch .diff".split()
_OUR_OUTPUT = re.compile(rb'\{\s*"format": \d+,\s*"target":|content="labutils report"')
_LINK_MESSAGE = (
    "it is a link out of the project. Give its path to read it, or leave it out with --exclude"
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


def _read_start(path: Path) -> str:
    """Return the start of a file that holds text, and nothing for any other."""
    if (mimetypes.guess_type(path)[0] or "").startswith(("image", "audio", "video")):
        return ""
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(1024)
        if b"\0" not in start:
            return (start + file.read(document.OTHER_MAX_MIB * 2**20)).decode(errors="replace")
    return ""


def _is_our_output(path: Path) -> bool:
    """A stored scan, run or plan quotes the project's CUDA, and is no part of the project."""
    if path.suffix not in (".json", ".html"):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        start = file.read(400).replace(b"\0", b"")  # it may be UTF-16
        return bool(_OUR_OUTPUT.search(start)) or not start  # a scan may be writing it now
    return False


def _may_choose_cuda(path: Path, text: str, code: list[str]) -> bool:
    """Could a program take this file for a setting, or run it?"""
    if _get_label(path) in _DOCUMENTS or path.name.startswith((".", "LICENSE")):
        return False
    is_code = re.search(rf"torch\.cuda|\.cuda\(|{variables.VISIBLE}", text)
    keys = [found["option"] or found["key"] for found in mentions.KEYED_DEVICE.finditer(text)]
    is_set = any(path.suffix != ".json" or re.search("dev|backend", key) for key in keys)
    is_named = len(text) < 1000 and any(path.name in each for each in code)
    return bool(is_code or is_set or (is_named and mentions.WHOLE_WORD.search(text)))


class FileDiscovery:
    def __init__(self, paths: Sequence[Path], exclude: Sequence[str], out: Path | None) -> None:
        self.sources: list[SourceFile] = []
        self.problems: list[ReadProblem] = []
        self.links: list[str] = []
        self.unread: Counter[str] = Counter()
        self._exclude = [pattern.removeprefix("./").rstrip("/") for pattern in exclude]
        self._out = out and out.resolve()
        self.unread_mentions: list[str] = []
        self._others: list[tuple[Path, str]] = []
        pairs = [pair for path in paths for pair in self._find_files(path)]
        for path, kind in {os.path.realpath(pair[0]): pair for pair in pairs}.values():
            self._read(path, kind)
        self._search_the_rest()
        if not self.sources and not self.problems:
            names = ", ".join(map(str, paths))
            but = ", other than what --exclude leaves out" if self.unread["excluded"] else ""
            raise BadInput(f"There is no Python file, script or settings file in {names}{but}.")

    def _is_excluded(self, path: Path, root: Path) -> bool:
        """A pattern may match the name, or the path from the project's folder or from here."""
        names = (path.name, path.relative_to(root).as_posix(), path.as_posix())
        return any(fnmatch.fnmatchcase(name, p) for p in self._exclude for name in names)

    def _find_files(self, path: Path) -> Iterator[tuple[Path, str]]:
        if not os.path.exists(path):
            why = "is a broken link" if os.path.lexists(path) else "does not exist"
            raise BadInput(f"{path} {why}.")
        if path.is_dir():
            yield from self._find_in_folder(path)
        elif any(self._is_excluded(each, each.parent) for each in (path, *path.parents)):
            self.unread["excluded"] += 1
        elif path.is_file() and (kind := walk.detect_kind(path)):
            yield path, kind
        else:
            raise BadInput(f"{path} is not a Python file, a notebook, a script or a settings file.")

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
            elif _is_our_output(entry):
                continue
            elif (kind := walk.detect_kind(entry)) is None:
                self._others.append((entry, _get_label(entry)))
            elif kind in walk.SETTINGS_KINDS and self._may_be_data(entry, root, kind):
                self._others.append((entry, f"{_get_label(entry)} data"))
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

    def _search_the_rest(self) -> None:
        code = [p.text for s in self.sources for p in s.units if p.kind in ("python", "shell")]
        for path, label in self._others:
            self._pass_over(path, label, code)

    def _pass_over(self, path: Path, label: str, code: list[str]) -> None:
        """Count a file that is no code. If it may choose CUDA, it is listed after all."""
        text = _read_start(path)
        has_mention = mentions.has_mention(text)
        if has_mention and _may_choose_cuda(path, text, code):
            self.sources.append(SourceFile(path, "other", {None: text}))
            return
        self.unread[label] += 1
        self.unread_mentions += [str(path)] if has_mention else []

    def _read(self, path: Path, kind: str) -> None:
        try:
            self.sources.append(document.read(path, kind))
        except document.UNREADABLE as error:
            self.problems.append(document.make_problem(path, error))
