"""Where a value goes next: from a holder to its readers, and from an expression outwards."""

import ast
import re
from collections.abc import Iterator

from labutils.porting import mentions
from labutils.porting.flow import shapes
from labutils.porting.flow.calls import GETTERS, CallSteps, compare, follow_method
from labutils.porting.flow.shapes import HOLE
from labutils.porting.flow.vertices import (
    Field,
    Result,
    Step,
    Use,
    Variable,
    Vertex,
    is_device_name,
    make_field,
    make_variable,
)
from labutils.porting.python.module import Module
from labutils.porting.python.modules import ProjectModules
from labutils.porting.python.nodes import called_name, get_defaults, get_string, last_name

_PASSES_ON = (
    ast.IfExp, ast.BoolOp, ast.Starred, ast.Await, ast.List, ast.Set, ast.ListComp, ast.SetComp,
    ast.GeneratorExp, ast.Lambda,
)  # fmt: skip
_TAKES_APART = r"""["'\])]*(\[[-:\d]|\.(index\b(?!\()|r?split|r?partition)|\}:\{)"""
_IS_TESTED = r"""["'\])]* *[=!]= *["']cuda"""


def find_readers(module: Module, name: str) -> Iterator[ast.expr]:
    """Find the expressions that read an attribute, a key or an environment variable."""
    for node in module.find_named(name):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            owner = last_name(node.value)
            is_own = owner in ("self", "cls") or owner[:1].isupper()
            if name != "device" or is_own or shapes.is_config(module, node.value):  # no tensor's
                yield node
    for key in module.find_strings(name):
        outer = module.parent[key]
        is_item = isinstance(outer, ast.Subscript) and isinstance(outer.ctx, ast.Load)
        if is_item or (isinstance(outer, ast.Call) and called_name(outer) in GETTERS):
            yield outer


def _follow_variable(modules: ProjectModules, module: Module, variable: Variable) -> Iterator[Step]:
    name, stem = variable.name, module.unit.stem
    yield from (Vertex(module, node) for node in module.find_reads(name, variable.scope))
    if variable.scope is module.tree:  # other files may import it
        importers = modules.find_users(stem, rf"{name}\b")
        for other in importers or ():
            nodes = (n for n in other.find_named(name) if hasattr(n, "ctx"))
            found = (n for n in nodes if other.resolve(n).split(".")[-2:] == [stem, name])
            yield from (Vertex(other, node) for node in found)
        if importers is None or modules.search(f"{stem} import *"):
            yield Use.UNKNOWN


def _follow_field(modules: ProjectModules, name: str) -> Iterator[Step]:
    users = modules.find_field_users(name)
    if users is None and is_device_name(name):  # among so many readers, some take it for a device
        users = modules.find_users(name, re.escape(name) + _TAKES_APART)
        if users is not None:
            users += modules.find_users(name, re.escape(name) + _IS_TESTED) or []
        yield Use.DEVICE
    if users is None:
        yield Use.UNKNOWN
    for module in users or ():
        yield from (Vertex(module, node) for node in find_readers(module, name))


def _follow_result(modules: ProjectModules, name: str) -> Iterator[Step]:
    users = modules.find_users(name, rf"{name}\(") or []
    found: list[Step] = [Vertex(user, call) for user in users for call in user.find_calls(name)]
    yield from found or [Use.UNKNOWN]


class _ExpressionSteps:
    """The steps from one expression. They depend on the node around it."""

    def __init__(self, modules: ProjectModules, module: Module, node: ast.AST):
        self.modules, self.module, self.node = modules, module, node

    def _pass_to(self, node: ast.AST) -> Vertex:
        return Vertex(self.module, node)

    def follow(self) -> list[Step]:
        module, node = self.module, self.node
        outer = module.parent[node]
        if getattr(outer, "test", None) is node or isinstance(outer, ast.UnaryOp):
            return [Use.MESSAGE]  # it is only asked whether it is true
        if isinstance(outer, _PASSES_ON):
            return [self._pass_to(outer)]
        if isinstance(outer, (ast.keyword, ast.Call)):
            return CallSteps(self.modules, module, node).follow()
        if isinstance(outer, (ast.Raise, ast.Assert, ast.Expr)):
            return [Use.MESSAGE]
        if isinstance(outer, (ast.AnnAssign, ast.AugAssign, ast.For, ast.comprehension)):
            return self._store(outer.target)
        handler = getattr(self, f"_in_{type(outer).__name__}", None)
        return handler(outer) if handler else [Use.UNKNOWN]

    # Assignments

    def _store(self, target: ast.AST | None) -> list[Step]:
        module, name = self.module, last_name(target)
        if isinstance(target, ast.Name):
            steps: list[Step] = [make_variable(module, name, target)]
            is_field = isinstance(module.parent[module.statement(target)], ast.ClassDef)
            return [*steps, make_field(name)] if is_field else steps
        if isinstance(target, ast.Subscript):
            key = get_string(target.slice)
            return self._store(target.value) if key is None else [make_field(key)]
        if isinstance(target, (ast.Tuple, ast.List)):
            return [step for inner in target.elts for step in self._store(inner)]
        return [make_field(name)] if name else [Use.UNKNOWN]

    def _in_Assign(self, outer: ast.Assign) -> list[Step]:
        return [step for target in outer.targets for step in self._store(target)]

    def _in_Tuple(self, outer: ast.Tuple) -> list[Step]:
        """As in `device, rank = "cuda", 0`, where only one name gets the value."""
        targets = getattr(self.module.parent[outer], "targets", [None])
        pairs = zip(outer.elts, getattr(targets[0], "elts", ()), strict=False)
        own = [target for value, target in pairs if value is self.node]
        return self._store(own[0]) if own else [self._pass_to(outer)]

    def _in_arguments(self, outer: ast.arguments) -> list[Step]:
        given = [arg for arg, default in get_defaults(outer).items() if default is self.node]
        return [make_variable(self.module, arg.arg, arg) for arg in given]

    def _in_Return(self, outer: ast.Return) -> list[Step]:
        function = self.module.scope(outer)
        name = getattr(function, "name", "")
        if any("property" in last_name(d) for d in getattr(function, "decorator_list", ())):
            return [make_field(name)]
        return [Vertex(None, Result(name))]

    # Tests, tables and attributes

    def _in_Compare(self, outer: ast.Compare) -> list[Step]:
        others = [side for side in (outer.left, *outer.comparators) if side is not self.node]
        return [step for side in others for step in compare(self.module, side)]

    def _in_Match(self, outer: ast.Match) -> list[Step]:
        return [Use.COMPARED]  # each case is a literal, and names the subject as its partner

    def _in_MatchValue(self, outer: ast.MatchValue) -> list[Step]:
        match = next(n for n in self.module.ancestors(outer) if isinstance(n, ast.Match))
        return compare(self.module, match.subject)

    def _in_Dict(self, outer: ast.Dict) -> list[Step]:
        if self.node in outer.keys:
            return [Use.COMPARED]
        key = get_string(outer.keys[outer.values.index(self.node)])  # type: ignore[arg-type]
        return [self._pass_to(outer), *([make_field(key)] if key else [])]

    def _in_Subscript(self, outer: ast.Subscript) -> list[Step]:
        module, index = self.module, outer.slice
        if index is self.node:
            return [Use.COMPARED]
        if get_string(index) is not None or not isinstance(outer.ctx, ast.Load):
            return []  # the key's field has the value
        bounds = [getattr(getattr(index, side, None), "value", 0) for side in ("lower", "upper")]
        if 4 in bounds or 5 in bounds:  # the lengths of "cuda" and "cuda:"
            return [Use.SPELLED]
        is_split = called_name(self.node) in ("split", "rsplit", "partition")
        takes_index = is_split and "," not in module.code(outer) and module.code(index) != "0"
        is_number = called_name(module.parent[outer]) == "int"
        return [Use.INDEX_READ if takes_index or is_number else self._pass_to(outer)]

    def _in_Attribute(self, outer: ast.Attribute) -> list[Step]:
        module = self.module
        if call := module.get_call(outer):
            return follow_method(module, call)
        if outer.attr in ("type", "value"):  # of a device, or of an enumeration's member
            return [self._pass_to(outer)]
        is_handed_on = re.search("set_device|device_ids", module.code(module.statement(outer)))
        return [Use.INDEX_READ] if outer.attr == "index" and not is_handed_on else []

    # Longer strings

    def _in_FormattedValue(self, outer: ast.FormattedValue) -> list[Step]:
        module, whole = self.module, self.module.parent[outer]
        text = shapes.get_template(whole)
        if text in (HOLE, f"{HOLE}:0"):
            return [self._pass_to(whole)]
        if text == f"{HOLE}:{HOLE}" and whole.values[0] is outer:
            is_ported = "anydevice.index(" in module.code(whole)
            return [self._pass_to(whole), *([] if is_ported else [Use.INDEX_ADDED])]
        is_name = called_name(module.parent[whole]).endswith("attr") or text.startswith("-")
        others = (node.value for node in module.find(ast.Constant) if type(node.value) is str)
        if is_name or any(shapes.can_build(text, other) for other in others if "cuda" in other):
            return [Use.SPELLED]
        return [Use.PATH if mentions.is_path(text) else Use.MESSAGE]

    def _in_BinOp(self, outer: ast.BinOp) -> list[Step]:
        other = outer.right if outer.left is self.node else outer.left
        own, text = shapes.get_template(self.node), shapes.get_template(other)
        if isinstance(outer.op, ast.Div):
            return [Use.PATH]
        if outer.left is self.node and text.startswith(":") and " " not in text:
            return [self._pass_to(outer), *([] if text == ":0" else [Use.INDEX_ADDED])]
        if text and not own.startswith("cuda:"):
            return [Use.PATH if mentions.is_path(text) else Use.MESSAGE]
        return [self._pass_to(outer)]


def follow(modules: ProjectModules, vertex: Vertex) -> list[Step]:
    module, item = vertex
    if isinstance(item, ast.AST):
        assert module is not None
        return _ExpressionSteps(modules, module, item).follow()
    if isinstance(item, Field):
        steps = _follow_field(modules, item.name)
    elif isinstance(item, Result):
        steps = _follow_result(modules, item.name)
    else:
        assert module is not None
        steps = _follow_variable(modules, module, item)
    return [*steps, Use.NAMED] if is_device_name(item.name) else [*steps]
