"""A parsed Python text: its nodes by type, their places, and what each name was imported as."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar, overload

from labutils.porting.python.nodes import Node, contains, get_defaults, get_imported_name, last_name
from labutils.porting.spans import NEWLINE, Span, find_line_starts
from labutils.porting.unit import CodeUnit

_STRING = re.compile(
    r'''"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
)
_NO_NODES = ("ctx", "op", "ops", "id", "attr", "arg", "type_comment")
_NAME_FIELDS: dict[type, str] = {
    ast.Name: "id",
    ast.Attribute: "attr",
    **dict.fromkeys((ast.arg, ast.keyword), "arg"),
    **dict.fromkeys((ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), "name"),
}
_A = TypeVar("_A", bound=ast.AST)
_B = TypeVar("_B", bound=ast.AST)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# `amp = torch.cuda.amp` is an import in all but name.
_ASSIGNABLE = re.compile(r"torch(\.cuda(\.amp|\.nvtx)?|\.backends(\.cudnn|\.cuda)?)?")


def parse(text: str) -> ast.Module:
    return ast.parse(text.replace("\r\n", "\n").replace("\r", "\n"))


@cache
def _list_child_fields(kind: type[ast.AST]) -> tuple[str, ...]:
    fields: tuple[str, ...] = () if kind is ast.Constant else kind._fields
    return tuple(f for f in fields if f not in _NO_NODES)


@dataclass(eq=False)
class Binding:
    """A name that an import defines."""

    name: str
    dotted: str
    statement: ast.Import | ast.ImportFrom | ast.Assign
    alias: ast.alias | None
    scope: ast.AST

    @property
    def package(self) -> str:
        return self.dotted.partition(".")[0]


@dataclass(eq=False)
class Reference:
    """A use of an imported name, with every attribute after it."""

    name: str
    """In full: `torch.cuda.amp.autocast`, whatever it was imported as."""
    nodes: list[ast.expr]
    """From the bare name outwards."""
    binding: Binding | None
    call: ast.Call | None
    """The call of it, if it is called."""

    @property
    def node(self) -> ast.expr:
        return self.nodes[-1]

    def get_prefix_node(self, prefix: str) -> ast.expr:
        """Return the node for `prefix` of the name, or the bare name if it holds more."""
        beyond = self.name.count(".") - prefix.count(".")
        return self.nodes[max(0, len(self.nodes) - 1 - beyond)]


class Module:
    def __init__(self, unit: CodeUnit) -> None:
        """Raises `SyntaxError`."""
        text = unit.text
        self.unit, self.text, self.tree = unit, text, parse(text)
        self._is_ascii, self._starts = text.isascii(), find_line_starts(text)
        self.newline = (NEWLINE.search(text) or ["\n"])[0]
        self._quote = "'" if text.count("'") > text.count('"') else '"'
        self.parent: dict[ast.AST, Any] = {}
        self._nodes: dict[type, list[Any]] = defaultdict(list)
        self._owners: dict[str, set[ast.AST]] = {}
        self._reads: dict[str, dict[ast.AST, list[ast.Name]]] = {}
        self._index_nodes()
        self.parameters = {argument.arg for argument in self.find(ast.arg)}
        """The names of all the functions' parameters."""
        self.bindings: dict[str, list[Binding]] = {}
        self._bind_imports()
        self.all_bindings = [binding for each in self.bindings.values() for binding in each]

    def _index_nodes(self) -> None:
        # By hand, since this loop is most of a scan's time and `ast.walk` keeps no parents.
        nodes, parent, node_type = self._nodes, self.parent, ast.AST
        stack: list[ast.AST] = [self.tree]
        while stack:
            node = stack.pop()
            kind: type = type(node)
            nodes[kind].append(node)
            for field in _list_child_fields(kind):
                value = getattr(node, field)
                for child in value if type(value) is list else (value,):
                    kind = type(child)
                    if kind is ast.Name or kind is ast.Constant:  # half of all nodes
                        parent[child] = node
                        nodes[kind].append(child)
                    elif isinstance(child, node_type):
                        parent[child] = node
                        stack.append(child)

    @overload
    def find(self, kind: type[_A], other: type[_B], /) -> list[_A | _B]: ...
    @overload
    def find(self, *kinds: type[_A]) -> list[_A]: ...
    def find(self, *kinds: type) -> list[Any]:
        return [node for kind in kinds for node in self._nodes[kind]]

    @cached_property
    def _by_name(self) -> dict[str | None, list[ast.AST]]:
        found = defaultdict(list)
        for kind, field in _NAME_FIELDS.items():
            for node in self._nodes[kind]:
                found[getattr(node, field)].append(node)
        return found

    def find_named(self, name: str) -> list[ast.AST]:
        """Find each variable, attribute, parameter, keyword and definition of this name."""
        return self._by_name.get(name, []) if name in self.text else []

    def find_variables(self, name: str) -> list[ast.Name]:
        return [node for node in self.find_named(name) if isinstance(node, ast.Name)]

    def _find_stores(self, name: str) -> list[ast.Name]:
        return [node for node in self.find_variables(name) if isinstance(node.ctx, ast.Store)]

    def find_calls(self, name: str) -> list[ast.Call]:
        """Find the calls of each function or method of this name."""
        return [call for node in self.find_named(name) if (call := self.get_call(node))]

    def find_strings(self, value: str) -> list[ast.Constant]:
        return [node for node in self.find(ast.Constant) if node.value == value]

    def find_method_calls(self, name: str) -> list[tuple[ast.Attribute, ast.Call]]:
        nodes = self.find(ast.Attribute) if name in self.text else []
        return [(n, call) for n in nodes if n.attr == name and (call := self.get_call(n))]

    def ancestors(self, node: ast.AST) -> Iterator[Any]:
        while node in self.parent:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(n for n in (node, *self.ancestors(node)) if isinstance(n, ast.stmt))

    def is_in_annotation(self, node: ast.AST) -> bool:
        pairs = itertools.pairwise([node, *self.ancestors(node)])
        return any(n in (getattr(o, "annotation", 0), getattr(o, "returns", 0)) for n, o in pairs)

    def get_call(self, node: ast.AST) -> ast.Call | None:
        outer = self.parent.get(node)
        return outer if isinstance(outer, ast.Call) and outer.func is node else None

    def find_lone_statement(self, node: ast.AST) -> ast.stmt | None:
        """Find the statement that is just this call, or that assigns to this node."""
        statement = self.parent[node]
        alone = isinstance(statement, ast.Expr) or getattr(statement, "targets", None) == [node]
        return statement if alone and not contains(statement, ast.NamedExpr) else None

    # Places

    def _get_offset(self, line: int, column: int) -> int:
        start = self._starts[min(line, len(self._starts)) - 1]
        if self._is_ascii:
            return start + column
        before = self.text[start : start + column].encode()[:column]  # columns count UTF-8 bytes
        return start + len(before.decode(errors="ignore"))

    def start(self, node: Node) -> int:
        return self._get_offset(node.lineno, node.col_offset)

    def end(self, node: Node) -> int:
        return self._get_offset(node.end_lineno or 0, node.end_col_offset or 0)

    def code(self, node: Node) -> str:
        return self.text[self.start(node) : self.end(node)]

    def line_start(self, node: Node) -> int:
        return self._starts[node.lineno - 1]

    def line_end(self, node: Node) -> int:
        """Past the line break of the node's last line."""
        line = node.end_lineno or 0
        return self._starts[line] if line < len(self._starts) else len(self.text)

    def has_comment(self, start: int, end: int) -> bool:
        piece = self.text[start:end]
        return "#" in piece and "#" in _STRING.sub("", piece)

    def find_fstring(self, node: ast.AST) -> ast.JoinedStr | None:
        strings = [n for n in self.ancestors(node) if isinstance(n, ast.JoinedStr)]
        return strings[-1] if strings else None

    def has_exact_span(self, node: Node) -> bool:
        """Before Python 3.12, a node inside an f-string may report a wrong place."""
        if not self.find_fstring(node):
            return True
        try:
            found = parse(f"({self.code(node)})").body[0]
        except (SyntaxError, IndexError):
            return False
        return isinstance(found, ast.Expr) and ast.dump(found.value) == ast.dump(node)

    def span(self, node: Node) -> Span:
        return self.start(node), self.end(node)

    def attribute_span(self, node: ast.Attribute) -> Span:
        """Of the name after the dot."""
        return self.end(node) - len(node.attr), self.end(node)

    def quote(self, value: str, at: Node) -> str:
        """Write a string in the file's own style, or in the one that an f-string leaves free."""
        quote = self._quote
        if outer := self.find_fstring(at):
            quote = "'" if self.code(outer)[-1] == '"' else '"'
        return f"{quote}{value}{quote}"

    # Names

    def scope(self, node: ast.AST) -> ast.AST:
        outer = self.parent.get(node, self.tree)
        while outer is not self.tree and not isinstance(outer, FUNCTIONS):
            outer = self.parent[outer]
        return outer

    def _bind_imports(self) -> None:
        imports = self.find(ast.Import, ast.ImportFrom)
        for node in sorted(imports, key=lambda n: (n.lineno, n.col_offset)):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                is_package = isinstance(node, ast.Import) and not alias.asname
                dotted = name if is_package else get_imported_name(node, alias)
                binding = Binding(name, dotted, node, alias, self.scope(node))
                self.bindings.setdefault(name, []).append(binding)
        for assignment in self.find(ast.Assign):
            target, value = assignment.targets[0], assignment.value
            if type(value) in (ast.Attribute, ast.Name) and type(target) is ast.Name:
                dotted = self.resolve(value)
                if _ASSIGNABLE.fullmatch(dotted) and self._is_set_once(target.id):
                    binding = Binding(target.id, dotted, assignment, None, self.scope(assignment))
                    self.bindings.setdefault(target.id, []).append(binding)

    def _is_set_once(self, name: str) -> bool:
        return len(self._find_stores(name)) == 1 and name not in self.parameters

    def _list_owners(self, name: str) -> set[ast.AST]:
        """List the scopes that have a variable of this name."""
        if name not in self._owners:
            parameters = [node for node in self.find_named(name) if isinstance(node, ast.arg)]
            owners = {self.scope(node) for node in (*self._find_stores(name), *parameters)}
            declared = (n for n in self.find(ast.Global, ast.Nonlocal) if name in n.names)
            self._owners[name] = owners - set(map(self.scope, declared))
        return self._owners[name]

    def find_owner(self, name: str, at: ast.AST) -> ast.AST:
        """Find the scope whose variable a name means at this node."""
        scope, owners = self.scope(at), self._list_owners(name)
        while scope is not self.tree and scope not in owners:
            scope = self.scope(scope)
        return scope

    def find_reads(self, name: str, scope: ast.AST) -> list[ast.Name]:
        """Find where the variable that a scope has under this name is read."""
        if name not in self._reads:
            self._reads[name] = defaultdict(list)
            for node in self.find_variables(name):
                if isinstance(node.ctx, ast.Load):
                    self._reads[name][self.find_owner(name, node)].append(node)
        return self._reads[name][scope]

    def _lookup(self, name: ast.Name) -> tuple[str, Binding | None] | None:
        candidates = self.bindings.get(name.id)
        if not candidates:  # a snippet, or a file that takes torch from a star import
            return ("torch", None) if name.id == "torch" else None
        if name.id == "torch" and len(candidates) == 1 and candidates[0].scope is self.tree:
            return candidates[0].dotted, candidates[0]
        scope: ast.AST = name
        while scope is not self.tree:
            scope = self.scope(scope)
            if here := [binding for binding in candidates if binding.scope is scope]:
                before = [b for b in here if b.statement.lineno <= name.lineno]
                binding = before[-1] if before else here[0]
                return binding.dotted, binding
            may_be_local = name.id != "torch" and scope is not self.tree
            if may_be_local and scope in self._list_owners(name.id):
                return None
        return None

    def is_ambiguous(self, binding: Binding) -> bool:
        """May the name mean something else, as after `try: import a` and `except: a = None`?"""
        others = (b for b in self.bindings[binding.name] if b.scope is binding.scope)
        nodes = self.find_named(binding.name) if binding.alias else []
        stores = self._find_stores(binding.name) if binding.alias else []
        definitions = [n for n in nodes if isinstance(n, (ast.FunctionDef, ast.ClassDef))]
        rebinding = [n for n in stores + definitions if type(self.parent[n]) is not ast.ClassDef]
        is_rebound = any(self.scope(node) is binding.scope for node in rebinding)
        return is_rebound or any(other.dotted != binding.dotted for other in others)

    def resolve(self, node: ast.AST | None) -> str:
        """Return the full name of an imported thing, or "" for anything else."""
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        found = self._lookup(node) if isinstance(node, ast.Name) else None
        return ".".join([found[0], *reversed(attributes)]) if found else ""

    def find_references(self, *packages: str) -> list[Reference]:
        """Find every use of a name from these top-level packages."""
        names = {b.name for b in self.all_bindings if b.package in packages}
        names |= {"torch"}.intersection(packages)
        references = []
        for name in self.find(ast.Name) if names else ():
            if name.id in names and type(name.ctx) is ast.Load and (found := self._lookup(name)):
                nodes: list[ast.expr] = [name]
                dotted = found[0]
                while type(outer := self.parent[nodes[-1]]) is ast.Attribute:
                    nodes.append(outer)
                    dotted += f".{outer.attr}"
                if dotted.partition(".")[0] in packages:
                    references.append(Reference(dotted, nodes, found[1], self.get_call(nodes[-1])))
        return references

    @cached_property
    def torch(self) -> str:
        """What this file calls torch."""
        imports = (b for b in self.all_bindings if b.alias and b.scope is self.tree)
        names = [binding.name for binding in imports if binding.dotted == "torch"]
        return names[0] if names and "torch" not in names else "torch"

    @cached_property
    def assigned(self) -> dict[str, list[ast.expr]]:
        """For each name or attribute, every value that the file gives it, defaults included."""
        values = defaultdict(list)
        for node in self.find(ast.Assign, ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if node.value and last_name(target):
                    values[last_name(target)].append(node.value)
        for given in self.find(ast.arguments):
            for argument, default in get_defaults(given).items():
                if default:
                    values[argument.arg].append(default)
        return dict(values)
