"""The module that a port to `any` adds: where it goes, and which files are sure to find it."""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from labutils import targets
from labutils.errors import BadInput
from labutils.porting.destination import ANYDEVICE
from labutils.porting.document import FileChange, SourceFile
from labutils.porting.layout import Layout, get_path, is_package
from labutils.porting.unit import CodeUnit

TEMPLATE = Path(targets.__file__).with_name("vendors") / f"{ANYDEVICE}.py"
_MAY_NEED_IT = re.compile(r"""\.(is_)?cuda\b|["'](cuda["':]|nccl)|torch\.(compile|accelerator)""")
_AS_SCRIPT_OR_MODULE = f"""\
if __package__:
    from . import {ANYDEVICE}
else:
    import {ANYDEVICE}"""
_MAX_FOLDERS_TRIED = 12
_IMPORTS_IT = re.compile(rf"^\s*(from \S+ )?import (\([^)]*|.*)\b{ANYDEVICE}\b", re.M)


class ImportLine(NamedTuple):
    text: str
    beside: int | None = None
    """The offset of the import which shows that this one works. It must go next to that."""


def _list_definitions(text: str) -> set[str]:
    return set(re.findall(r"^(?:def )?(\w+)", text, re.M))


def is_anydevice(unit: CodeUnit) -> bool:
    """The reader may have changed it, so it is known by its name and its two constants."""
    return unit.path.name == TEMPLATE.name and {"TYPE", "CARD"} <= _list_definitions(unit.text)


def imports_anydevice(text: str) -> bool:
    return ANYDEVICE in text and bool(_IMPORTS_IT.search(text))


class AnydeviceModule:
    def __init__(self, root: Path, units: Sequence[CodeUnit]) -> None:
        self._root, self._units = root, units
        self._existing = [unit for unit in units if is_anydevice(unit)]

    @cached_property
    def layout(self) -> Layout:
        return Layout(self._root, self._units)

    def _is_left_out_of_an_image(self, folder: Path, path: Path) -> bool:
        """Does a Dockerfile copy this file, and not the module?"""

        def is_copied(file: Path, words: list[str]) -> bool:
            name = file.relative_to(self.layout.root)
            places = [name.name, *map(str, (name, *name.parents))]
            return any(fnmatch.filter(places, word) for word in words)

        images = self.layout.copied_files
        module = folder / TEMPLATE.name
        return any(is_copied(path, words) and not is_copied(module, words) for words in images)

    def _import_from_package(self, folder: Path, unit: CodeUnit) -> ImportLine | None:
        layout, path = self.layout, get_path(unit)
        is_inside = path.is_relative_to(folder)
        is_loaded_there = layout.find_entries(unit) == {folder.parent}
        if is_inside:
            levels, used = (
                len(path.relative_to(folder).parts),
                layout.count_relative_levels(unit),
            )
            if used >= levels or (is_loaded_there and (used or path.name == "__init__.py")):
                return ImportLine(f"from {'.' * levels} import {ANYDEVICE}")
        text = f"from {folder.name} import {ANYDEVICE}"
        for found in layout.list_imports(unit):
            if found.is_at_top_level and found.folder / found.top == folder:
                return ImportLine(text, found.offset)
        if (
            path.parent == folder != layout.root
            and not is_loaded_there
            and layout.is_installed(path)
        ):
            return ImportLine(_AS_SCRIPT_OR_MODULE)
        is_beside = is_package(folder) and not layout.is_installed(path)
        is_sure = is_loaded_there and (is_inside or is_beside)
        return ImportLine(text) if is_sure and folder.name.isidentifier() else None

    def _import_from_path(self, folder: Path, unit: CodeUnit) -> ImportLine | None:
        layout, text = self.layout, f"import {ANYDEVICE}"
        if layout.is_installed(get_path(unit)):
            return None
        if layout.find_entries(unit) == {folder}:
            return ImportLine(text)
        for found in layout.list_imports(unit):
            is_proof = not layout.is_installed(found.folder / found.top)
            if found.is_at_top_level and found.folder == folder and is_proof:
                return ImportLine(text, found.offset)
        return None

    def _find_import_from(self, folder: Path, unit: CodeUnit) -> ImportLine | None:
        path = get_path(unit)
        if not path.is_relative_to(self.layout.root) or self._is_left_out_of_an_image(folder, path):
            return None
        if self.layout.installs_a_release(unit):
            return None
        return self._import_from_path(folder, unit) or self._import_from_package(folder, unit)

    def _propose_folders(self, unit: CodeUnit) -> Iterator[Path]:
        layout, path = self.layout, get_path(unit)
        yield from layout.list_packages(path)[-1:]
        for entry in layout.find_entries(unit) & {*path.parents}:
            yield from (entry, entry / path.relative_to(entry).parts[0])
        for found in layout.list_imports(unit):
            yield from (found.folder, found.folder / found.top)

    @cached_property
    def _folders(self) -> list[Path]:
        """Where the project has copies. If it has none, the folder that serves the most files."""
        if self._existing:
            return [get_path(unit).parent for unit in self._existing]
        root, python = self.layout.root, [unit for unit in self._units if unit.kind == "python"]
        needy = [unit for unit in python if _MAY_NEED_IT.search(unit.code)] or python
        proposed = Counter(f for unit in needy for f in sorted(set(self._propose_folders(unit))))
        folders = [f for f, _ in proposed.most_common() if f.is_relative_to(root) and f.is_dir()]

        def rank(folder: Path) -> tuple[int, bool, int, Path]:
            served = sum(self._find_import_from(folder, unit) is not None for unit in needy)
            holds_all = is_package(folder) and all(folder in get_path(u).parents for u in needy)
            return -served, not holds_all, len(folder.parts), folder

        return [min(folders[:_MAX_FOLDERS_TRIED], key=rank, default=root)]

    @property
    def path(self) -> Path:
        return self._root / os.path.relpath(self._folders[0], self.layout.root) / TEMPLATE.name

    def make_import(self, unit: CodeUnit) -> ImportLine | None:
        """Return an import that is sure to work in this file, also once it is installed."""
        lines = (self._find_import_from(folder, unit) for folder in self._folders)
        return next(filter(None, lines), None)

    def is_first_party(self, name: str) -> bool:
        """Would a sorter of imports take this name for the project's own?"""
        folders = (self.layout.root, self.layout.root / "src")
        if name == ANYDEVICE:
            return self._folders[0] in folders
        return any(
            (folder / name).is_dir() or (folder / f"{name}.py").exists() for folder in folders
        )

    def is_started_by(self, unit: CodeUnit, users: Collection[CodeUnit]) -> bool:
        """Does the program that this file is, or starts, import the module? `users` do."""
        if any("translate_variables" not in copy.text for copy in self._existing):
            return False  # the reader has removed that, or the copy is from an earlier release
        names = set(re.findall(r"([\w-]+)\.py\b", unit.text))
        programs = [other for other in self._units if other.path.stem in names]
        programs += [unit] if unit.kind == "python" else []
        if not names and not programs:
            return bool(users)
        loaded = [get_path(program).with_suffix("") for program in programs]
        loaded += [i.folder / i.top for p in programs for i in self.layout.list_imports(p)]
        used = [get_path(user).with_suffix("") for user in users]
        return any(path.is_relative_to(module) for path in used for module in set(loaded))

    def make_source(self) -> dict[Path, SourceFile]:
        """Return the new module by its path, or nothing if the project has one."""
        text = TEMPLATE.read_text(encoding="utf-8")
        return {} if self._existing else {self.path: SourceFile(self.path, "python", {None: text})}

    def make_change(self, texts: Iterable[str]) -> FileChange | None:
        """Make the new file, if the ported texts need it and the project lacks it."""
        after = "".join(filter(imports_anydevice, texts))
        if not after:
            return None
        text = TEMPLATE.read_text(encoding="utf-8")
        if not os.path.lexists(self.path):
            return FileChange(self.path, None, text.encode(), [(None, "", text)])
        there = self.path.read_text(encoding="utf-8", errors="replace")
        needed = set(re.findall(rf"\b{ANYDEVICE}\.(\w+)", after)) & _list_definitions(text)
        if missing := sorted(needed - _list_definitions(there)):
            raise BadInput(
                f"The port needs {', '.join(missing)} from {self.path}, which does not have it. "
                "Move that file elsewhere, and port again to get a new one."
            )
        return None
