"""CUDA's environment variables, as a Python script sets or reads them."""

import ast
import re
import sys
from typing import NamedTuple

from labutils import targets, variables
from labutils.porting.catalogue import REVIEW, SAFE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.syntax import Node, ParsedModule, get_string, last_name
from labutils.porting.spans import Edit, apply_edits
from labutils.variables import Twin

_PARTS_OF_NAMES = ("CUDA_", "NCCL_", "CUDNN_", "CUBLAS_", "NVIDIA_", "_ALLOC_CONF")


class _Occurrence(NamedTuple):
    node: Node
    setter: Node | None
    """The subscript or call that sets the variable."""
    value: ast.expr | None


def _read_occurrence(module: ParsedModule, name: ast.Constant | ast.keyword) -> _Occurrence:
    outer = module.parent[name]
    if isinstance(name, ast.keyword):
        return _Occurrence(name, None, name.value)
    if isinstance(outer, ast.Subscript) and isinstance(outer.ctx, ast.Store):
        return _Occurrence(name, outer, getattr(module.parent[outer], "value", None))
    if isinstance(outer, ast.Call) and last_name(outer.func) in ("setdefault", "putenv"):
        return _Occurrence(name, outer, outer.args[1] if len(outer.args) == 2 else None)
    if isinstance(outer, ast.Dict) and name in outer.keys:
        return _Occurrence(name, None, outer.values[outer.keys.index(name)])
    return _Occurrence(name, None, None)


def _find_first_library(module: ParsedModule) -> ast.stmt | None:
    """Find the first import that may load torch, and with it the plugin."""
    bindings = (binding for binding in module.all_bindings if binding.scope is module.tree)
    found = [b.statement for b in bindings if b.package not in sys.stdlib_module_names]
    first = min(found, key=module.start, default=None)
    while first and module.parent[first] is not module.tree:
        first = module.parent[first]
    return first


def _is_late(module: ParsedModule, use: _Occurrence, counterpart: Twin) -> bool:
    statement, first = module.statement(use.node), _find_first_library(module)
    is_ours = re.match(r"(\w+\.)?(environ|putenv)\b", module.code(statement))
    if not counterpart.read_at_import or not use.value or not first or not is_ours:
        return False
    return module.scope(statement) is not module.tree or first.lineno < statement.lineno


def _respell(
    module: ParsedModule, use: _Occurrence, name: str, counterpart: Twin
) -> list[Edit] | None:
    text = get_string(use.value)
    new = None if text is None else counterpart.value(text)
    if name not in module.code(use.node):
        return None
    if new is None and (text is not None or (counterpart.must_convert and use.value)):
        return None
    at = module.start(use.node) + module.code(use.node).index(name)
    edits = [Edit(at, at + len(name), counterpart.name)]
    if use.value and new is not None and new != text:
        quote = module.code(use.value)[-1]
        edits.append(Edit(*module.span(use.value), f"{quote}{new}{quote}"))
    return edits


def _copy_statement(module: ParsedModule, use: _Occurrence, edits: list[Edit]) -> str:
    """Return the statement, with these edits made."""
    statement = module.statement(use.node)
    return apply_edits(module.code(statement), edits, module.start(statement))


def _hoist(module: ParsedModule, use: _Occurrence, edits: list[Edit]) -> Edit | None:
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


def _rename(checker: Checker, name: str, counterpart: Twin, uses: list[_Occurrence]) -> None:
    """All uses of a variable change together, or none does."""
    module, arguments = checker.module, counterpart.words(name)
    changes = [_respell(module, use, name, counterpart) for use in uses]
    late = {use: _is_late(module, use, counterpart) for use in uses}
    moves = {
        use: _hoist(module, use, edits) if len(uses) == 1 or sum(late.values()) == 1 else None
        for use, edits in zip(uses, changes, strict=True)
        if late[use] and edits
    }
    clashes = (
        counterpart.conflicts_with
        and counterpart.name != name
        and counterpart.conflicts_with in module.text
    )
    for use, edits in zip(uses, changes, strict=True):
        if edits and counterpart.name == name and len(edits) == 1:
            continue
        if not edits or not all(changes) or clashes:
            checker.report(use.node, "variable", **arguments)
        elif not all(moves.values()):
            checker.report(use.node, "late-variable" if late[use] else "variable", **arguments)
        elif move := moves.get(use):
            finding = checker.fix(use.node, "late-variable", REVIEW, [move], **arguments)
            finding.removes = module.statement(use.node)
        else:
            checker.fix(
                use.node, "variable", REVIEW if counterpart.note else SAFE, edits, **arguments
            )


def _add_counterparts(
    checker: Checker, name: str, counterparts: list[Twin], uses: list[_Occurrence]
) -> None:
    """One code base sets every card's variable. Each card ignores those of the others."""
    module, arguments = checker.module, variables.words(name, counterparts)
    counterparts = [
        counterpart for counterpart in counterparts if counterpart.name not in module.text
    ]
    is_set = any(use.value for use in uses)
    for use in uses:
        if not counterparts or (is_set and not use.value):
            checker.clear(use.node)
            continue
        edits: list[Edit | None] = []
        statement = checker.module.find_lone_statement(use.setter) if use.setter else None
        for counterpart in counterparts:
            changed = _respell(module, use, name, counterpart)
            if not changed or not statement or module.has_comment(*module.span(statement)):
                edits.append(None)
            elif _is_late(module, use, counterpart):
                edits.append(_hoist(module, use, changed))
            else:
                edits.append(
                    editing.insert(module, statement, [_copy_statement(module, use, changed)], True)
                )
        if all(edits):
            checker.fix(use.node, "variable", REVIEW, [e for e in edits if e], **arguments)
        else:
            is_late = any(_is_late(module, use, counterpart) for counterpart in counterparts)
            checker.report(use.node, "late-variable" if is_late else "variable", **arguments)


def _check_without_counterpart(checker: Checker, name: str, uses: list[_Occurrence]) -> None:
    for use in uses:
        if checker.portable or not variables.is_cudas(name):
            checker.clear(use.node)  # the other cards ignore it
        elif use.setter and all(other.setter for other in uses):  # nothing reads it back
            checker.remove(use.setter, "variable-without-twin", REVIEW, name=name)
            checker.clear(use.node)
        else:
            checker.report(use.node, "variable-without-twin", name=name)


def check(checker: Checker) -> None:
    module = checker.module
    if not any(start in module.text for start in _PARTS_OF_NAMES):
        return
    found: dict[str, list[_Occurrence]] = {}
    for node in module.find(ast.Constant, ast.keyword):  # os.environ.update(NCCL_DEBUG="1")
        name = get_string(node) or getattr(node, "arg", None) or ""
        is_known = any(variables.twin(name, target) for target in targets.REHEARSABLE)
        if is_known or variables.is_cudas(name):
            if is_known or re.search("(?i)env", module.code(module.statement(node))[:2000]):
                found.setdefault(name, []).append(_read_occurrence(module, node))

    for name, uses in found.items():
        counterparts = variables.twins(name, checker.to.card_names)
        if not counterparts:
            _check_without_counterpart(checker, name, uses)
        elif checker.portable and counterparts[0].name != name:
            _add_counterparts(checker, name, counterparts, uses)
        else:
            _rename(checker, name, counterparts[0], uses)
