"""How each Python file of a project gets loaded: as a script, or by which import."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from labutils.porting.unit import CodeUnit

_IMPORT = re.compile(r"\n([ \t]*)(?:from +([\w.]+) +import +\(?\s*(\w*)|import +([\w.]+))")
_RUNS_AT_TOP_LEVEL = re.compile(r"^(for |with |while |[\w.]+\()", re.M)
_COPY = re.compile(r"^\s*(?:COPY|ADD)\s+(.*)\s\S+\s*$", re.M | re.I)
_NAME = re.compile(r"""^\s*(?:setup\()?name *= *["']?([\w.-]+)""", re.M)
_PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")


class Import(NamedTuple):
    """An import of one of the project's own modules."""

    folder: Path
    """The entry of `sys.path` that it goes through."""
    top: str
    """The module or package in that folder."""
    offset: int
    is_at_top_level: bool


def is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def get_path(unit: CodeUnit) -> Path:
    return Path(os.path.abspath(unit.path))


class Layout:
    def __init__(self, root: Path, units: Sequence[CodeUnit]) -> None:
        self.root = Path(os.path.abspath(root))
        self._units = units
        self._imports: dict[CodeUnit, list[Import]] = defaultdict(list)
        self._loaded_through: dict[Path, set[Path]] = defaultdict(set)
        """For a module or a package, without its suffix: the entries of `sys.path`."""
        self._python = [unit for unit in units if unit.kind == "python"]
        paths = [get_path(unit).with_suffix("") for unit in self._python]
        self._modules = {each for path in paths for each in (path, *path.parents)}
        self._folders_of: dict[str, list[Path]] = defaultdict(list)
        for path in self._modules:
            self._folders_of[path.name].append(path.parent)
        self._get_folder = cache(self._find_folder)
        for unit in self._python:
            self._read_imports(unit)

    def is_script(self, unit: CodeUnit) -> bool:
        """Is it started by its path, so that only its own folder is on `sys.path`?"""
        path = get_path(unit)
        if path.suffix != ".py":
            return True
        if self.count_relative_levels(unit) or path.name in ("__init__.py", "__main__.py"):
            return False
        is_imported = path.with_suffix("") in self._loaded_through
        return "__main__" in unit.text or (
            not is_imported and bool(_RUNS_AT_TOP_LEVEL.search(unit.code))
        )

    def count_relative_levels(self, unit: CodeUnit) -> int:
        return max(map(len, re.findall(r"^from (\.+)", unit.text, re.M)), default=0)

    def _find_folder(self, own: Path, is_main: bool, top: str) -> Path | None:
        """Find the folder in which a file's import finds a name, if it is the project's."""
        folders = self._folders_of[top]
        if own in folders and (not is_package(own) or own == self.root or is_main):
            return own
        above = (f for f in own.parents if f in folders and (f == self.root or not is_package(f)))
        above = (f for f in above if f.is_relative_to(self.root) or is_package(f / top))
        elsewhere = (f for f in sorted(folders) if is_package(f / top) and not is_package(f))
        return next(above, None) or next(elsewhere, None)

    def _read_imports(self, unit: CodeUnit) -> None:
        own, is_main = get_path(unit).parent, "__main__" in unit.text
        for found in _IMPORT.finditer(f"\n{unit.text}"):
            names = (found[2] or found[4]).split(".")
            if names[0] not in self._folders_of or names[0] in sys.stdlib_module_names:
                continue
            if folder := self._get_folder(own, is_main, names[0]):
                self._imports[unit].append(Import(folder, names[0], found.start(), not found[1]))
                names += [found[3]] if found[3] else []
                for length in range(1, len(names) + 1):
                    self._loaded_through[folder.joinpath(*names[:length])].add(folder)

    def list_imports(self, unit: CodeUnit) -> list[Import]:
        return self._imports[unit]

    def find_entries(self, unit: CodeUnit) -> set[Path]:
        """Find the entries of `sys.path` through which this file is loaded."""
        path = get_path(unit)
        if self.is_script(unit):
            return {path.parent, *self._loaded_through.get(path.with_suffix(""), ())}
        for module in (path.with_suffix(""), *path.parents):
            if module in self._loaded_through and module.is_relative_to(self.root):
                return self._loaded_through[module]
        packages = self.list_packages(path)
        if not self.count_relative_levels(unit) and path.name != "__init__.py":
            packages = [folder for folder in packages if folder != self.root]  # a stray __init__
        # Nothing imports it by name, so it may be loaded by its path, or by a name that is built.
        return {packages[-1].parent} if packages else {path.parent, self.root}

    def list_packages(self, path: Path) -> list[Path]:
        """List the packages around a file, from the innermost one."""
        folders = (folder for folder in path.parents if folder.is_relative_to(self.root))
        return [folder for folder in folders if is_package(folder)]

    @cached_property
    def _metadata(self) -> str:
        """The files that say what an installation of the project holds."""
        paths = (self.root / name for name in _PACKAGING)
        text = "".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
        return (
            text
            if re.search(r"setup\(|\[(build-system|project|options|tool\.poetry)\]", text)
            else ""
        )

    def is_installed(self, module: Path) -> bool:
        """May an installation hold this module or package, away from the project's other files?"""
        if not self._metadata or not module.is_relative_to(self.root) or module == self.root:
            return False
        top = module.relative_to(self.root).parts[0]
        if top in ("tests", "test", "examples", "docs", "benchmarks"):
            return False
        if top == "src" or is_package(self.root / top):
            return True
        is_only_module = {path.name for path in self.root.glob("*.py")} - {"setup.py"} == {top}
        is_named = re.search(
            rf"""["'=\s]{re.escape(top.removesuffix(".py"))}["':.\n]""", self._metadata
        )
        return bool(is_named) or (is_only_module and not any(self.root.glob("*/__init__.py")))

    def installs_a_release(self, unit: CodeUnit) -> bool:
        """Is this a notebook that gets the project from an index, and so not as it is here?"""
        if unit.path.suffix != ".ipynb" or not (name := _NAME.search(self._metadata)):
            return False
        spelled = re.sub("[-_.]", "[-_.]", name[1])
        command = re.compile(rf"""(?i)install.*[\s"']{spelled}(?![\w./-])""")
        return any(command.search(other.text) for other in self._units if other.path == unit.path)

    @cached_property
    def copied_files(self) -> list[list[str]]:
        """For each Dockerfile, the patterns for what it copies into its image."""
        texts = (unit.text for unit in self._units if unit.kind == "docker")
        sources = (" ".join(_COPY.findall(text)) for text in texts)
        return [list(map(os.path.normpath, re.findall(r"""[^\s"',\[]+""", s))) for s in sources]
