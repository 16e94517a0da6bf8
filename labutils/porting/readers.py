"""In one code base, a setting or a job still says "cuda", and the code that reads it translates."""

import ast
import re
from collections import defaultdict

from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow import steps
from labutils.porting.flow.graph import Flow
from labutils.porting.flow.vertices import Use, Vertex
from labutils.porting.python.module import Module
from labutils.porting.python.modules import ProjectModules
from labutils.porting.python.nodes import called_name, get_keyword
from labutils.porting.unit import CodeUnit

CONVERTER = f"{ANYDEVICE}.setting"
_MAX_READERS = 8
"""With more, it is better to translate a setting once, by hand, where it is loaded."""


def _is_wrapped(module: Module, node: ast.AST) -> bool:
    function = getattr(module.parent[node], "func", None)
    return function is not None and module.code(function) == CONVERTER


def _is_written_back(module: Module, node: ast.expr) -> bool:
    """As in `cfg.device = anydevice.setting(cfg.device)`, which serves every other reader."""
    targets = getattr(module.statement(node), "targets", [])
    return _is_wrapped(module, node) and module.code(node) in map(module.code, targets)


class Readers:
    """Each method notes the nodes that must change, and returns False if that would not do."""

    def __init__(self, modules: ProjectModules, flow: Flow) -> None:
        self._modules, self._flow = modules, flow
        self.of_settings: dict[CodeUnit, set[ast.expr]] = defaultdict(set)
        self.of_options: dict[CodeUnit, set[ast.Call]] = defaultdict(set)

    def translate_setting(self, key: str, section: str) -> bool:
        users = self._modules.find_field_users(key) or []
        found = [(module, node) for module in users for node in steps.find_readers(module, key)]
        if any(_is_written_back(*reader) for reader in found):
            return True
        found = [r for r in found if self._flow.explore(Vertex(*r)) - {Use.MESSAGE, Use.PATH}]
        splat = rf"""\*\*[\w.\["'(]*\b({re.escape(section)}|\w*load)\b"""
        if not 0 < len(found) <= _MAX_READERS or self._modules.search("**", splat):
            return False
        for module, node in found:
            if not _is_wrapped(module, node):
                self.of_settings[module.unit].add(node)
        return True

    def translate_option(self, option: str) -> bool:
        users = self._modules.find_users(option, rf"""["']{re.escape(option)}["']""") or []
        found = [(m, m.parent[name]) for m in users for name in m.find_strings(option)]
        found = [(module, call) for module, call in found if isinstance(call, ast.Call)]
        for module, call in found:
            converter = get_keyword(call, "type")
            is_text = not converter or module.code(converter.value) in ("str", CONVERTER)
            is_simple = all(given.arg not in ("action", None) for given in call.keywords)
            if called_name(call) != "add_argument" or not is_text or not is_simple:
                return False
        for module, call in found:
            if CONVERTER not in module.code(call):
                self.of_options[module.unit].add(call)
        return bool(found)
