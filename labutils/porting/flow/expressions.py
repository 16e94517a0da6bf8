"""The vertices of a Python text's graph, and what its expressions do with values."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from labutils.porting import mentions
from labutils.porting.destination import ANYDEVICE, Destination
from labutils.porting.flow import literals
from labutils.porting.flow.graph import ARGUMENTS, Graph, Origin, Site, Use, Vertex, field_vertex
from labutils.porting.flow.literals import HOLE, StringNode
from labutils.porting.python.module import FUNCTIONS, Module, parse
from labutils.porting.python.multi_device import MultiDeviceCode
from labutils.porting.python.nodes import Node, called_name, get_string, last_name
from labutils.porting.unit import CodeUnit

CONFIG_NAMES = ("args", "opt", "opts", "cfg", "config", "hparams", "FLAGS")
"""What people call their parsed arguments."""
PARTS_OF_CUDA = ("cu", "cud")
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def is_index_split(node: ast.expr) -> bool:
    is_split = isinstance(node, ast.Call) and node.args and get_string(node.args[0]) == ":"
    return bool(is_split and re.fullmatch("r?(split|partition)", called_name(node)))


class ExpressionTracer:
    """`trace` gives the vertices that an expression may evaluate to, and notes what it does."""

    def __init__(self, unit: CodeUnit, to: Destination, own_modules: Collection[str]) -> None:
        self.module = module = Module(unit.text, parse(unit.text))
        self._unit, self.key, self.own_modules = unit, unit.key, own_modules
        self.graph = Graph()
        self._multi_device = MultiDeviceCode(module, to)
        self._scopes: list[ast.Module | ast.ClassDef | Function] = [module.tree]
        self._results: list[Vertex] = []
        self._locals: dict[ast.AST, set[str]] = defaultdict(set)
        starred = (node for node in module.find(ast.ImportFrom) if node.names[0].name == "*")
        self._starred = [(node.module or "").rpartition(".")[2] for node in starred] or [""]
        for name in module.find(ast.Name):
            if type(name.ctx) is ast.Store:
                self._locals[self._find_scope(name)].add(name.id)
        for argument in module.find(ast.arg):
            self._locals[self._find_scope(argument)].add(argument.arg)
        for statement in module.find(ast.Global, ast.Nonlocal):
            self._locals[self._find_scope(statement)] -= set(statement.names)
        functions = module.find(ast.FunctionDef, ast.AsyncFunctionDef)
        self.defined = {f.name for f in functions} | {c.name for c in module.find(ast.ClassDef)}

    # Vertices and assignments

    def _find_scope(self, node: ast.AST) -> ast.AST:
        kinds = (*FUNCTIONS, ast.ClassDef, ast.Module)
        return next(outer for outer in self.module.ancestors(node) if isinstance(outer, kinds))

    def get_variable(self, name: str) -> Vertex:
        for scope in reversed(self._scopes[1:]):
            if name in self._locals[scope]:
                if isinstance(scope, FUNCTIONS):
                    return ("variable", self.key, scope.lineno, name)
                if scope is self._scopes[-1]:
                    return field_vertex(name)
        return ("variable", self.key, 0, name)

    def get_result(self, node: Node, origin: Origin | None = None) -> Vertex:
        """Return a vertex for what this one expression gives."""
        vertex = ("expression", self.key, node.lineno, node.col_offset, node.end_col_offset)
        return self.graph.add_origin(vertex, origin) if origin else vertex

    def add_site(self, vertices: list[Vertex], node: Node, use: Use) -> None:
        place, end = (self.key, self.module.start(node)), self.module.end(node)
        self.graph.sites += [Site(vertex, place, end, use) for vertex in vertices]

    def add_lookup(self, vertices: list[Vertex], node: Node, pattern: str) -> None:
        place, end = (self.key, self.module.start(node)), self.module.end(node)
        self.graph.lookups += [(Site(vertex, place, end, Use.NAME), pattern) for vertex in vertices]

    def read_field(self, name: str, read_by: Node) -> Vertex:
        self.add_site([field_vertex(name)], read_by, Use.KEY)
        return field_vertex(name)

    def define(self, name: str, is_attribute: bool = False) -> None:
        if mentions.has_mention(name):
            self.graph.own_names.add(name)
            if is_attribute:
                self.graph.own_attributes.add(name)

    def store(self, name: str, vertices: list[Vertex]) -> None:
        """Give a value to the attribute or key of this name."""
        self.define(name, is_attribute=True)
        self.graph.connect(vertices, field_vertex(name))

    def trace(self, node: ast.AST | None) -> list[Vertex]:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler:
            return handler(node) or []
        if node is not None:
            self._trace_all(ast.iter_child_nodes(node))
        return []

    def _trace_all(self, nodes: Iterable[ast.AST | None]) -> list[Vertex]:
        return [vertex for node in nodes for vertex in self.trace(node)]

    def assign(self, target: ast.expr, vertices: list[Vertex]) -> None:
        if isinstance(target, ast.Name):
            self.define(target.id, is_attribute=isinstance(self._scopes[-1], ast.ClassDef))
            self.graph.connect(vertices, self.get_variable(target.id))
        elif isinstance(target, ast.Attribute):
            self.trace(target.value)
            self.store(target.attr, vertices)
            if owner := self.module.resolve(target.value):
                self.graph.connect(vertices, ("global", owner.rpartition(".")[2], target.attr))
        elif isinstance(target, ast.Subscript):
            self.put(self.trace(target.value), target.slice, vertices)
        else:
            for inner in getattr(target, "elts", None) or [getattr(target, "value", None)]:
                if inner:
                    self.assign(inner, vertices)

    def put(self, tables: list[Vertex], key: ast.expr, vertices: list[Vertex]) -> None:
        self.graph.add_key(tables, self.trace(key))
        self.graph.connect(vertices, *tables)
        if (name := get_string(key)) is not None:
            self.store(name, vertices)

    def get(self, tables: list[Vertex], key: ast.expr, node: ast.expr) -> list[Vertex]:
        self.graph.add_key(tables, self.trace(key))
        name = get_string(key)
        if name is None:
            return tables
        if "environ" in self.module.code(node)[:40]:
            self.graph.add_origin(field_vertex(name), Origin.INPUT)
        return [self.read_field(name, node)]

    # Expressions

    def _Constant(self, node: StringNode) -> list[Vertex]:
        text = literals.get_template(node)
        if not text or not mentions.has_mention(text):
            return []
        mention = literals.make_mention(self.module, node, self._unit, self._multi_device)
        if mention is None:
            return [("text", self.key, self.module.start(node))]
        for found in literals.KEYED_DEVICE.finditer(text):
            self.graph.connect([mention.vertex], field_vertex(found[1] or found[2]))
        return [self.graph.add_mention(mention)]

    def _JoinedStr(self, node: ast.JoinedStr) -> list[Vertex]:
        text = literals.get_template(node)
        return self.compose(node, text, literals.list_fields(node)) + self._Constant(node)

    def trace_as_text(self, node: ast.expr) -> list[Vertex]:
        """As text, a tensor's `device` is a device's name."""
        vertices, text = self.trace(node), (*self.get_result(node), "as text")
        if not vertices:
            return []
        self.graph.connect(vertices, text)
        self.graph.printed.append(text)
        return [text]

    def compose(self, node: ast.expr, text: str, fields: list[ast.expr]) -> list[Vertex]:
        """Trace a string built from `text`, which has a `HOLE` for each field."""
        values = [self.trace_as_text(field) for field in fields]
        everything = [vertex for vertices in values for vertex in vertices]
        pieces = text.split(HOLE)
        if not text.strip(HOLE):
            return everything
        if len(pieces) != len(values) + 1:
            self.graph.add_use(everything, Use.UNKNOWN)
        elif re.fullmatch(f"{HOLE}:({HOLE}|[0-9]+)", text):
            call = self.module.code(fields[-1]) if isinstance(fields[-1], ast.Call) else ""
            if not text.endswith(":0") and not call.startswith(f"{ANYDEVICE}."):
                self.add_site(values[0], node, Use.INDEX_ADDED)
            return values[0]
        else:
            is_name = called_name(self.module.parent[node]).endswith("attr")
            use = Use.NAME if is_name else Use.PATH if mentions.is_path(text) else Use.TEXT
            for position, vertices in enumerate(values):
                self.graph.add_use(vertices, use)
                if option := re.search(r"--([\w.-]+)[= ]$", pieces[position]):
                    self.graph.connect(vertices, field_vertex(option[1]))
                if vertices and len(text) < 200:
                    before = ".*".join(map(re.escape, pieces[: position + 1]))
                    after = ".*".join(map(re.escape, pieces[position + 1 :]))
                    pattern = rf"{before}(cuda(:\d+)?|nccl){after}"
                    self.graph.templates += [(vertex, pattern) for vertex in vertices]
                    if is_name:
                        self.add_lookup(vertices, node, pattern)
        return []

    def _BinOp(self, node: ast.BinOp) -> list[Vertex]:
        if isinstance(node.op, ast.Add):
            terms: list[ast.expr] = [node]
            while isinstance(terms[0], ast.BinOp) and isinstance(terms[0].op, ast.Add):
                terms[:1] = [terms[0].left, terms[0].right]
            texts = [get_string(term) for term in terms]
            if not any(texts):
                return self._trace_all(terms)
            plain = [t if t and not mentions.has_mention(t) else HOLE for t in texts]
            fields = [term for term, text in zip(terms, plain, strict=True) if text == HOLE]
            return self.compose(node, "".join(plain), fields)
        if isinstance(node.op, ast.Mod) and (text := get_string(node.left)) is not None:
            fields = getattr(node.right, "elts", [node.right])
            text = re.sub(r"%[-+#\d.]*[a-zA-Z]", HOLE, text)
            return self.trace(node.left) + self.compose(node, text, fields)
        sides = [node.left, node.right]
        left, right = map(self.trace, sides)
        vertices = left + right
        if isinstance(node.op, ast.Div):
            self.graph.add_use(vertices, Use.PATH)
        elif isinstance(node.op, (ast.BitAnd, ast.Sub)) and ast.Set in map(type, sides):
            self.graph.compare(left, right)
        return vertices if isinstance(node.op, (ast.Mult, ast.BitOr, ast.Mod)) else []

    def _Name(self, node: ast.Name) -> list[Vertex]:
        vertex = self.get_variable(node.id)
        if node.id in self.defined or node.id in self.module.bindings:
            self.graph.passed_around.add(node.id)
        elif vertex[2:3] == (0,) and node.id not in self._locals[self.module.tree]:
            self.graph.connect([("global", stem, node.id) for stem in self._starred], vertex)
        return [vertex]

    def _Attribute(self, node: ast.Attribute) -> list[Vertex]:
        owners, dotted = self.trace(node.value), self.module.resolve(node)
        if node.attr in ("cuda", "is_cuda"):
            self.graph.receivers[self.key, self.module.end(node)] = owners
        if dotted == "sys.argv":
            return [self.graph.add_origin(ARGUMENTS, Origin.INPUT)]
        if dotted.startswith("torch."):
            origin = Origin.DEVICE if ".Backend." in dotted else Origin.UNKNOWN
            return [self.get_result(node, origin)]
        if node.attr == "value":  # of an enumeration
            return [*owners, field_vertex(node.attr)]
        if node.attr == "index":
            statement = self.module.code(self.module.statement(node))
            if not re.search("set_device|device_ids", statement):
                self.add_site(owners, node, Use.INDEX_READ)
        vertices = [self.read_field(node.attr, node)]
        self.graph.passed_around.add(node.attr)
        if node.attr == "type" and last_name(node.value) not in CONFIG_NAMES:
            vertices.append(self.get_result(node, Origin.DEVICE))
        if node.attr == "device" and last_name(node.value) not in CONFIG_NAMES:
            vertices.append(self.get_result(node, Origin.DEVICE_ATTRIBUTE))
        if dotted:
            vertices.append(("global", *dotted.split(".")[-2:]))
        return vertices

    def _Subscript(self, node: ast.Subscript) -> list[Vertex]:
        tables, index = self.trace(node.value), node.slice
        if last_name(node.value) == "Literal":
            return self.trace(index)
        code = self.module.code(index) if isinstance(index, (ast.Constant, ast.UnaryOp)) else ""
        if isinstance(index, ast.Slice):
            self.trace(index)
            bounds = [getattr(bound, "value", None) for bound in (index.lower, index.upper)]
            if 4 in bounds or 5 in bounds:  # the lengths of "cuda" and "cuda:"
                self.graph.add_use(tables, Use.CUT)
                self.graph.connect(tables, self.get_result(node, Origin.CUT))
                return [self.get_result(node)]
            return tables
        takes_last_digit = code == "-1" and called_name(self.module.parent[node]) == "int"
        if takes_last_digit or (is_index_split(node.value) and code != "0"):
            self.add_site(tables, node, Use.INDEX_READ)
            return []
        return self.get(tables, index, node)

    def _Compare(self, node: ast.Compare) -> None:
        sides = [self.trace(side) for side in (node.left, *node.comparators)]
        if any(get_string(side) in PARTS_OF_CUDA for side in (node.left, *node.comparators)):
            self.graph.add_use([vertex for vertices in sides for vertex in vertices], Use.CUT)
        for left, operator, right in zip(sides, node.ops, sides[1:], strict=False):
            if isinstance(operator, (ast.In, ast.NotIn)):
                self.graph.add_key(right, left)
                self.graph.add_use(left + right, Use.COMPARED)
                self.graph.memberships += [(one, other) for one in left for other in right]
            elif not isinstance(operator, (ast.Is, ast.IsNot)):
                self.graph.compare(left, right)

    def _IfExp(self, node: ast.IfExp) -> list[Vertex]:
        self.trace(node.test)
        return self._trace_all([node.body, node.orelse])

    def _BoolOp(self, node: ast.BoolOp) -> list[Vertex]:
        vertices = [self.trace(value) for value in node.values]
        return vertices[-1] if isinstance(node.op, ast.And) else sum(vertices, [])

    def _NamedExpr(self, node: ast.NamedExpr) -> list[Vertex]:
        self.assign(node.target, self.trace(node.value))
        return [self.get_variable(node.target.id)]

    def _Starred(self, node: ast.Starred | ast.Await) -> list[Vertex]:
        return self.trace(node.value)

    _Await = _Starred

    def _List(self, node: ast.List | ast.Tuple | ast.Set) -> list[Vertex]:
        values = [self.trace(item) for item in node.elts]
        for item, following in zip(node.elts, values[1:], strict=False):
            if re.fullmatch(r"--[\w.-]+", option := get_string(item) or ""):  # a command line
                self.graph.connect(following, field_vertex(option))
        self.graph.connect([*itertools.chain(*values)], self.get_result(node))
        return [self.get_result(node)]

    _Tuple = _Set = _List

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> list[Vertex]:
        self._trace_all(node.generators)
        self.graph.connect(self.trace(node.elt), self.get_result(node))
        return [self.get_result(node)]

    _SetComp = _GeneratorExp = _ListComp

    def _Dict(self, node: ast.Dict) -> list[Vertex]:
        table = self.get_result(node, Origin.TABLE)
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                self.graph.connect(self.trace(value), table)
            else:
                self.put([table], key, self.trace(value))
        return [table]

    def _DictComp(self, node: ast.DictComp) -> list[Vertex]:
        self._trace_all(node.generators)
        self.put([self.get_result(node, Origin.TABLE)], node.key, self.trace(node.value))
        return [self.get_result(node)]
