"""The module that a port to `any` adds: where it goes, and how each file imports it."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from labutils import targets
from labutils.errors import BadInput
from labutils.porting.destination import ANYDEVICE
from labutils.porting.document import FileChange, SourceFile
from labutils.porting.unit import CodeUnit

TEMPLATE = Path(targets.__file__).with_name("vendors") / f"{ANYDEVICE}.py"
_PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
_IMPORTS = re.compile(r"^[ \t]*(?:from|import)[ \t]+([\w.]+)", re.M)


def _list_definitions(text: str) -> set[str]:
    return set(re.findall(r"^(?:def )?(\w+)", text, re.M))


def is_anydevice(source: SourceFile) -> bool:
    """The reader may have changed it, so it is known by its name and its two constants."""
    is_named = source.path.name == TEMPLATE.name
    return is_named and {"TYPE", "CARD"} <= _list_definitions(source.sources.get(None, ""))


class AnydeviceModule:
    def __init__(self, root: Path, sources: list[SourceFile]) -> None:
        self._root, self._sources = root, sources
        self._existing = next((source for source in sources if is_anydevice(source)), None)

    @cached_property
    def _imported(self) -> set[str]:
        """Every word in the names that the project imports."""
        texts = (p.text for source in self._sources for p in source.units if p.kind == "python")
        return {word for t in texts for name in _IMPORTS.findall(t) for word in name.split(".")}

    @cached_property
    def _package(self) -> Path | None:
        """The project's own package. What is installed from it cannot see the project's folder."""
        root = self._root
        at_root = (source for source in self._sources if source.path.parent == root)
        texts = {source.path.name: source.sources.get(None, "") for source in at_root}
        is_relative = any("\nfrom ." in f"\n{text}" for text in texts.values())
        is_used = is_relative or root.absolute().name in self._imported
        if (root / "__init__.py").exists() and is_used:
            return root
        metadata = "".join(text for name, text in texts.items() if name in _PACKAGING)
        names = {n.replace("-", "_") for n in re.findall(r"\bname\s*=\s*[\"']?([\w-]+)", metadata)}
        packages = [path.parent for path in sorted(root.glob("src/*/__init__.py"))]
        named = [folder / n for folder in (root, root / "src") for n in sorted(names)]
        named = [folder for folder in named if (folder / "__init__.py").exists()]
        return next(iter(named or (packages if metadata else [])), None)

    @cached_property
    def path(self) -> Path:
        if self._existing:
            return self._existing.path
        return (self._package or self._root) / TEMPLATE.name

    def _is_on_the_path(self, unit: CodeUnit, top: Path) -> bool:
        """Is the folder `top` sure to be on `sys.path` whenever this file runs?"""
        folder = unit.path.parent
        if folder == top:
            return True
        for name in {name.partition(".")[0] for name in _IMPORTS.findall(unit.text)}:
            there, here = (
                (f / name).is_dir() or (f / f"{name}.py").exists() for f in (top, folder)
            )
            if not name or (there and not here):
                return "sys.path" not in unit.text or not name
        is_script = "__main__" in unit.text or unit.path.suffix != ".py"
        inside = Path(os.path.relpath(folder, top)).parts[0]
        return not is_script and inside in self._imported and unit.stem in self._imported

    def make_import(self, unit: CodeUnit) -> list[str]:
        home, folder = self.path.parent, unit.path.parent
        in_package = home == self._package
        if in_package and re.search(r"^from \.", unit.text, re.M) and folder.is_relative_to(home):
            return [f"from {'.' * (len(folder.relative_to(home).parts) + 1)} import {ANYDEVICE}"]
        package = home.absolute().name
        line = f"from {package} import {ANYDEVICE}" if in_package else f"import {ANYDEVICE}"
        top = home / os.pardir if in_package else home
        if (in_package and package in self._imported) or self._is_on_the_path(unit, top):
            return [line]
        steps = f'"{Path(os.path.relpath(top, folder)).as_posix()}"'
        if unit.path.suffix == ".ipynb":  # its kernel starts in its folder
            return ["import sys", f"sys.path.append({steps})", line]
        where = f"os.path.join(os.path.dirname(os.path.abspath(__file__)), {steps})"
        return ["import os", "import sys", f"sys.path.append({where})", line]

    def make_change(self, changed: Iterable[FileChange]) -> FileChange | None:
        """Make the new file, if the changes need it and the project lacks it."""
        after = "".join(new for change in changed for _, _, new in change.changes)
        if f"import {ANYDEVICE}" not in after:
            return None
        text = TEMPLATE.read_text(encoding="utf-8")
        there = self._existing.sources[None] if self._existing else None
        if there is None and os.path.lexists(self.path):  # beside the one file that is ported
            there = self.path.read_text(encoding="utf-8", errors="replace")
        if there is None:
            return FileChange(self.path, None, text.encode(), [(None, "", text)])
        needed = set(re.findall(rf"\b{ANYDEVICE}\.(\w+)", after)) & _list_definitions(text)
        if missing := sorted(needed - _list_definitions(there)):
            raise BadInput(
                f"The port needs {', '.join(missing)} from {self.path}, which lacks that. "
                "Move that file away, and port again to get a new one."
            )
        return None
