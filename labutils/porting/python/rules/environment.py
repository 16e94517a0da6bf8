"""CUDA's environment variables, as a Python script sets or reads them."""

import ast
import re
import sys
from typing import NamedTuple

from labutils import targets, variables
from labutils.porting.catalogue import REVIEW
from labutils.porting.collector import CudaVariable
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_string
from labutils.porting.spans import Edit, apply_edits
from labutils.variables import Counterpart

_PARTS_OF_NAMES = ("CUDA_", "NCCL_", "CUDNN_", "CUBLAS_", "NVIDIA_", "_ALLOC_CONF")


class _Occurrence(NamedTuple):
    name: str
    node: Node
    setter: Node | None
    """The subscript or call that sets the variable."""
    value: ast.expr | None


def _read_occurrence(module: Module, name: str, node: ast.Constant | ast.keyword) -> _Occurrence:
    outer = module.parent[node]
    if isinstance(node, ast.keyword):
        return _Occurrence(name, node, None, node.value)
    if isinstance(outer, ast.Subscript) and isinstance(outer.ctx, ast.Store):
        return _Occurrence(name, node, outer, getattr(module.parent[outer], "value", None))
    if called_name(outer) in ("setdefault", "putenv"):
        return _Occurrence(name, node, outer, outer.args[1] if len(outer.args) == 2 else None)
    if isinstance(outer, ast.Dict) and node in outer.keys:
        return _Occurrence(name, node, None, outer.values[outer.keys.index(node)])
    return _Occurrence(name, node, None, None)


def _find_first_library(module: Module) -> ast.stmt | None:
    """Find the first import that may load torch, and with it the plugin."""
    bindings = (binding for binding in module.all_bindings if binding.scope is module.tree)
    found = [b.statement for b in bindings if b.package not in sys.stdlib_module_names]
    first = min(found, key=module.start, default=None)
    while first and module.parent[first] is not module.tree:
        first = module.parent[first]
    return first


def _is_late(module: Module, use: _Occurrence, counterpart: Counterpart) -> bool:
    statement, first = module.statement(use.node), _find_first_library(module)
    is_ours = re.match(r"(\w+\.)?(environ|putenv)\b", module.code(statement))
    if not counterpart.read_at_import or not use.value or not first or not is_ours:
        return False
    return module.scope(statement) is not module.tree or first.lineno < statement.lineno


def _respell(module: Module, use: _Occurrence, counterpart: Counterpart) -> list[Edit] | None:
    text, at = get_string(use.value), module.text.find(use.name, *module.span(use.node))
    new = None if text is None else counterpart.convert_value(text)
    if at < 0 or (new is None and (text is not None or (counterpart.must_convert and use.value))):
        return None
    edits = [Edit(at, at + len(use.name), counterpart.name)]
    if use.value and new != text:
        quote = module.code(use.value)[-1]
        edits.append(Edit(*module.span(use.value), f"{quote}{new}{quote}"))
    return edits


def _copy_statement(module: Module, use: _Occurrence, edits: list[Edit]) -> str:
    """Return the statement, with these edits made."""
    statement = module.statement(use.node)
    return apply_edits(module.code(statement), edits, module.start(statement))


def _hoist(module: Module, use: _Occurrence, edits: list[Edit]) -> Edit | None:
    """Copy the statement above the imports, if nothing between them can matter to it."""
    statement, first = module.statement(use.node), _find_first_library(module)
    movable = use.setter and get_string(use.value) is not None and statement in module.tree.body
    if not first or not movable or not module.code(statement).startswith("os."):
        return None
    if module.has_comment(*module.span(statement)):
        return None
    has_os = any(b.statement.lineno < first.lineno for b in module.bindings.get("os", ()))
    lines = [_copy_statement(module, use, edits)]
    return editing.insert_above(module, first, lines if has_os else ["import os", *lines])


def _rename(checker: Checker, variable: CudaVariable, uses: list[_Occurrence]) -> None:
    """All uses of a variable change together, or none does."""
    module, counterpart, fields = checker.module, variable.counterparts[0], variable.fields
    changes = {use: _respell(module, use, counterpart) or [] for use in uses}
    late = [use for use in uses if _is_late(module, use, counterpart)]
    move = _hoist(module, late[0], changes[late[0]]) if len(late) == 1 else None
    for use, edits in changes.items():
        if not variable.is_renamed and len(edits) == 1:
            continue
        if not all(changes.values()) or variable.has_conflict():
            checker.report(use.node, "variable", **fields)
        elif late and not move:
            checker.report(use.node, "late-variable" if use in late else "variable", **fields)
        elif move and use in late:
            finding = checker.fix(use.node, "late-variable", REVIEW, [move], **fields)
            finding.removes = module.statement(use.node)
        else:
            checker.fix(use.node, "variable", variable.level, edits, **fields)


def _set_counterpart(module: Module, use: _Occurrence, counterpart: Counterpart) -> Edit | None:
    """Add a copy of the statement that sets the variable."""
    statement = module.find_lone_statement(use.setter) if use.setter else None
    edits = _respell(module, use, counterpart)
    if not edits or not statement or module.has_comment(*module.span(statement)):
        return None
    if _is_late(module, use, counterpart):
        return _hoist(module, use, edits)
    return editing.insert(module, statement, [_copy_statement(module, use, edits)], after=True)


def _add_counterparts(checker: Checker, variable: CudaVariable, uses: list[_Occurrence]) -> None:
    """One code base sets every card's variable. Each card ignores those of the others."""
    module, is_set = checker.module, any(use.value for use in uses)
    for use in uses:
        edits = [edit for each in variable.missing if (edit := _set_counterpart(module, use, each))]
        if not variable.missing or (is_set and not use.value):
            checker.clear(use.node)
        elif len(edits) == len(variable.missing):
            checker.fix(use.node, "variable", REVIEW, edits, **variable.fields)
        else:
            is_late = any(_is_late(module, use, each) for each in variable.missing)
            checker.report(use.node, "late-variable" if is_late else "variable", **variable.fields)


def _remove(checker: Checker, variable: CudaVariable, uses: list[_Occurrence]) -> None:
    for use in uses:
        if variable.is_ignored:
            checker.clear(use.node)
        elif use.setter and all(other.setter for other in uses):  # nothing reads it back
            checker.remove(use.setter, "variable-without-twin", REVIEW, name=use.name)
            checker.clear(use.node)
        else:
            checker.report(use.node, "variable-without-twin", name=use.name)


def check(checker: Checker) -> None:
    module = checker.module
    if not any(start in module.text for start in _PARTS_OF_NAMES):
        return
    found: dict[str, list[_Occurrence]] = {}
    for node in module.find(ast.Constant, ast.keyword):  # os.environ.update(NCCL_DEBUG="1")
        name = get_string(node) or getattr(node, "arg", None) or ""
        if any(part in name for part in _PARTS_OF_NAMES):
            is_known = variables.find_counterparts(name, list(targets.REHEARSABLE))
            is_env = re.search("(?i)env", module.code(module.statement(node))[:2000])
            if is_known or (is_env and variables.is_cuda_variable(name)):
                found.setdefault(name, []).append(_read_occurrence(module, name, node))
    for name, uses in found.items():
        variable = CudaVariable(name, module.text, checker.to)
        if not variable.counterparts:
            _remove(checker, variable, uses)
        elif checker.portable and variable.is_renamed:
            _add_counterparts(checker, variable, uses)
        else:
            _rename(checker, variable, uses)
