"""Build the graph of a Python text, from its statements and expressions. `calls.py` has calls."""

import ast
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from labutils.porting import mentions
from labutils.porting.destination import ANYDEVICE, Destination
from labutils.porting.flow import literals
from labutils.porting.flow.graph import (
    ARGUMENTS,
    Graph,
    Mention,
    Origin,
    Site,
    Slot,
    Use,
    Vertex,
    field_vertex,
)
from labutils.porting.flow.literals import HOLE, StringNode
from labutils.porting.mentions import DEVICE
from labutils.porting.python.module import FUNCTIONS, Module
from labutils.porting.python.multi_device import MultiDeviceCode
from labutils.porting.python.nodes import Node, called_name, get_defaults, get_string, last_name
from labutils.porting.unit import CodeUnit

CONFIG_NAMES = ("args", "opt", "opts", "cfg", "config", "hparams", "FLAGS")
"""What people call their parsed arguments."""
PARTS_OF_CUDA = ("cu", "cud")
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def _is_index_split(node: ast.expr) -> bool:
    is_split = isinstance(node, ast.Call) and node.args and get_string(node.args[0]) == ":"
    return bool(is_split and re.fullmatch("r?(split|partition)", called_name(node)))


class GraphBuilder:
    """`trace` gives the vertices that an expression may evaluate to, and notes what it does."""

    def __init__(
        self,
        module: Module,
        unit: CodeUnit,
        to: Destination,
        trace_call: Callable[["GraphBuilder", ast.Call], list[Vertex]],
    ) -> None:
        self.module, self.key, self.graph = module, unit.key, Graph()
        self._unit, self._trace_call = unit, trace_call
        self._multi_device = MultiDeviceCode(module, to)
        self._scopes: list[ast.Module | ast.ClassDef | _Function] = [module.tree]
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

    def build(self) -> Graph:
        self._trace_all(self.module.tree.body)
        for name in self._locals[self.module.tree] | self.module.bindings.keys():
            self.graph.connect([self.get_variable(name)], ("global", self._unit.stem, name))
        return self.graph

    # Vertices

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
        for table in tables:
            self.graph.connect(vertices, table)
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

    # Statements

    def _Assign(self, node: ast.Assign) -> None:
        first, values = node.targets[0], getattr(node.value, "elts", ())
        if isinstance(first, ast.Tuple) and len(node.targets) == 1:
            if len(values) == len(first.elts):
                for target, value in zip(first.elts, values, strict=True):
                    self.assign(target, self.trace(value))
                return
            if _is_index_split(node.value):
                self.add_site(self.trace(node.value), node.value, Use.INDEX_READ)
        if isinstance(node.value, ast.Lambda) and isinstance(first, ast.Name):
            self.name_lambda(node.value, first.id)
            return
        if isinstance(node.value, ast.Call) and called_name(node.value) == "namedtuple":
            fields = re.findall(r"\w+", self.module.code(node.value.args[-1]))
            self._declare_fields(last_name(first), fields)
        vertices = self.trace(node.value)
        for target in node.targets:
            self.assign(target, vertices)

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.trace(node.value))

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        self.assign(node.target, self.trace(node.value))
        self._annotate(self.trace(node.target), node.annotation)

    def _annotate(self, vertices: list[Vertex], annotation: ast.expr | None) -> None:
        """`Literal["cuda", "cpu"]` is a test of what it annotates."""
        for node in ast.walk(annotation) if annotation else ():
            if isinstance(node, ast.Subscript) and last_name(node.value) == "Literal":
                self.graph.compare(vertices, self.trace(node.slice))
                return
        if isinstance(annotation, ast.Name) and annotation.id in self.module.assigned:
            self.graph.compare(vertices, self.trace(annotation))  # a name for such a type
        else:
            self.graph.add_use(self.trace(annotation), Use.MESSAGE)

    def _trace_loop(self, target: ast.expr, over: ast.expr) -> None:
        method, arguments = called_name(over), getattr(over, "args", [])
        pair = getattr(target, "elts", [])
        if method == "zip" and len(pair) == len(arguments):
            for inner, argument in zip(pair, arguments, strict=True):
                self._trace_loop(inner, argument)
            return
        if method == "enumerate" and len(pair) == 2 and arguments:
            return self._trace_loop(pair[1], arguments[0])
        vertices = self.trace(over)
        if method == "items" and len(pair) == 2:
            self.assign(pair[1], vertices)
            target = pair[0]
            self.assign(target, [])
        else:
            self.assign(target, [] if method == "keys" else vertices)
        if isinstance(target, ast.Name) and method != "values":
            self.graph.loops += [(vertex, self.get_variable(target.id)) for vertex in vertices]

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        self._trace_loop(node.target, node.iter)
        self._trace_all(node.body + node.orelse)

    _AsyncFor = _For

    def _comprehension(self, node: ast.comprehension) -> None:
        self._trace_loop(node.target, node.iter)
        self._trace_all(node.ifs)

    def _withitem(self, node: ast.withitem) -> None:
        vertices = self.trace(node.context_expr)
        if node.optional_vars:
            self.assign(node.optional_vars, vertices)

    def _ExceptHandler(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self._locals[self._scopes[-1]].add(node.name)
            self.graph.add_origin(self.get_variable(node.name), Origin.ERROR)
        self._trace_all(ast.iter_child_nodes(node))

    def _Raise(self, node: ast.Raise) -> None:
        self.graph.add_use(self._trace_all([node.exc, node.cause]), Use.MESSAGE)

    def _Assert(self, node: ast.Assert) -> None:
        self.trace(node.test)
        self.graph.add_use(self.trace(node.msg), Use.MESSAGE)

    def _Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):  # a docstring, or a string as a comment
            self.trace(node.value)

    def _Match(self, node: ast.Match) -> None:
        subject = self.trace(node.subject)
        for case in node.cases:
            for pattern in ast.walk(case.pattern):
                if isinstance(pattern, ast.MatchValue):
                    self.graph.compare(subject, self.trace(pattern.value))
                elif isinstance(pattern, ast.MatchAs) and pattern.name:
                    self._locals[self._scopes[-1]].add(pattern.name)
                    self.graph.connect(subject, self.get_variable(pattern.name))
                elif isinstance(pattern, ast.MatchClass) and "type" in pattern.kwd_attrs:
                    subject = [*subject, self.get_result(pattern, Origin.DEVICE)]
            self._trace_all([case.guard, *case.body])

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        stem = (node.module or "").rpartition(".")[2]
        for alias in node.names:
            local = self.get_variable(alias.asname or alias.name)
            self.graph.connect([("global", stem, alias.name)], local)

    def _Return(self, node: ast.Return | ast.Yield | ast.YieldFrom) -> None:
        vertices = self.trace(node.value)
        for result in self._results:
            self.graph.connect(vertices, result)

    _Yield = _YieldFrom = _Return

    def _trace_function(
        self, node: _Function, keys: list[Hashable], owner: ast.ClassDef | None = None
    ) -> None:
        """`keys` are what calls know it by: its name, and that with its file's key."""
        graph, name = self.graph, getattr(node, "name", "")
        defaults = {given: self.trace(value) for given, value in get_defaults(node.args).items()}
        decorators = getattr(node, "decorator_list", [])
        self._trace_all(decorators)
        decorated = " ".join(self.module.code(decorator)[:80] for decorator in decorators)
        outer_results = self._results
        self._scopes.append(node)
        self._results = [("return", key) for key in keys] or [self.get_result(node)]
        if "property" in decorated:
            self._results.append(field_vertex(name))
        if "fixture" in decorated:
            self._results.append(("fixture", name))
        graph.stored.update(self._results)

        positional = node.args.posonlyargs + node.args.args
        if owner and positional and "staticmethod" not in decorated:
            graph.connect([("return", owner.name)], self.get_variable(positional.pop(0).arg))
        self._declare_parameters(node.args, positional, keys)
        for argument in positional + node.args.kwonlyargs:
            vertex = self.get_variable(argument.arg)
            graph.connect(defaults.get(argument, []), vertex)
            if re.search(r"option|argument|parametrize", decorated):  # click, pytest
                graph.connect([field_vertex(argument.arg)], vertex)
            if name.startswith("test"):
                graph.connect([("fixture", argument.arg)], vertex)
        if isinstance(node, ast.Lambda):
            self._Return(ast.Return(node.body))
        else:
            self._annotate(self._results, node.returns)
            self._trace_all(node.body)
        self._scopes.pop()
        self._results = outer_results

    def _declare_parameters(
        self, given: ast.arguments, positional: list[ast.arg], keys: list[Hashable]
    ) -> None:
        graph = self.graph
        slots: set[Slot] = set()
        for position, argument in enumerate(positional + given.kwonlyargs):
            vertex = self.get_variable(argument.arg)
            self.define(argument.arg)
            self._annotate([vertex], argument.annotation)
            own: set[Slot] = {argument.arg, position} if argument in positional else {argument.arg}
            slots.update(own)
            graph.connect([("parameter", key, slot) for key in keys for slot in own], vertex)
            graph.connect([("calls", key) for key in keys[:1]], vertex)
            if not keys:
                graph.add_origin(vertex, Origin.CALLER)
        for slot, rest in (("*", given.vararg), ("**", given.kwarg)):
            if rest:
                slots.add(slot)
                vertex = self.get_variable(rest.arg)
                graph.connect([("calls", key) for key in keys[:1]], vertex)
                graph.connect([("parameter", key, "*") for key in keys if slot == "*"], vertex)
        for key in keys:
            graph.functions.setdefault(key, set()).update(slots)

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        owner = self._scopes[-1] if isinstance(self._scopes[-1], ast.ClassDef) else None
        name = owner.name if owner and node.name == "__init__" else node.name
        is_property = any("property" in last_name(d) for d in node.decorator_list)
        self.define(node.name, is_attribute=is_property)
        if owner and node.name == "cuda" and not is_property:
            self.graph.own_methods[owner.name].add(node.name)
        self._trace_function(node, [name, (self.key, name)], owner)

    _AsyncFunctionDef = _FunctionDef

    def name_lambda(self, node: ast.Lambda, name: str) -> None:
        self.defined.add(name)
        self._trace_function(node, [name, (self.key, name)])

    def _declare_fields(self, name: str, fields: list[str]) -> None:
        """A dataclass, or a named tuple, takes its fields as arguments."""
        for key in (name, (self.key, name)):
            for position, field in enumerate(fields):
                self.graph.functions.setdefault(key, set()).update([position, field])
                slots = [("parameter", key, position), ("parameter", key, field)]
                self.graph.connect(slots, field_vertex(field))

    def _Lambda(self, node: ast.Lambda) -> list[Vertex]:
        self._trace_function(node, [])
        return [self.get_result(node)]

    def _ClassDef(self, node: ast.ClassDef) -> None:
        graph, bases = self.graph, {last_name(base) for base in node.bases}
        keys: list[Hashable] = [node.name, (self.key, node.name)]
        self.define(node.name)
        self._trace_all([*node.decorator_list, *node.bases, *node.keywords])
        graph.own_methods.setdefault(node.name, set()).update(bases)
        graph.add_origin(("return", node.name), Origin.RECORD)
        graph.connect([("return", node.name)], ("return", keys[1]))
        self._scopes.append(node)
        self._trace_all(node.body)
        self._scopes.pop()
        fields = [last_name(s.target) for s in node.body if isinstance(s, ast.AnnAssign)]
        has_init = any(getattr(statement, "name", "") == "__init__" for statement in node.body)
        if not has_init:
            self._declare_fields(node.name, fields)
        if any(base.endswith("Enum") for base in bases):
            self._declare_enum(node, keys)

    def _declare_enum(self, node: ast.ClassDef, keys: list[Hashable]) -> None:
        """An enumeration takes one of its values. A member's name is a key that cannot change."""
        graph, itself = self.graph, self.get_variable(node.name)
        names = {s: last_name(s.targets[0]) for s in node.body if isinstance(s, ast.Assign)}
        members = [field_vertex(name) for name in names.values()]
        graph.connect(members, itself)
        for key in keys:
            graph.functions[key] = {0}
            graph.compare([("parameter", key, 0)], members)
            graph.connect(members, ("return", key))
        for statement, name in names.items():
            if name.lower() == DEVICE:
                fixed = self.add_fixed_key(itself, statement, "device-spelling")
                graph.connect([fixed], field_vertex("name"))

    def add_fixed_key(self, table: Vertex, node: Node, rule: str) -> Vertex:
        """Add a key "cuda" that is written as a name, so that no port can respell it."""
        mention = Mention((self.key, self.module.start(node)), DEVICE, is_test=True, obstacle=rule)
        self.graph.add_key([table], [self.graph.add_mention(mention)])
        return mention.vertex

    def list_enclosing_bases(self) -> list[str]:
        owner = next((s for s in reversed(self._scopes) if isinstance(s, ast.ClassDef)), None)
        return [last_name(base) for base in owner.bases] if owner else []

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
            if not text.endswith(":0") and not self._is_safe_index(fields[-1]):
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

    def _is_safe_index(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and self.module.code(node).startswith(f"{ANYDEVICE}.")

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
        if takes_last_digit or (_is_index_split(node.value) and code != "0"):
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
        self.graph.connect(itertools.chain(*values), self.get_result(node))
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

    def _Call(self, node: ast.Call) -> list[Vertex]:
        return self._trace_call(self, node)
