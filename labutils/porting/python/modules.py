"""A project's Python, parsed only where a question needs it."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from functools import cache

from labutils.porting.python.module import Module
from labutils.porting.python.nodes import called_name, get_string
from labutils.porting.unit import CodeUnit

_MAX_FILES = 40
"""A name that more files than this have is too common to follow."""
_RECORD = re.compile(r"(default)?dict|\w*(Namespace|Dict)|update|set_defaults|_?replace|create")


def makes_record(call: ast.AST) -> bool:
    """Do this call's keywords become keys or attributes?"""
    return bool(_RECORD.fullmatch(called_name(call)))


def _defines_attribute(module: Module, name: str) -> bool:
    """Does it set an attribute, a key or an option of this name, or have such a method?"""
    stored = [node for node in module.find_named(name) if not isinstance(node, ast.arg)]
    for node in stored:
        outer = module.parent[node]
        if isinstance(node, ast.keyword):
            is_set = makes_record(outer)
        elif isinstance(node, (ast.Attribute, ast.Name)):
            is_field = isinstance(module.parent[module.statement(node)], ast.ClassDef)
            is_set = isinstance(node.ctx, ast.Store) and (is_field or type(node) is ast.Attribute)
        else:
            is_set = isinstance(outer, ast.ClassDef)
        if is_set:
            return True
    for node in module.find(ast.Constant):
        if (get_string(node) or "").lstrip("-").replace("-", "_") == name:
            outer = module.parent[node]
            is_key = node in getattr(outer, "keys", ()) or getattr(outer, "arg", "") == "dest"
            is_stored = isinstance(getattr(outer, "ctx", None), ast.Store)
            if is_key or is_stored or re.match("add_|option|DEFINE_", called_name(outer)):
                return True
    return False


def _defines_name(module: Module, name: str) -> bool:
    kinds = (ast.arg, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    nodes = module.find_named(name)
    is_bound = any(isinstance(n, kinds) or type(getattr(n, "ctx", 0)) is ast.Store for n in nodes)
    return is_bound or _defines_attribute(module, name)


class ProjectModules:
    def __init__(self, units: Sequence[CodeUnit], own_names: set[str]) -> None:
        self.units = units
        self.own_names = own_names
        """The names that the project's own files and folders can be imported by."""
        self._parsed: dict[CodeUnit, Module | None] = {}
        self.search = cache(self._search)
        self.defines = cache(self._defines)

    def parse(self, unit: CodeUnit) -> Module | None:
        """Parse a unit, and keep it. The check of one that does not parse names the cause."""
        if unit not in self._parsed:
            try:
                self._parsed[unit] = Module(unit)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._parsed[unit] = None
        return self._parsed[unit]

    def get_parsed(self, unit: CodeUnit) -> Module | None:
        return self._parsed.get(unit)

    def _search(self, word: str, pattern: str = "", most: int | None = None) -> list[CodeUnit]:
        """Find the units that have a word. A pattern, which is slower, must then match too."""
        matches = re.compile(pattern).search
        units = (unit for unit in self.units if word in unit.text and matches(unit.text))
        return list(itertools.islice(units, most))

    def parse_all(self, units: Sequence[CodeUnit]) -> Iterator[Module]:
        return filter(None, map(self.parse, units))

    def find_field_users(self, name: str) -> list[Module] | None:
        word = re.escape(name)
        return self.find_users(name, rf"""{word}\b(?<=[."']{word})""")

    def find_users(self, word: str, pattern: str) -> list[Module] | None:
        """Parse the units that match. Return None if they are too many."""
        units = self.search(word, pattern, _MAX_FILES + 1)
        return list(self.parse_all(units)) if len(units) <= _MAX_FILES else None

    def _defines(self, name: str, as_attribute: bool = False) -> bool:
        """Is this the project's own name?"""
        spelled = re.escape(name).replace("_", "[-_]")
        pattern = rf"""{spelled}(["'\]]* *[:=,)]|\b(?! *\.)(?<!\.{spelled}))"""
        units = self.search(max(name.split("_"), key=len), pattern, 2 * _MAX_FILES)
        test = _defines_attribute if as_attribute else _defines_name
        return any(test(module, name) for module in self.parse_all(units))
