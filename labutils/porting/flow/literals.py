"""The forms in which a Python string names a device or a back end."""

import ast
import re
from dataclasses import dataclass

from labutils.porting import mentions
from labutils.porting.destination import Destination
from labutils.porting.flow.graph import CardIndex, Mention
from labutils.porting.mentions import BACKEND, DEVICE, WHOLE_WORD
from labutils.porting.python.module import Module
from labutils.porting.python.multi_device import MultiDeviceCode
from labutils.porting.python.nodes import called_name, get_string, last_name
from labutils.porting.unit import CodeUnit

StringNode = ast.Constant | ast.JoinedStr
HOLE = "\0"
_DEVICE = re.compile(r"(?i)cuda(?P<index>:(\d+|%[dis]|\{\w*(:d)?\}|\0)?|\0)?")
_BACKEND = re.compile(r"(?i)(cpu:\w+,\s*)?(cuda:)?nccl(,\s*cpu:\w+)?")
KEYED_DEVICE = re.compile(r"""(?:--([\w.-]+)[= ]+|(\w+)["']?\s*[:=]\s*)["']?(?:cuda|nccl)\b""")
"""A device after its option or key, within a command line or a piece of JSON."""
TESTING_METHODS = set(
    "startswith endswith find rfind index count remove discard replace removeprefix removesuffix "
    "strip lstrip rstrip split partition".split()
)


@dataclass(frozen=True)
class DeviceLiteral:
    node: StringNode
    word: str
    index: CardIndex = CardIndex.NONE
    whole: ast.expr | None = None
    """The expression that builds the device's whole name, if it is of a form that we know."""
    number: ast.expr | int | None = None
    is_plain: bool = True
    """False for a list of devices, a pattern, or a command line."""


def get_template(node: ast.expr) -> str:
    """Return a string's text, with `HOLE` for each field of an f-string. Anything else has none."""
    if isinstance(node, ast.JoinedStr):
        return "".join(str(p.value) if isinstance(p, ast.Constant) else HOLE for p in node.values)
    value = getattr(node, "value", None)
    return value.decode("latin-1") if isinstance(value, bytes) else get_string(node) or ""


def list_fields(node: ast.AST) -> list[ast.expr]:
    """List the expressions within an f-string."""
    return [v.value for v in getattr(node, "values", ()) if isinstance(v, ast.FormattedValue)]


def _read_numbered(module: Module, node: StringNode, index: str) -> DeviceLiteral:
    outer = module.parent[node]
    whole: ast.expr | None = None
    number: ast.expr | None = None
    if index == HOLE:
        whole = node
    elif index == f":{HOLE}":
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
    """Return None for a string that cannot be a device: a sentence, a path, or some longer name."""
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
    words = WHOLE_WORD.findall(text)
    if len(words) != len(mentions.MENTION.findall(text)) or len(set(words)) != 1:
        return None
    is_settings = all(re.match(r"\s*([\w-]+ ?[:=] ?\S*)?$", line) for line in text.splitlines())
    if mentions.is_prose(text) and not is_settings:
        return None
    index = CardIndex.OTHER if re.search(r"cuda:(?!0\b)", text) else CardIndex.NONE
    return DeviceLiteral(node, words[0], index, is_plain=False)


def is_test(module: Module, node: ast.expr) -> bool:
    """Is this a key, or one side of a comparison, and so not a choice of device?"""
    outer = module.parent[node]
    if isinstance(outer, ast.Call) and module.resolve(outer.func) == "torch.device":
        node, outer = outer, module.parent[outer]
    if isinstance(outer, (ast.Tuple, ast.List, ast.Set)):
        node, outer = outer, module.parent[outer]
    if isinstance(node, ast.Set) and isinstance(getattr(outer, "op", None), ast.BitAnd):
        return True
    if isinstance(outer, ast.Call):
        methods = TESTING_METHODS | {"get", "pop", "setdefault", "match", "fullmatch", "search"}
        return outer.args[:1] == [node] and last_name(outer.func) in {*methods, "Choice"}
    return (
        isinstance(outer, (ast.Compare, ast.MatchValue))
        or (isinstance(outer, ast.Subscript) and outer.slice is node)
        or (isinstance(outer, ast.Dict) and node in outer.keys)
        or (isinstance(outer, ast.keyword) and outer.arg == "choices")
    )


def _is_guarded(module: Module, node: ast.expr) -> bool:
    """As in `"cuda" if torch.cuda.is_available() else "cpu"`, or the same as a statement."""
    outer = module.parent[node]
    branch = module.parent[outer] if isinstance(outer, (ast.Return, ast.Assign)) else outer
    test = getattr(branch, "test", None)
    return test is not None and "cuda.is_available()" in module.code(test)


def is_flag(module: Module, node: ast.AST) -> bool:
    """Is it only asked whether it is true?"""
    outer = module.parent.get(node)
    if isinstance(outer, ast.BoolOp):
        is_result = outer.values[-1] is node and isinstance(outer.op, ast.Or)
        return not is_result or is_flag(module, outer)
    return getattr(outer, "test", None) is node or isinstance(outer, ast.UnaryOp)


def _is_message(module: Module, node: ast.expr) -> bool:
    outer = module.parent[node]
    return (
        isinstance(module.statement(node), ast.Raise)
        or getattr(outer, "msg", None) is node
        or getattr(outer, "arg", None) in ("help", "description", "epilog", "usage")
        or called_name(outer) in ("print", "info", "debug", "warning", "warn")
    )


def _find_obstacle(module: Module, literal: DeviceLiteral, to: Destination) -> str | None:
    """Find why this one literal cannot be rewritten, whatever its uses."""
    node, text = literal.node, get_template(literal.node)
    spelled = len(re.findall(literal.word, module.code(node), re.I))
    if spelled < text.lower().count(literal.word) or not module.has_exact_span(node):
        return "device-spelling"  # it is split in two, or written with escapes
    if to.cards_without("indexed") and literal.index is CardIndex.OTHER:
        siblings = getattr(module.parent[literal.whole or node], "elts", ())
        several = any((get_string(s) or "").startswith("cuda:") for s in siblings if s is not node)
        if literal.whole is None or several:
            return "index-test"
    if to.portable and literal.word == DEVICE:
        lacks_number = literal.index is CardIndex.OTHER and literal.number is None
        if not literal.is_plain or lacks_number or not text.startswith(DEVICE):
            return "device-spelling"
    if to.portable and literal.word == BACKEND and not literal.is_plain:
        return "device-spelling"
    return None


def make_mention(
    module: Module, node: StringNode, unit: CodeUnit, code: MultiDeviceCode
) -> Mention | None:
    """Return None for a string that is only text."""
    start, outer, literal = module.start(node), module.parent[node], read(module, node)
    if literal is None or (not literal.is_plain and _is_message(module, node)):
        return None
    mention = Mention((unit.key, start), literal.word, index=literal.index)
    mention.is_test = is_test(module, literal.whole or node)
    if isinstance(outer, ast.Call) and module.resolve(outer.func) == "torch.device":
        if len(outer.args) + len(outer.keywords) > 1:
            mention.index = CardIndex.OTHER
    mention.is_flag = mention.is_test and is_flag(module, outer)
    mention.is_guarded = _is_guarded(module, node)
    if start in code.served_spans:
        mention.is_served = True
    elif code.must_keep(start):
        mention.obstacle = "several-devices"
    elif not mention.is_test and (rule := unit.waivers.find_device_waiver(start, literal.word)):
        mention.obstacle = rule
    else:
        mention.obstacle = _find_obstacle(module, literal, code.to)
    return mention
