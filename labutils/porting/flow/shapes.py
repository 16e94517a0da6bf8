"""What the form of an expression says about its value, with nothing followed."""

import ast
import re

from labutils.porting.destination import ANYDEVICE
from labutils.porting.flow.vertices import is_device_name
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import called_name, get_string, last_name

HOLE = "\0"
KEEPS_TEXT = ("lower", "upper", "casefold", "strip", "split", "rsplit", "partition", "copy")
"""The methods whose result still holds the device's name."""
_CONFIG_NAME = re.compile(
    r"(?i)(\w*_)?(args?|opts?|options|cfg|conf|config|h?params|hps?|settings|flags|environ)(_\w*)?"
)
_GIVES_DEVICE = ("device", "get_backend", "current_accelerator", "get_default_device")


def get_template(node: ast.AST) -> str:
    """Return a string's text, with `HOLE` for each field of an f-string. Anything else has none."""
    if isinstance(node, ast.JoinedStr):
        return "".join(str(p.value) if isinstance(p, ast.Constant) else HOLE for p in node.values)
    value = getattr(node, "value", None)
    return value.decode("latin-1") if isinstance(value, bytes) else get_string(node) or ""


def list_fields(node: ast.AST) -> list[ast.expr]:
    """List the expressions within an f-string."""
    return [v.value for v in getattr(node, "values", ()) if isinstance(v, ast.FormattedValue)]


def can_build(template: str, text: str) -> bool:
    """Would a template with one field give this text, if the field were a CUDA device?"""
    before, _, after = template.partition(HOLE)
    middle = text.removeprefix(before).removesuffix(after)
    is_whole = len(before) + len(middle) + len(after) == len(text)
    return bool(before or after) and is_whole and bool(re.fullmatch(r"cuda(:\d+)?|nccl", middle))


def is_config(module: Module, node: ast.AST) -> bool:
    """Does this hold parsed arguments or loaded settings, or a section of them?"""
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        if _CONFIG_NAME.fullmatch(last_name(node)):
            return True
        node = node.value
    makers = map(called_name, module.assigned.get(last_name(node), ()))
    is_made = any(re.search("parse_|Namespace|safe_load|Config", maker) for maker in makers)
    return is_made or bool(_CONFIG_NAME.fullmatch(last_name(node)))


def unwrap(node: ast.AST) -> ast.AST:
    """Return `d` for `str(d)`, `f"{d}"`, `d.lower()` and `d.split(":")[0]`."""
    if isinstance(node, ast.Call) and called_name(node) in ("str", "repr") and node.args:
        return unwrap(node.args[0])
    if isinstance(node, ast.Call) and called_name(node) in KEEPS_TEXT:
        return unwrap(getattr(node.func, "value", node.func))
    if isinstance(node, ast.Subscript) and called_name(node.value) in KEEPS_TEXT:
        return unwrap(node.value)
    return (
        unwrap(list_fields(node)[0]) if get_template(node) == HOLE and list_fields(node) else node
    )


def names_device(module: Module, node: ast.AST, depth: int = 2) -> bool:
    """Does PyTorch itself give this value, or is it a parameter such as `device`?"""
    node = unwrap(node)
    name = last_name(node)
    if isinstance(node, ast.Call):
        return called_name(node) in _GIVES_DEVICE or is_device_name(called_name(node))
    if isinstance(node, ast.Attribute):
        is_usual = name == "type" or is_device_name(name) or last_name(node.value) == ANYDEVICE
        return is_usual and not is_config(module, node.value)
    if not isinstance(node, ast.Name):
        return False
    owner, values = module.find_owner(name, node), module.assigned.get(name, []) if depth else []
    values = [value for value in values if module.find_owner(name, value) is owner]
    if any(names_device(module, value, depth - 1) for value in values):
        return True
    return is_device_name(name) and (name in module.parameters or not values)


def is_flag(module: Module, node: ast.AST) -> bool:
    """Is it only asked whether it is true?"""
    outer = module.parent.get(node)
    if isinstance(outer, ast.BoolOp):
        is_result = outer.values[-1] is node and isinstance(outer.op, ast.Or)
        return not is_result or is_flag(module, outer)
    return getattr(outer, "test", None) is node or isinstance(outer, ast.UnaryOp)
