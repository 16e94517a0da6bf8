"""What a call does with its arguments, as far as a device's name is concerned."""

import ast
import re
from collections.abc import Hashable

from labutils.porting.flow import literals
from labutils.porting.flow.expressions import CONFIG_NAMES, PARTS_OF_CUDA
from labutils.porting.flow.graph import (
    ARGUMENTS,
    CallArgument,
    Origin,
    Slot,
    Use,
    Vertex,
    classify_keyword,
    field_vertex,
    get_field_name,
)
from labutils.porting.flow.literals import HOLE
from labutils.porting.flow.statements import StatementTracer
from labutils.porting.libraries import LIBRARIES
from labutils.porting.mentions import DEVICE
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import called_name, get_keyword, get_string, last_name

# The calls of torch's that take a device or a back end by position, with that position.
_DEVICE_POSITIONS = {
    **dict.fromkeys(
        "device Generator set_default_device get_device_module init_device_mesh DeviceMesh "
        "init_process_group is_backend_available Backend Event Stream".split(),
        0,
    ),
    "load": 1,
    "new_group": 2,
}
_MOVES = ("to", "to_empty", "cuda", "pin_memory", "to_local")
_MESSAGES = set(
    "print pprint debug info warning warn error exception critical fatal log echo secho "
    "set_description set_postfix add_text add_scalar skip skipIf skipUnless skipif exit dump "
    "dumps safe_dump record_function range_push writerow title xlabel ylabel isinstance".split()
)
_PATHS = re.compile(
    r"(os\.path|shutil|glob|pathlib|tempfile)\.|os\.(makedirs|mkdir|listdir|chdir|remove|walk)$|"
    r"(.*\.)?(open|Path|joinpath|with_name|r?glob|SummaryWriter|savefig|save|save_pretrained)$"
)
_COMMANDS = re.compile(r"subprocess\.|os\.(system|popen|exec|spawn)|(exec|eval)$")
_PASSES_ON = set(
    "str repr list tuple set frozenset sorted reversed next iter zip enumerate min max copy "
    "deepcopy cast filter cycle chain product choice vars asdict OrderedDict field Field Option "
    "Argument Choice get_args param".split()
)
_METHODS_PASS_ON = set("lower upper casefold copy keys values items encode decode".split())
_RECORDS = re.compile(
    r"(default)?dict|Counter|\w*(Namespace|Dict)|update|set_defaults|_?replace|create"
)


def _resolve_torch_alias(module: Module, function: ast.expr) -> str:
    """As after `scope = torch.autocast if amp else nullcontext`."""
    for value in module.assigned.get(getattr(function, "id", ""), ()):
        for choice in [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]:
            if (dotted := module.resolve(choice)).startswith("torch."):
                return dotted
    return ""


class GraphBuilder(StatementTracer):
    """Builds the graph of a Python text."""

    def _Call(self, node: ast.Call) -> list[Vertex]:
        return _CallTracer(self, node).trace()


class _CallTracer:
    """Each `_trace` method gives None for a call that is not of its kind."""

    def __init__(self, builder: GraphBuilder, node: ast.Call) -> None:
        self.builder, self.graph, self.node = builder, builder.graph, node
        module = builder.module
        self.dotted = module.resolve(node.func) or _resolve_torch_alias(module, node.func)
        if not self.dotted and module.text.startswith("os.", module.start(node)):
            self.dotted = module.code(node.func)  # from a star import, or an earlier cell
        self.name = self.dotted.rpartition(".")[2] or last_name(node.func)
        package = self.dotted.partition(".")[0]
        self.library = package if package not in builder.own_modules else ""
        self.is_method = isinstance(node.func, ast.Attribute) and not self.library
        self.first = node.args[0] if node.args else None
        self.owners: list[Vertex] = []
        if isinstance(node.func, ast.Attribute):
            self.owners = builder.trace(node.func.value)
            if self.name == "cuda":
                self.graph.receivers[builder.key, builder.module.end(node.func)] = self.owners
        elif not isinstance(node.func, ast.Name):
            self.owners = builder.trace(node.func)

    def _trace_arguments(self, skip: int = 0) -> list[Vertex]:
        nodes = [*self.node.args[skip:], *(given.value for given in self.node.keywords)]
        return [vertex for node in nodes for vertex in self.builder.trace(node)]

    def _get_result(self, origin: Origin = Origin.UNKNOWN) -> list[Vertex]:
        return [self.builder.get_result(self.node, origin)]

    def trace(self) -> list[Vertex]:
        is_own = isinstance(self.node.func, ast.Name) and self.name in self.builder.defined
        kinds = (
            self._trace_torch,
            self._trace_option,
            self._trace_table_method,
            self._trace_record,
            self._trace_string_method,
            self._trace_builtin,
            self._trace_sink,
            self._trace_indirect_call,
        )
        for attempt in () if is_own else kinds:
            if (vertices := attempt()) is not None:
                return vertices
        key = (self.builder.key, self.name) if is_own else self.name
        if self.name == "__init__" and self.is_method:
            key = next(iter(self.builder.list_enclosing_bases()), key)
        return self._pass_arguments(key, self.node.args, self.node.keywords)

    def _trace_torch(self) -> list[Vertex] | None:
        builder, is_move = self.builder, self.is_method and self.name in _MOVES
        if (not is_move and not self.dotted.startswith("torch.")) or self.name == "spawn":
            return None
        is_autocast = bool(re.search("(?i)autocast|GradScaler|custom_[fb]wd", self.name))
        use = Use.AUTOCAST if is_autocast else Use.DEVICE
        takes_devices = re.match(r"torch\.(cuda|accelerator)\.(?!nvtx)", self.dotted)
        position = 0 if is_move or is_autocast else _DEVICE_POSITIONS.get(self.name)
        passed: list[Vertex] = []
        for at, argument in enumerate(self.node.args):
            vertices = builder.trace(argument)
            if at == position or takes_devices:
                self.graph.add_use(vertices, use)
                passed += vertices
            elif (self.name, at) in (("load", 0), ("save", 1), ("SummaryWriter", 0)):
                self.graph.add_use(vertices, Use.PATH)
            else:
                is_text = self.name in _MESSAGES or self.name in ("save", "range", "mark")
                self.graph.add_use(vertices, Use.MESSAGE if is_text else Use.UNKNOWN)
        for given in self.node.keywords:
            vertices = builder.trace(given.value)
            if given.arg is None:
                self.graph.splats += [(vertex, None) for vertex in vertices]
                self.graph.add_use(map(field_vertex, ("device", "device_type", "backend")), use)
            elif classify_keyword(given.arg) is Use.DEVICE or given.arg in ("backend", "type"):
                self.graph.add_use(vertices, Use.UNKNOWN if self.name == "compile" else use)
                passed += vertices
            else:
                self.graph.add_use(vertices, classify_keyword(given.arg))
        if self.name == "load":  # the keys of a `map_location` table are devices too
            keys = (*builder.get_result(self.node), "keys")
            self.graph.loops += [(vertex, keys) for vertex in passed]
            self.graph.uses += [(keys, Use.DEVICE), (keys, Use.UNKNOWN)]  # the file may be old
        if self.name in ("device", "get_backend", "current_accelerator", "get_default_device"):
            self.graph.connect(passed, builder.get_result(self.node))
            return self._get_result(Origin.DEVICE)
        moved = self.owners if is_move else []  # a module's `to` gives that module
        return moved + self._get_result(Origin.LOADED if self.name == "load" else Origin.UNKNOWN)

    def _trace_option(self) -> list[Vertex] | None:
        builder, node = self.builder, self.node
        is_absl = self.name.startswith("DEFINE_")
        declares = ("add_argument", "add_option", "addoption", "option", "argument", "parametrize")
        if self.name in ("parse_args", "parse_known_args", "parse_args_into_dataclasses"):
            self.graph.connect(self._trace_arguments(), ("parsed",))
            return self._get_result(Origin.RECORD)
        if (self.name not in declares and not is_absl) or get_string(self.first) is None:
            return None
        has_values = is_absl or self.name == "parametrize"
        names = node.args[:1] if has_values else node.args
        spellings = [get_string(name) or "" for name in names]
        dest = get_keyword(node, "dest")
        long = next((s for s in spellings if s.startswith("--")), spellings[0])
        plain = next((s for s in spellings if not s.startswith("-")), long)
        name = get_field_name(get_string(getattr(dest, "value", None)) or plain)
        builder.store(name, [])
        option = self.graph.add_origin(field_vertex(name), Origin.INPUT)
        for other in set(map(field_vertex, spellings)) - {option}:  # `-d cuda` in a job file
            self.graph.connect([self.graph.add_origin(other, Origin.INPUT)], option)
        converter = get_keyword(node, "type")
        is_text = not converter or last_name(converter.value) in ("str", "setting")
        is_simple = is_text and all(k.arg not in ("action", None) for k in node.keywords)
        how = Use.OPTION if self.name == "add_argument" and is_simple else Use.UNKNOWN
        builder.add_site([option, *map(field_vertex, spellings)], node, how)
        if not spellings[0].startswith("-") and not has_values:
            self.graph.connect([self.graph.add_origin(ARGUMENTS, Origin.INPUT)], option)
        self._trace_option_arguments(name, has_values)
        return []

    def _trace_option_arguments(self, name: str, has_values: bool) -> None:
        builder, node = self.builder, self.node
        for position, argument in enumerate(node.args):
            vertices = builder.trace(argument)
            if has_values and position == 1:
                for each in name.split(","):
                    self.graph.connect(vertices, field_vertex(each.strip()))
            else:
                self.graph.add_use(vertices, Use.MESSAGE if has_values and position else Use.NAME)
        for given in node.keywords:
            vertices = builder.trace(given.value)
            if given.arg in ("default", "const", "flag_value"):
                self.graph.connect(vertices, field_vertex(name))
            elif given.arg in ("choices", "type"):
                self.graph.compare(vertices, [field_vertex(name)])
            else:
                self.graph.add_use(vertices, Use.NAME if given.arg == "dest" else Use.MESSAGE)

    def _trace_table_method(self) -> list[Vertex] | None:
        builder, node, first = self.builder, self.node, self.first
        is_environment = self.dotted.startswith(("os.environ", "os.getenv"))
        is_table = self.is_method or is_environment
        if is_table and not first and self.name in ("get", "pop", "popleft"):
            return self.owners
        has_sections = is_table and self.name == "get" and "configparser" in builder.module.bindings
        if has_sections and len(node.args) == 2 and get_string(node.args[1]):
            return builder.get(self.owners, node.args[1], node) + self._trace_arguments(skip=2)
        if is_table and first and self.name in ("get", "pop", "setdefault", "getenv"):
            default = self._trace_arguments(skip=1)
            if self.name == "setdefault":
                builder.put(self.owners, first, default)
            if is_environment and (variable := get_string(first)):
                self.graph.add_origin(field_vertex(variable), Origin.INPUT)
            return builder.get(self.owners, first, node) + default
        if self.is_method and self.name in ("append", "add", "extend", "insert", "put"):
            self.graph.connect(self._trace_arguments(), *self.owners)
            return []
        return None

    def _trace_record(self) -> list[Vertex] | None:
        """A call that makes a table or a record, or adds to one."""
        builder, node = self.builder, self.node
        if self.name == "fromkeys" and self.first:
            builder.put(self._get_result(Origin.TABLE), self.first, self._trace_arguments(skip=1))
            return self._get_result(Origin.TABLE)
        if not _RECORDS.fullmatch(self.name) or (self.name == "replace" and len(node.args) > 1):
            return None
        (table,) = self._get_result(Origin.RECORD if "Namespace" in self.name else Origin.TABLE)
        for argument in node.args:
            vertices = builder.trace(argument)
            self.graph.connect(vertices, table)
            has_keys = isinstance(argument, (ast.List, ast.ListComp, ast.GeneratorExp))
            if has_keys or self.name == "Counter" or called_name(argument) == "zip":
                self.graph.add_key([table], vertices)
        for given in node.keywords:
            vertices = builder.trace(given.value)
            self.graph.connect(vertices, table)
            if given.arg:
                builder.store(given.arg, vertices)
            elif "Namespace" in self.name:
                self.graph.splats += [(vertex, None) for vertex in vertices]
            if given.arg == DEVICE:
                builder.add_fixed_key(table, given, "linked-literal")
        if self.name == "update":
            self.graph.connect([table], *self.owners)
        return [table]

    def _trace_string_method(self) -> list[Vertex] | None:
        builder, node = self.builder, self.node
        if self.library == "re" and len(node.args) > 1:
            position = 2 if self.name == "sub" and node.args[2:] else 1
            subject = builder.trace_as_text(node.args[position])
            self.graph.compare(builder.trace(node.args[0]), subject)
            if self.name == "sub":
                return subject + builder.trace(node.args[1])
            return self._get_result()
        if not self.is_method:
            return None
        text = get_string(getattr(node.func, "value", None))
        if self.name == "format" and text is not None:
            fields = [*node.args, *(given.value for given in node.keywords)]
            return self.owners + builder.compose(node, re.sub(r"\{[^{}]*\}", HOLE, text), fields)
        if self.name == "join" and text not in (None, "", ":"):
            vertices = self._trace_arguments()
            self.graph.add_use(vertices, Use.PATH if "/" in text else Use.TEXT)
            return self.owners + (vertices if text in (" ", ",") else [])
        if self.name in literals.TESTING_METHODS:
            if get_string(self.first) in PARTS_OF_CUDA:
                self.graph.add_use(self.owners, Use.CUT)
            if self.first:
                self.graph.compare(builder.trace(self.first), self.owners)
            return self.owners + self._trace_arguments(skip=1)
        if self.name in _METHODS_PASS_ON or self.name in ("format", "join"):
            return self.owners + self._trace_arguments()
        return None

    def _trace_builtin(self) -> list[Vertex] | None:
        builder, node, first = self.builder, self.node, self.first
        if self.name in ("getattr", "hasattr", "setattr") and first and len(node.args) > 1:
            return self._trace_getattr(first, node.args[1])
        if self.name in ("str", "repr") and first:
            return builder.trace_as_text(first) + self._trace_arguments(skip=1)
        if (self.name in _PASSES_ON and not self.is_method) or self.dotted == "shlex.split":
            vertices = self._trace_arguments()
            is_picked = isinstance(builder.module.parent[node], ast.Subscript)
            is_ordered = self.name in ("min", "max") or (self.name == "sorted" and is_picked)
            if is_ordered and not node.keywords:
                self.graph.add_use(vertices, Use.CUT)  # its place in the alphabet matters
            if self.name in ("list", "tuple", "sorted", "set", "iter"):
                self.graph.loops += [(vertex, builder.get_result(node)) for vertex in vertices]
            self.graph.connect(vertices, builder.get_result(node))
            return [builder.get_result(node)]
        if self.name == "len" and first:
            use = Use.CUT if get_string(first) else Use.MESSAGE
            self.graph.add_use(self._trace_arguments(), use)
            return []
        if self.name in ("int", "float", "bool", "range"):
            self._trace_arguments()
            return []
        if self.name.startswith("assert") and len(node.args) > 1:  # unittest
            self.graph.compare(builder.trace(first), builder.trace(node.args[1]))
            self.graph.add_use(self._trace_arguments(skip=2), Use.MESSAGE)
            return []
        return None

    def _trace_sink(self) -> list[Vertex] | None:
        """A call that takes its arguments for a path, a command or a message."""
        has_device = any(classify_keyword(k.arg or "") is Use.DEVICE for k in self.node.keywords)
        for matches, use in (
            (_PATHS.match(self.dotted or self.name) and not self.is_method, Use.PATH),
            (_COMMANDS.match(self.dotted or self.name) and not self.is_method, Use.COMMAND),
            (self.name in _MESSAGES or re.search("(Error|Exception)$", self.name), Use.MESSAGE),
        ):
            if matches and not has_device:
                self.graph.add_use(self._trace_arguments(), use)
                return self._get_result()
        receiver = self.builder.module.code(self.node.func) if self.name == "write" else ""
        if re.search("(?i)std(out|err)|tqdm|bar|log", receiver):
            self.graph.add_use(self._trace_arguments(), Use.MESSAGE)
            return []
        if self.name == "input":
            self.graph.add_use(self._trace_arguments(), Use.MESSAGE)
            return self._get_result(Origin.INPUT)
        return None

    def _trace_getattr(self, owner: ast.expr, name: ast.expr) -> list[Vertex]:
        builder = self.builder
        is_torch = builder.module.resolve(owner) == "torch"
        builder.trace(owner)
        vertices = builder.trace(name)
        self.graph.add_use(vertices, Use.DEVICE if is_torch else Use.NAME)
        if not is_torch and get_string(name) is None:
            builder.add_lookup(vertices, self.node, DEVICE)
        is_needed = len(self.node.args) == 2 or builder.module.get_call(self.node)
        is_config = last_name(owner) in CONFIG_NAMES
        if self.name == "getattr" and is_needed and not is_torch and not is_config:
            self.graph.add_use(vertices, Use.UNKNOWN)  # it may be a tensor's method
        rest, attribute = self._trace_arguments(skip=2), get_string(name)
        if attribute is None:
            return rest + self._get_result()
        if self.name == "setattr":
            builder.store(attribute, rest)
        is_type = self._get_result(Origin.DEVICE) if attribute == "type" else []
        return [builder.read_field(attribute, self.node), *rest, *is_type]

    def _trace_indirect_call(self) -> list[Vertex] | None:
        """`partial`, `spawn`, a thread or a pool: the arguments are another function's."""
        node = self.node
        target, packed = get_keyword(node, "target"), get_keyword(node, "args")
        function = target.value if target else self.first
        name = last_name(function)
        if self.name == "map" and isinstance(function, ast.Lambda):
            name = f"lambda at {self.builder.module.start(function)}"
            self.builder.name_lambda(function, name)
        key = (self.builder.key, name) if name in self.builder.defined else name
        if self.name in ("partial", "submit", "map") and name:
            return self._pass_arguments(key, node.args[1:], node.keywords)
        if packed and name and isinstance(packed.value, (ast.Tuple, ast.List)):
            rank: list[ast.expr] = [ast.Constant(0)] if self.name == "spawn" else []
            others = [given for given in node.keywords if given is not packed]
            return self._pass_arguments(key, rank + packed.value.elts, others)
        return None

    def _pass_arguments(
        self, key: Hashable, args: list[ast.expr], keywords: list[ast.keyword]
    ) -> list[Vertex]:
        """A call of one of the project's functions, or of one that we know nothing about."""
        builder, graph = self.builder, self.graph
        is_foreign = self.library in LIBRARIES.without_torch_devices
        if self.library and self.name not in ("partial", "spawn", "Thread", "Process"):
            key = None
        for position, argument in enumerate(args):
            vertices = builder.trace(argument)
            graph.add_use(vertices if is_foreign else [], Use.FOREIGN)
            slot: Slot = "*" if type(argument) is ast.Starred else position
            graph.arguments.append(CallArgument(key, slot, vertices))
        for given in keywords:
            vertices = builder.trace(given.value)
            if given.arg is None:
                graph.splats += [(vertex, key) for vertex in vertices]
            elif (given.arg == "accelerator" and self.library) or is_foreign:
                graph.add_use(vertices, Use.FOREIGN)
            else:
                graph.arguments.append(CallArgument(key, given.arg, vertices))
        if key is None or self.name in ("load", "safe_load", "loads"):
            return self._get_result(Origin.LOADED if "load" in self.name else Origin.UNKNOWN)
        graph.arguments.append(CallArgument(key, "", []))
        return [("return", key)]
