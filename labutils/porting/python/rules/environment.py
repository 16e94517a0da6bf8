"""CUDA's environment variables, as a Python script sets or reads them."""

import ast
import re
import sys

from labutils import targets, variables
from labutils.porting.catalogue import REVIEW
from labutils.porting.collector import CudaVariable
from labutils.porting.destination import ANYDEVICE
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_string
from labutils.porting.spans import Edit, apply_edits
from labutils.variables import Counterpart

_PARTS_OF_NAMES = ("CUDA_", "NCCL_", "CUDNN_", "CUBLAS_", "NVIDIA_", "_ALLOC_CONF")


def _find_first_library(module: Module) -> ast.stmt | None:
    """Find the first import that may load torch, and with it the plugin."""
    bindings = (binding for binding in module.all_bindings if binding.scope is module.tree)
    found = [b.statement for b in bindings if b.package not in sys.stdlib_module_names]
    first = min(found, key=module.start, default=None)
    while first and module.parent[first] is not module.tree:
        first = module.parent[first]
    return first


class _Occurrence:
    """A place that names a variable."""

    def __init__(self, module: Module, name: str, node: ast.Constant | ast.keyword) -> None:
        self.module, self.name, self.node = module, name, node
        self.statement, outer = module.statement(node), module.parent[node]
        self.setter: Node | None = None
        """The subscript or call that sets the variable."""
        self.value: ast.expr | None = None
        if isinstance(node, ast.keyword):
            self.value = node.value
        elif isinstance(outer, ast.Subscript) and isinstance(outer.ctx, ast.Store):
            self.setter, self.value = outer, getattr(module.parent[outer], "value", None)
        elif called_name(outer) in ("setdefault", "putenv"):
            self.setter, self.value = outer, outer.args[1] if len(outer.args) == 2 else None
        elif isinstance(outer, ast.Dict) and node in outer.keys:
            self.value = outer.values[outer.keys.index(node)]

    def follows_a_library(self) -> bool:
        """Does it set this process's variable, after an import that may have loaded the plugin?"""
        module, statement, first = self.module, self.statement, _find_first_library(self.module)
        is_ours = re.match(r"(\w+\.)?(environ|putenv)\b", module.code(statement))
        if not self.value or not first or not is_ours:
            return False
        return module.scope(statement) is not module.tree or first.lineno < statement.lineno

    def respell(self, counterpart: Counterpart) -> list[Edit]:
        """Return no edits if the name or the value cannot be changed."""
        module, value = self.module, self.value
        text, at = get_string(value), module.text.find(self.name, *module.span(self.node))
        new = None if text is None else counterpart.convert_value(text)
        if at < 0 or (new is None and (text is not None or (counterpart.must_convert and value))):
            return []
        edits = [Edit(at, at + len(self.name), counterpart.name)]
        if value and new != text:
            quote = module.code(value)[-1]
            edits.append(Edit(*module.span(value), f"{quote}{new}{quote}"))
        return edits

    def move_up(self, counterpart: Counterpart) -> Edit | None:
        """Set the counterpart above the imports, in a copy of the statement."""
        module, statement, edits = self.module, self.statement, self.respell(counterpart)
        if not edits or not self.setter or module.has_comment(*module.span(statement)):
            return None
        copy = apply_edits(module.code(statement), edits, module.start(statement))
        # Nothing between the imports and the statement may matter to it.
        first, is_constant = _find_first_library(module), get_string(self.value) is not None
        if not first or not is_constant or statement not in module.tree.body:
            return None
        has_os = any(b.statement.lineno < first.lineno for b in module.bindings.get("os", ()))
        lines = [copy] if has_os else ["import os", copy]
        return editing.insert_above(module, first, lines) if copy.startswith("os.") else None


def _rename(checker: Checker, variable: CudaVariable, uses: list[_Occurrence]) -> None:
    """All uses of a variable change together, or none does."""
    counterpart, fields = variable.counterparts[0], variable.fields
    changes = {use: use.respell(counterpart) for use in uses}
    late = [use for use in uses if counterpart.read_at_import and use.follows_a_library()]
    move = late[0].move_up(counterpart) if len(late) == 1 else None
    for use, edits in changes.items():
        if not variable.is_renamed and len(edits) == 1:
            continue
        if not all(changes.values()) or variable.has_conflict():
            checker.report(use.node, "variable", **fields)
        elif late and not move:
            checker.report(use.node, "late-variable" if use in late else "variable", **fields)
        elif move and use in late:
            checker.fix(use.node, "late-variable", REVIEW, [move], **fields).removes = use.statement
        else:
            checker.fix(use.node, "variable", variable.level, edits, **fields)


def _leave_to_anydevice(checker: Checker, variable: CudaVariable, use: _Occurrence) -> None:
    """One code base keeps CUDA's variable. The added module translates it, again if it is late."""
    module, statement, value = checker.module, use.statement, get_string(use.value)
    call = f"{ANYDEVICE}.translate_variables()"
    is_late = use.follows_a_library() and "torch" in module.text
    if use.name not in variables.TRANSLATED_AT_START or value in ("", "-1") or not is_late:
        return checker.add_variable(module.span(use.node), use.name, value, is_plain=True)
    block = editing.get_block(module, statement)
    if call in map(module.code, block[block.index(statement) :]):
        return checker.clear(use.node)
    edits = [editing.insert(module, statement, [call], after=True)]
    remedy = f"Call {call} after it."
    checker.fix(use.node, "variable", REVIEW, edits, remedy=remedy, **variable.fields)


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
                found.setdefault(name, []).append(_Occurrence(module, name, node))
    for name, uses in found.items():
        variable = CudaVariable(name, module.text, checker.to)
        if not variable.counterparts:
            _remove(checker, variable, uses)
        elif checker.portable:
            for use in uses:
                if use.value:
                    _leave_to_anydevice(checker, variable, use)
                else:  # it still has its value
                    checker.clear(use.node)
        else:
            _rename(checker, variable, uses)
