"""Find the plain PyTorch version that a project keeps of a kernel, usually to test it against."""

import ast
import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from labutils.porting import layout
from labutils.porting.finding import Finding
from labutils.porting.python.module import Module
from labutils.porting.python.modules import ProjectModules
from labutils.porting.python.nodes import get_defaults
from labutils.porting.python.rules.cuda_only import KERNEL_RULES
from labutils.porting.stored import PlainVersion
from labutils.porting.unit import CodeUnit

_RULES = (*KERNEL_RULES, "kernel-library", "cuda-only-code")
_PLAIN_WORDS = set("ref reference naive native torch pytorch eager plain slow fallback".split())
_EMPTY_WORDS = set("fn func function op impl core fused fast triton cuda forward fwd".split())
_PLAIN_PACKAGES = {"torch", "einops", "numpy", *sys.stdlib_module_names} - {"ctypes", "importlib"}
_MAY_BE_KERNEL = re.compile(r"torch\.(ops(?!\.aten\.)|utils\.cpp_extension|library|_)")
_MIN_AGREEMENT = 0.6
_MAX_NAME_PARTS = 99
"""Circular imports could make a name grow without end."""


class _Statement(NamedTuple):
    module: Module
    node: ast.stmt


class _Name(NamedTuple):
    """A dotted name at the top level of a file."""

    unit: CodeUnit
    dotted: str


_Use = _Statement | _Name | str
"""A string is a name from outside the project. One that we cannot find begins with a dot."""


class _UseGraph:
    def __init__(self, modules: ProjectModules) -> None:
        self.modules = modules
        self.units = [unit for unit in modules.units if unit.path.suffix == ".py"]
        self._units: dict[tuple[str, ...], list[CodeUnit]] = defaultdict(list)
        for unit in self.units:
            path = layout.get_path(unit)
            parts = (path.parent if path.stem == "__init__" else path.with_suffix("")).parts
            for start in range(len(parts)):
                self._units[parts[start:]].append(unit)
        self.list_direct = cache(lambda use: dict.fromkeys(self._find_direct(use)))

    def _follow_import(self, module: Module, statement: ast.stmt, dotted: str) -> Sequence[_Use]:
        parts = tuple(dotted.lstrip(".").split("."))
        if levels := getattr(statement, "level", 0):
            parts = layout.get_path(module.unit).parts[:-levels] + parts
        elif parts[0] in _PLAIN_PACKAGES:
            return [dotted]
        end = max((n for n in range(len(parts) + 1) if parts[:n] in self._units), default=0)
        homes = self._units[parts[:end]] if 0 < end < len(parts) < _MAX_NAME_PARTS else []
        if end == 1:  # a file may have the name of the package that it imports
            homes = [home for home in homes if home is not module.unit]
        return [_Name(home, ".".join(parts[end:])) for home in homes] or [dotted]

    def _resolve(self, module: Module, dotted: str, at: ast.AST) -> list[_Use]:
        """List all that a name may mean at a node."""
        name, dot, rest = dotted.partition(".")
        scopes = (module.tree, *module.ancestors(at))
        uses: list[_Use] = []
        for binding in module.bindings.get(name, ()):
            if binding.scope in scopes:
                uses.append(_Statement(module, binding.statement))
                uses += self._follow_import(module, binding.statement, binding.dotted + dot + rest)
        if module.find_owner(name, at) is not module.tree:
            return uses
        for node in module.find_named(name):
            if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
                if module.scope(node) in scopes and type(module.parent[node]) is not ast.ClassDef:
                    uses.append(_Statement(module, node))
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                if module.find_owner(name, node) is module.tree:
                    uses.append(_Statement(module, module.statement(node)))
        return uses or ([] if hasattr(builtins, name) else [f".{dotted}"])

    def _find_direct(self, use: _Use) -> Iterator[_Use]:
        if isinstance(use, _Name):
            home = self.modules.parse(use.unit)
            yield from self._resolve(home, use.dotted, home.tree) if home else [f".{use.dotted}"]
        elif isinstance(use, _Statement):
            for node in ast.walk(use.node):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                    dotted, outer = node.id, use.module.parent[node]
                    while isinstance(outer, ast.Attribute):
                        dotted, outer = f"{dotted}.{outer.attr}", use.module.parent[outer]
                    yield from self._resolve(use.module, dotted, node)

    def walk(self, start: _Use, within: Path | None = None) -> Iterator[_Use]:
        """Find all that it uses, nearest first. Follow no import out of the path `within`."""
        queue, seen = [start], {start}
        for use in queue:
            yield use
            if not (within and isinstance(use, _Name)) or use.unit.path.is_relative_to(within):
                queue += [new for new in self.list_direct(use) if new not in seen]
                seen.update(self.list_direct(use))

    def find_definition(self, name: _Name) -> _Statement | None:
        """Find the function or class that a name means, through any imports."""
        statements = (use for use in self.walk(name) if isinstance(use, _Statement))
        kinds = (ast.FunctionDef, ast.ClassDef)
        return next((use for use in statements if isinstance(use.node, kinds)), None)

    def is_plain(self, start: _Name) -> bool:
        """Does it use only PyTorch and its like? What we cannot follow may be a kernel."""
        packages = set()
        for name in (use for use in self.walk(start) if isinstance(use, str)):
            packages.add(name.partition(".")[0])
            if not packages <= _PLAIN_PACKAGES or _MAY_BE_KERNEL.match(name):
                return False
        return "torch" in packages or "numpy" not in packages


def _split(name: str) -> list[str]:
    return re.findall(r"[a-z\d]+", re.sub(r"(?=[A-Z][a-z])", "_", name).lower())


def _match_names(units: Sequence[CodeUnit]) -> Iterator[tuple[_Name, _Name]]:
    """Pair each name that says "plain" with the others of its stem. This parses no file."""
    packages = {unit.path.parent for unit in units if unit.path.name == "__init__.py"}
    brands = {w for path in packages if path.parent not in packages for w in _split(path.name)}
    by_stem = defaultdict(list)
    for unit in units:
        for name in re.findall(r"\n(?:def|class) (\w+)", f"\n{unit.text}"):
            words = [w for w in _split(name) if w not in _PLAIN_WORDS and w not in _EMPTY_WORDS]
            words = [word for word in words if word not in brands] or words
            for stem in sorted({"".join(words), "".join(sorted(words))} - {""}):
                by_stem[stem].append(_Name(unit, name))
    for names in by_stem.values():
        for plain in names if names[1:] else ():
            if _PLAIN_WORDS.intersection(_split(f"{plain.unit.stem} {plain.dotted}")):
                yield from ((other, plain) for other in names if other != plain)


def _list_parameters(node: ast.stmt) -> tuple[set[str], set[str]]:
    """List all those of a function or of a class's `forward`, and the required. A stub has none."""
    methods = node.body if isinstance(node, ast.ClassDef) else []
    node = next((method for method in methods if getattr(method, "name", "") == "forward"), node)
    results = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
    if not isinstance(node, ast.FunctionDef) or not any(results):
        return set(), set()
    given = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
    names = {each.arg.lower() for each in given} - {"self", "ctx"}
    optional = {each.arg.lower() for each, default in get_defaults(node.args).items() if default}
    return names, names - optional


def _measure_agreement(one: ast.stmt, other: ast.stmt) -> float:
    """Of the parameters that either requires, return the share that both have."""
    (names, required), (other_names, other_required) = map(_list_parameters, (one, other))
    needed = required | other_required
    return len(needed & names & other_names) / len(needed) if needed else 0


class _Pair(NamedTuple):
    distance: int
    """0 in one file, 1 if a file uses both, and 2 in one folder."""
    agreement: float
    wrapper: _Statement
    plain: _Statement
    version: PlainVersion


def _rank(pair: _Pair) -> tuple[float, ...]:
    """Of equals, the last wrapper in a file is usually the public one."""
    return pair.distance, -pair.agreement, -pair.wrapper.node.lineno


def _make_pair(graph: _UseGraph, wrapper: _Name, plain: _Name) -> _Pair | None:
    """The tests that parse the fewest files come first."""
    is_beside = wrapper.unit.path.parent == plain.unit.path.parent
    distance = 0 if wrapper.unit is plain.unit else 2 if is_beside else 1
    users = [] if is_beside else graph.modules.search(wrapper.dotted)
    users = [unit for unit in users if plain.dotted in unit.text]
    if not (users or is_beside):
        return None
    one, other = graph.find_definition(wrapper), graph.find_definition(plain)
    if not one or not other:
        return None
    agreement = _measure_agreement(one.node, other.node)
    if agreement < _MIN_AGREEMENT and not (agreement and other in graph.list_direct(one)):
        return None  # unless the wrapper calls it, as a fallback
    if not graph.is_plain(plain) or graph.is_plain(wrapper):
        return None
    meanings = (
        [graph.find_definition(_Name(user, name.dotted)) for name in (wrapper, plain)]
        for user in users
    )
    if not is_beside and all(meaning != [one, other] for meaning in meanings):
        return None
    path = str(other.module.unit.path)
    version = PlainVersion(plain.dotted, path, other.node.lineno, wrapper.dotted)
    return _Pair(distance, agreement, one, other, version)


def _list_reached(
    graph: _UseGraph, wrapper: _Statement, kernels: dict[Path, list[Finding]]
) -> list[Finding]:
    """List the findings that a wrapper reaches in its own file, or else in the nearest one."""
    path = wrapper.module.unit.path
    for within in (path, path.parent):
        reached: dict[Path, list[Finding]] = defaultdict(list)
        for use in graph.walk(wrapper, within):
            if isinstance(use, _Statement):
                lines = range(use.node.lineno, (use.node.end_lineno or 0) + 1)
                home = use.module.unit.path
                reached[home] += [found for found in kernels.get(home, ()) if found.line in lines]
        if nearest := next(filter(None, reached.values()), kernels.get(path.with_suffix(".cu"))):
            return nearest
    return []


def _choose_versions(graph: _UseGraph, folders: set[Path]) -> dict[_Statement, PlainVersion]:
    """Choose the best version for each wrapper that is in one of these folders."""
    names = (pair for pair in _match_names(graph.units) if pair[0].unit.path.parent in folders)
    ranked = sorted(filter(None, (_make_pair(graph, *pair) for pair in names)), key=_rank)
    # A version that has a wrapper in its own file belongs to no other file's.
    at_home = {pair.plain for pair in ranked if not pair.distance}
    best: dict[_Statement, PlainVersion] = {}
    for pair in ranked:
        if not pair.distance or pair.plain not in at_home:
            best.setdefault(pair.wrapper, pair.version)
    return best


def attach(findings: Iterable[Finding], modules: ProjectModules) -> None:
    """Give each finding about a kernel the plain versions of the wrappers that reach it."""
    kernels = defaultdict(list)
    for finding in findings:
        if finding.rule in _RULES and not finding.waived:
            kernels[Path(finding.path)].append(finding)
    if not kernels:
        return
    graph, folders = _UseGraph(modules), {folder for path in kernels for folder in path.parents}
    for wrapper, version in _choose_versions(graph, folders).items():
        for finding in _list_reached(graph, wrapper, kernels):
            if all(version.name != other.name for other in finding.plain_versions):
                finding.plain_versions += (version,)
