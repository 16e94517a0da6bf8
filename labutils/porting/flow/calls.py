"""What a call does with a value that it is given, or whose method it is."""

import ast
import re

from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow import shapes
from labutils.porting.flow.vertices import (
    Comparison,
    Step,
    Use,
    Vertex,
    classify_keyword,
    make_field,
    make_variable,
)
from labutils.porting.libraries import LIBRARIES
from labutils.porting.python.module import Module
from labutils.porting.python.modules import ProjectModules, makes_record
from labutils.porting.python.nodes import called_name, get_keyword, get_string, last_name

TESTING_METHODS = set(
    "startswith endswith find rfind index count remove discard replace removeprefix".split()
)
DECLARES_OPTION = ("add_argument", "add_option", "addoption", "option", "argument")
# The calls of torch's that take a device or a backend by position, with that position.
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
_MESSAGES = re.compile(
    r"p?print\w*|debug|info|warn(ing)?|error|exception|critical|fatal|log|s?echo|exit|input|"
    r"set_description|set_postfix|add_text|add_scalar|(?i:skip(if|unless)?)|save|isinstance|bool|"
    r"record_function|range_push|writerow|title|[xy]label|hasattr|\w*(Error|Exception)"
)
_PATHS = re.compile(
    r"(os\.path|shutil|glob|pathlib|tempfile)\.|os\.(makedirs|mkdir|listdir|chdir|remove|walk)$|"
    r"(.*\.)?(open|Path|joinpath|with_name|r?glob|SummaryWriter|savefig|save_pretrained)$"
)
_COMMANDS = re.compile(r"subprocess\.|os\.(system|popen|exec|spawn)|(exec|eval)$")
_PASSES_ON = set("str repr list tuple set next iter deepcopy field Field Option vars".split())
LOOKUPS = ("get", "pop", "setdefault")
GETTERS = (*LOOKUPS, "getenv", "getattr")


def get_option_name(call: ast.Call) -> str:
    """Return the name under which a parser stores this option."""
    spellings = [get_string(argument) or "" for argument in call.args] or [""]
    long = next((spelling for spelling in spellings if spelling.startswith("--")), spellings[0])
    return get_string(getattr(get_keyword(call, "dest"), "value", None)) or long


def compare(module: Module, partner: ast.AST) -> list[Step]:
    is_part_of_cuda = get_string(partner) in ("c", "cu", "cud")
    return [Use.SPELLED] if is_part_of_cuda else [Use.COMPARED, Comparison(Vertex(module, partner))]


def follow_method(module: Module, call: ast.Call) -> list[Step]:
    """Follow a value whose own method is called."""
    name, first = called_name(call), next(iter(call.args), None)
    if name in TESTING_METHODS and first:
        rest = [Vertex(module, call)] if name in ("replace", "removeprefix") else []
        return [*compare(module, first), *rest]
    if name in LOOKUPS and get_string(first) is not None:
        return []  # the key's field has the value
    is_kept = name in (*shapes.KEEPS_TEXT, *LOOKUPS, "format", "values", "items")
    return [Vertex(module, call)] if is_kept else []


class CallSteps:
    """The steps from one argument. Each `_follow` method gives None for another kind of call."""

    def __init__(self, modules: ProjectModules, module: Module, node: ast.AST):
        self.modules, self.module, self.node = modules, module, node
        outer = module.parent[node]
        self.keyword: str | None = getattr(outer, "arg", None)
        self.call: ast.Call = module.parent[outer] if isinstance(outer, ast.keyword) else outer
        arguments: list[ast.AST] = getattr(self.call, "args", [])
        self.position = arguments.index(node) if node in arguments else None
        self.dotted = module.resolve(getattr(self.call, "func", None))
        self.name = self.dotted.rpartition(".")[2] or called_name(self.call)
        package = self.dotted.partition(".")[0]
        self.library = package if package not in modules.own_names else ""
        self.owner: ast.expr | None = getattr(getattr(self.call, "func", None), "value", None)
        self.result = Vertex(module, self.call)

    def follow(self) -> list[Step]:
        if self.keyword is None and self.position is None:  # `**value`, or it is called itself
            return [Use.UNKNOWN]
        if self.library in LIBRARIES.without_torch_devices or self.keyword == "accelerator":
            return [Use.FOREIGN]
        kinds = (self._follow_torch, self._follow_option, self._follow_method, self._follow_builtin)
        for attempt in (*kinds, self._follow_own_function):
            if (steps := attempt()) is not None:
                return steps
        return [classify_keyword(self.keyword or "")]

    def _follow_torch(self) -> list[Step] | None:
        is_move = self.owner and not self.library and self.name in _MOVES
        if not is_move and not re.match(rf"torch\.|(.*\.)?{ANYDEVICE}\.", self.dotted):
            return None
        is_autocast = bool(re.search("(?i)autocast|GradScaler|custom_[fb]wd", self.name))
        takes_devices = re.match(rf"torch\.(cuda|accelerator)\.(?!nvtx)|.*{ANYDEVICE}", self.dotted)
        position = 0 if is_move or is_autocast else _DEVICE_POSITIONS.get(self.name)
        if self.keyword:
            is_usual = classify_keyword(self.keyword) is Use.DEVICE
            is_device = (is_usual or self.keyword in ("backend", "type")) and self.name != "compile"
        else:
            is_device = self.position == position or bool(takes_devices)
        if not is_device:
            return [Use.PATH] if (self.name, self.position) in (("load", 0), ("save", 1)) else None
        use = Use.AUTOCAST if is_autocast else Use.DEVICE
        return [use, self.result] if self.name in ("device", "setting") else [use]

    def _follow_option(self) -> list[Step] | None:
        is_absl = self.name.startswith("DEFINE_")
        if (self.name not in DECLARES_OPTION and not is_absl) or not self.call.args:
            return None
        option = make_field(get_option_name(self.call))
        if self.keyword in ("default", "const", "flag_value") or (is_absl and self.position == 1):
            return [option]
        is_test = self.keyword in ("choices", "type")
        return [Use.COMPARED, Comparison(option)] if is_test else [Use.MESSAGE]

    def _follow_method(self) -> list[Step] | None:
        module, owner = self.module, self.owner
        key_position = 1 if self.name == "getattr" else 0
        if self.name in GETTERS and self.position != key_position:
            return [self.result]  # it is the default
        if owner is None or (self.library and self.library != "os"):
            return None
        if self.name in LOOKUPS:
            return [Use.COMPARED]
        if self.name in TESTING_METHODS and self.position == 0:
            return compare(module, owner)
        if self.name in ("format", "join") and (text := get_string(owner)):
            return [Use.INDEX_ADDED, self.result] if text in ("{}:{}", ":") else [Use.MESSAGE]
        return None

    def _follow_builtin(self) -> list[Step] | None:
        module, name = self.module, self.name
        if makes_record(self.call):
            return [self.result, *([make_field(self.keyword)] if self.keyword else [])]
        if classify_keyword(self.keyword or "") is Use.DEVICE:
            return None
        if name in _PASSES_ON or name == "Choice":
            return [self.result]
        if name == "getattr":
            owner = self.call.args[0]
            if module.resolve(owner) == "torch":
                return [Use.DEVICE]
            return [Use.MESSAGE if shapes.is_config(module, owner) else Use.SPELLED]
        for pattern, use in ((_PATHS, Use.PATH), (_COMMANDS, Use.COMMAND)):
            if pattern.match(self.dotted or module.code(self.call.func)[:80]):
                return [use]
        return [Use.MESSAGE] if _MESSAGES.fullmatch(name) else None

    def _find_definitions(self) -> list[tuple[Module, ast.AST]]:
        """Find the project's functions and classes that this call may mean."""
        kinds, name = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef), self.name
        homes = [self.module]
        if self.owner or not any(isinstance(n, kinds) for n in self.module.find_named(name)):
            homes = (
                self.modules.find_users(name, rf"{name}[(:](?:(?<=def {name}.)|(?<=class {name}.))")
                or []
            )
        return [(home, n) for home in homes for n in home.find_named(name) if isinstance(n, kinds)]

    def _find_parameter(self, home: Module, function: ast.AST) -> Step:
        if isinstance(function, ast.ClassDef):
            inits = (node for node in function.body if getattr(node, "name", "") == "__init__")
            function = next(inits, function)
        if isinstance(function, (ast.FunctionDef, ast.AsyncFunctionDef)):
            is_static = "staticmethod" in map(last_name, function.decorator_list)
            has_self = isinstance(home.parent[function], ast.ClassDef) and not is_static
            given = function.args
            positional = (given.posonlyargs + given.args)[has_self:]
            named = [each for each in positional + given.kwonlyargs if each.arg == self.keyword]
            for parameter in named if self.position is None else positional[self.position :]:
                return make_variable(home, parameter.arg, parameter)
        # It goes into `**kwargs`, or into a dataclass.
        return make_field(self.keyword) if self.keyword else Use.UNKNOWN

    def _follow_own_function(self) -> list[Step] | None:
        if self.library or not self.name.isidentifier() or self.name.startswith("__"):
            return None
        steps = [self._find_parameter(*found) for found in self._find_definitions()]
        if steps and classify_keyword(self.keyword or "") is Use.DEVICE:
            steps.append(Use.NAMED)
        return steps or None
