"""What the statements of a Python text do with values: assignments, loops and definitions."""

import ast
import re
from collections.abc import Hashable

from labutils.porting.flow.expressions import ExpressionTracer, Function, is_index_split
from labutils.porting.flow.graph import Graph, Mention, Origin, Slot, Use, Vertex, field_vertex
from labutils.porting.mentions import DEVICE
from labutils.porting.python.nodes import Node, called_name, get_defaults, last_name


class StatementTracer(ExpressionTracer):
    def build(self) -> Graph:
        self._trace_all(self.module.tree.body)
        for name in self._locals[self.module.tree] | self.module.bindings.keys():
            self.graph.connect([self.get_variable(name)], ("global", self._unit.stem, name))
        return self.graph

    def _Assign(self, node: ast.Assign) -> None:
        first, values = node.targets[0], getattr(node.value, "elts", ())
        if isinstance(first, ast.Tuple) and len(node.targets) == 1:
            if len(values) == len(first.elts):
                for target, value in zip(first.elts, values, strict=True):
                    self.assign(target, self.trace(value))
                return
            if is_index_split(node.value):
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
        self.graph.connect(self.trace(node.value), *self._results)

    _Yield = _YieldFrom = _Return

    def _trace_function(
        self, node: Function, keys: list[Hashable], owner: ast.ClassDef | None = None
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
