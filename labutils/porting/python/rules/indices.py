"""Is an expression the number of a card, or a device, or can we not tell?"""

import ast
import re

from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_keyword, get_string, last_name

_INDEX = re.compile(r"(?i)(\w+_)?rank|(gpu|device|dev|cuda)_?(id|idx|index)")
_GIVES_INDEX = ("int", "current_device", "get_rank", "current_device_index", "get_device")


def _is_none(node: Node) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _list_values(module: Module, name: str) -> list[ast.expr]:
    """List what the file gives this name, also as a keyword or as the default of an option."""
    values = list(module.assigned.get(name, ()))
    for given in module.find(ast.keyword) if f"{name}=" in module.text else ():
        if given.arg == name and last_name(given.value) != name:
            values.append(given.value)
    return values


def _find_option_type(module: Module, name: str) -> str | None:
    for call in module.find(ast.Call) if "add_argument" in module.text else ():
        spellings = ((get_string(a) or "").lstrip("-").replace("-", "_") for a in call.args)
        if last_name(call.func) == "add_argument" and name in spellings:
            given = get_keyword(call, "type")
            return last_name(given.value) if given else "str"
    return None


def _is_counter(module: Module, node: Node) -> bool:
    """Is it the variable of a loop over a range, or a parameter that is declared an int?"""
    name = last_name(node)
    for outer in module.ancestors(node) if isinstance(node, ast.Name) else ():
        for loop in [outer, *getattr(outer, "generators", ())]:
            if last_name(getattr(loop, "target", None)) == name and hasattr(loop, "iter"):
                return called_name(loop.iter) == "range"
        for argument in outer.args.args if isinstance(outer, ast.FunctionDef) else ():
            if argument.arg == name:
                return last_name(argument.annotation) == "int"
    return False


def is_index(module: Module, node: Node, follow: bool = True, or_none: bool = False) -> bool:
    """Is this sure to be a number, where a device would do?"""
    if isinstance(node, ast.Constant):
        return (type(node.value) is int and node.value >= 0) or (or_none and node.value is None)
    if isinstance(node, ast.Call):
        name = last_name(node.func)
        return name in _GIVES_INDEX and (name != "get_device" or hasattr(node.func, "attr"))
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
        return bool(re.fullmatch(r"(?i)(gpu|device)_?ids", last_name(node.value)))
    if isinstance(node, ast.BinOp):
        is_sum = isinstance(node.op, (ast.Mod, ast.Add, ast.Sub))
        return is_sum and is_index(module, node.left, follow)
    name = last_name(node)
    if not name or not follow:
        return bool(_INDEX.fullmatch(name))
    values = _list_values(module, name)
    if any(re.search(r"""["'](cuda|cpu|mps|meta)|device\b""", module.code(v)) for v in values):
        return False
    if not or_none and any(map(_is_none, values)) and not _INDEX.fullmatch(name):
        return False
    option = _find_option_type(module, name) if isinstance(node, ast.Attribute) else None
    if option or _INDEX.fullmatch(name) or _is_counter(module, node):
        return option in (None, "int")
    if name == "gpu":  # by custom it is a number, or None
        return all(is_index(module, v, False, True) or last_name(v) for v in values)
    are_numbers = all(is_index(module, value, False, or_none) for value in values)
    return not all(map(_is_none, values)) and are_numbers and name not in module.parameters


def is_device(module: Module, node: Node, follow: bool = True) -> bool:
    """Is this sure to be a device or its name, and so neither a number nor None?"""
    if isinstance(node, ast.IfExp):
        return is_device(module, node.body, follow) and is_device(module, node.orelse, follow)
    if get_string(node) or isinstance(node, ast.JoinedStr):
        return True
    if isinstance(node, ast.Call):
        return module.resolve(node.func) == "torch.device"
    values = _list_values(module, last_name(node)) if follow and isinstance(node, ast.Name) else []
    is_parameter = last_name(node) in module.parameters
    return bool(values) and not is_parameter and all(is_device(module, v, False) for v in values)
