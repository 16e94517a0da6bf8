"""The forms in which a string names a device or a backend."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from labutils.porting import mentions
from labutils.porting.destination import Destination
from labutils.porting.flow import shapes
from labutils.porting.flow.calls import LOOKUPS, TESTING_METHODS
from labutils.porting.flow.shapes import HOLE, get_template, list_fields
from labutils.porting.flow.vertices import Vertex
from labutils.porting.mentions import BACKEND, DEVICE
from labutils.porting.python.module import Module
from labutils.porting.python.multi_device import MultiDeviceCode
from labutils.porting.python.nodes import called_name, get_string, last_name
from labutils.porting.unit import CodeUnit

StringNode = ast.Constant | ast.JoinedStr
Place = tuple[CodeUnit, int]
_DEVICE = re.compile(r"cuda(?P<index>:(\d+|%[dis]|\{\w*(:d)?\}|\0)?)?")
_BACKEND = re.compile(r"(?i)(cpu:\w+,\s*)?(cuda:)?nccl(,\s*cpu:\w+)?")
_MAY_BE_A_LITERAL = re.compile(r"""["'](cuda["':]|(cpu:\w+,\s*(cuda:)?)?(nccl|NCCL))""")


class CardIndex(Enum):
    NONE = auto()
    ZERO = auto()
    PREFIX = auto()
    """As in `startswith("cuda:")`."""
    OTHER = auto()

    @staticmethod
    def from_suffix(suffix: str) -> "CardIndex":
        """Classify what follows "cuda"."""
        return {"": CardIndex.NONE, ":0": CardIndex.ZERO}.get(suffix, CardIndex.OTHER)


@dataclass(eq=False)
class Mention:
    """A literal, in Python or in a file of settings, that may be a device or a backend."""

    place: Place
    vertex: Vertex
    word: str
    index: CardIndex = CardIndex.NONE
    is_test: bool = False
    """It is a key, or one side of a comparison."""
    is_guarded: bool = False
    """The code asks beside it whether CUDA is available."""
    is_listed_with_cpu: bool = False
    is_served: bool = False
    """It is right as it is, in code that has the target's own case beside it."""
    needs_reader: bool = False
    """The name of its key is not enough to take it for a device."""
    obstacle: str | None = None
    """The rule that says why it cannot be rewritten."""


@dataclass(frozen=True)
class DeviceLiteral:
    node: StringNode
    word: str
    index: CardIndex = CardIndex.NONE
    whole: ast.expr | None = None
    """The expression that builds the device's whole name, if it is of a form that we know."""
    number: ast.expr | int | None = None


def _read_numbered(module: Module, node: StringNode, index: str) -> DeviceLiteral:
    outer = module.parent[node]
    whole: ast.expr | None = None
    number: ast.expr | None = None
    if index == f":{HOLE}":
        whole, number = node, list_fields(node)[0]
    elif isinstance(outer, ast.BinOp) and outer.left is node:
        if getattr(module.parent[outer], "left", None) is not outer:
            whole, number = outer, outer.right
    elif last_name(outer) == "format" and (call := module.get_call(outer)):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        whole, number = call, given[0] if len(given) == 1 else None
    elif index == ":":
        return DeviceLiteral(node, DEVICE, CardIndex.PREFIX)
    if isinstance(number, ast.Tuple):
        number = number.elts[0] if len(number.elts) == 1 else None
    return DeviceLiteral(node, DEVICE, CardIndex.OTHER, whole, number)


def read(module: Module, node: StringNode) -> DeviceLiteral | None:
    """Return None for any other string, such as a sentence, a path or a command line."""
    text = get_template(node)
    if isinstance(getattr(node, "value", None), bytes):
        return None
    if _BACKEND.fullmatch(text):
        return DeviceLiteral(node, BACKEND, whole=node)
    if found := _DEVICE.fullmatch(text):
        if not (suffix := found["index"]):
            return DeviceLiteral(node, DEVICE, whole=node)
        if not suffix[1:].isdigit():
            return _read_numbered(module, node, suffix)
        number = int(suffix[1:])
        index = CardIndex.OTHER if number else CardIndex.ZERO
        return DeviceLiteral(node, DEVICE, index, node, number)
    return None


def _find_table(module: Module, node: ast.AST) -> ast.AST | None:
    """Find the table that this is a key of."""
    outer = module.parent[node]
    if isinstance(outer, ast.Dict) and node in outer.keys:
        return outer
    if isinstance(outer, ast.Subscript) and outer.slice is node:
        return outer.value
    is_lookup = called_name(outer) in LOOKUPS and outer.args[:1] == [node]
    return getattr(outer.func, "value", None) if is_lookup else None


def is_test(module: Module, node: ast.expr) -> bool:
    """Is this a key, or one side of a comparison, and so not a choice of device?"""
    outer = module.parent[node]
    if isinstance(outer, ast.Call) and module.resolve(outer.func) == "torch.device":
        node, outer = outer, module.parent[outer]
    if isinstance(outer, (ast.Tuple, ast.List, ast.Set)):
        node, outer = outer, module.parent[outer]
    if isinstance(outer, ast.Call) and called_name(outer) in (*TESTING_METHODS, "Choice"):
        return outer.args[:1] == [node]
    is_compared = isinstance(outer, (ast.Compare, ast.MatchValue))
    is_choice = isinstance(outer, ast.keyword) and outer.arg == "choices"
    return is_compared or is_choice or bool(_find_table(module, node))


def find_literal_type(module: Module, node: ast.AST) -> ast.Subscript | None:
    """Find the type `Literal[...]` that this is a value of."""
    outer = module.parent[node]
    outer = module.parent[outer] if isinstance(outer, ast.Tuple) else outer
    return outer if last_name(getattr(outer, "value", None)) == "Literal" else None


def _is_guarded(module: Module, node: ast.expr) -> bool:
    """As in `"cuda" if torch.cuda.is_available() else "cpu"`, or the same as a statement."""
    outer = module.parent[node]
    branch = module.parent[outer] if isinstance(outer, (ast.Return, ast.Assign)) else outer
    test = getattr(branch, "test", None)
    if isinstance(outer, ast.Compare):  # as in `name == "cuda" and torch.cuda.is_available()`
        test = module.parent[outer] if isinstance(module.parent[outer], ast.BoolOp) else None
    return test is not None and "cuda.is_available()" in module.code(test)


def is_flag(module: Module, key: ast.AST) -> bool:
    """Is this the key of a flag, as in `config["cuda"]` and `{"cuda": True}`?"""
    table = _find_table(module, key)
    if isinstance(table, ast.Dict):
        value = module.code(table.values[table.keys.index(key)])  # type: ignore[arg-type]
        return value in ("True", "False") or value.endswith("is_available()")
    if table is None:
        return False
    return shapes.is_flag(module, module.parent[key]) or shapes.is_config(module, table)


def _find_obstacle(module: Module, literal: DeviceLiteral, to: Destination) -> str | None:
    """Find why this one literal cannot be rewritten, whatever its uses."""
    node = literal.node
    if literal.word not in module.code(node).lower() or not module.has_exact_span(node):
        return "device-spelling"  # it is split in two, or written with escapes
    owner = module.parent[module.statement(node)]
    if any("Enum" in last_name(base) for base in getattr(owner, "bases", ())):
        return "device-spelling"  # the member's name cannot change with its value
    if to.cards_without("indexed") and literal.index is CardIndex.OTHER:
        siblings = getattr(module.parent[literal.whole or node], "elts", ())
        several = any((get_string(s) or "").startswith("cuda:") for s in siblings if s is not node)
        if literal.whole is None or several:
            return "index-test"
    lacks_number = literal.index is CardIndex.OTHER and literal.number is None
    return "device-spelling" if to.portable and lacks_number else None


def _make_mention(module: Module, literal: DeviceLiteral, code: MultiDeviceCode) -> Mention:
    node, unit = literal.node, module.unit
    start, outer = module.start(node), module.parent[node]
    mention = Mention((unit, start), Vertex(module, node), literal.word, literal.index)
    mention.is_test = is_test(module, literal.whole or node)
    mention.is_guarded = _is_guarded(module, node)
    siblings = map(get_string, getattr(outer, "elts", ()))
    mention.is_listed_with_cpu = bool(find_literal_type(module, node)) and "cpu" in siblings
    if isinstance(outer, ast.Call) and module.resolve(outer.func) == "torch.device":
        if len(outer.args) + len(outer.keywords) > 1:
            mention.index = CardIndex.OTHER
    if start in code.served_spans:
        mention.is_served = True
    elif code.must_keep(start):
        mention.obstacle = "several-devices"
    elif not mention.is_test and (rule := unit.waivers.find_device_waiver(start, literal.word)):
        mention.obstacle = rule
    else:
        mention.obstacle = _find_obstacle(module, literal, code.to)
    return mention


def may_have_literals(unit: CodeUnit) -> bool:
    return mentions.has_mention(unit.text) and bool(_MAY_BE_A_LITERAL.search(unit.code))


def find_mentions(module: Module, to: Destination) -> Iterator[Mention]:
    code = MultiDeviceCode(module, to)
    for node in module.find(ast.Constant, ast.JoinedStr):
        is_code = not isinstance(module.parent[node], (ast.JoinedStr, ast.Expr))
        if is_code and (literal := read(module, node)):
            if not is_flag(module, node) or code.must_keep(module.start(node)):
                yield _make_mention(module, literal, code)
