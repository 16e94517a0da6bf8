"""Types of number that a card lacks, or that NumPy lacks once the port has chosen them."""

import ast
import re
from collections.abc import Iterator

from labutils.porting.collector import Cards
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import called_name, get_keyword, last_name

_DOUBLES = ("torch.float64", "torch.double", "torch.DoubleTensor")
_COMPLEX = re.compile(
    r"torch\.(view_as_complex|polar|complex(32|64|128)?|cfloat|cdouble|i?stft|linalg\.eig(vals)?|"
    r"fft\.i?[rh]?fft[2n]?)$"
)
_IS_OFF = re.compile(r"""enabled=False|["']cpu["']""")
# After one of these, a tensor is no longer in autocast's dtype.
_CHANGES_DTYPE = set(
    "float double half long int bool byte type argmax argmin argsort nonzero item tolist "
    "numel size shape indices eq ne gt ge lt le".split()
)


def _report_unless_on_cpu(
    checker: Checker, node: ast.expr, rule: str, on: Cards = (), **fields: str
) -> None:
    module = checker.module
    outer = module.parent[node]
    if isinstance(outer, (ast.Compare, ast.Tuple, ast.List, ast.Set, ast.Dict)):
        return  # a question about a dtype, or a table of them
    call = next((n for n in module.ancestors(node) if isinstance(n, (ast.Call, ast.stmt))), outer)
    if not re.search(r"""\.cpu\(\)|["']cpu["']""", module.code(call)[:2000]):
        checker.report(node, rule, on=on, **fields)


def _may_be_bfloat16(node: ast.AST, names: set[str]) -> bool:
    """Is this computed from one of these names, with nothing on the way that sets a dtype?"""
    if isinstance(node, ast.Compare) or last_name(node) in _CHANGES_DTYPE:
        return False
    if isinstance(node, ast.Call):
        if last_name(node.func) in _CHANGES_DTYPE or "float32" in ast.unparse(node)[-40:]:
            return False
    if last_name(node) in names:
        return True
    return any(_may_be_bfloat16(child, names) for child in ast.iter_child_nodes(node))


def _list_autocast_results(module: Module, block: ast.stmt) -> Iterator[str]:
    """List the names of what a function or a block under autocast computes."""
    if isinstance(block, ast.FunctionDef):
        yield block.name
    for inner in ast.walk(block) if isinstance(block, ast.With) else ():
        if isinstance(inner, ast.Return):
            yield getattr(module.scope(block), "name", "")
        elif isinstance(inner, ast.Assign) and isinstance(inner.value, (ast.Call, ast.BinOp)):
            if _may_be_bfloat16(inner.value, {last_name(n) for n in ast.walk(inner.value)}):
                yield from (last_name(n) for t in inner.targets for n in getattr(t, "elts", [t]))


def _check_numpy_after_autocast(checker: Checker, cards: list[str]) -> None:
    """float16 has become bfloat16, which `.numpy()` refuses."""
    module = checker.module
    names: set[str] = set()
    for call in module.find(ast.Call):
        if called_name(call) == "autocast" and not _IS_OFF.search(module.code(call)):
            names.update(filter(None, _list_autocast_results(module, module.statement(call))))
    for statement in sorted(module.find(ast.Assign, ast.Return), key=module.start):
        if statement.value and _may_be_bfloat16(statement.value, names):
            assigned = [last_name(target) for target in getattr(statement, "targets", ())]
            names.update(filter(None, assigned or [getattr(module.scope(statement), "name", "")]))
    for node, _ in module.find_method_calls("numpy"):
        if _may_be_bfloat16(node.value, names):
            checker.report(node, "bfloat16-numpy", on=cards)


def _check_complex_literals(checker: Checker, cards: list[str]) -> None:
    module = checker.module
    has_other_numbers = not module.bindings.keys().isdisjoint(["np", "numpy", "cmath", "scipy"])
    for node in module.find(ast.Constant):
        if type(node.value) is complex:
            if not has_other_numbers or "torch." in module.code(module.statement(node)):
                _report_unless_on_cpu(checker, node, "complex", cards, name=module.code(node))


def check(checker: Checker) -> None:
    module, without_complex = checker.module, checker.to.cards_without("complex")
    for reference in checker.references:
        dtype = reference.call and get_keyword(reference.call, "dtype")
        if reference.name in _DOUBLES:
            _report_unless_on_cpu(checker, reference.node, "float64")
        elif without_complex and _COMPLEX.match(name := reference.name):
            _report_unless_on_cpu(checker, reference.node, "complex", without_complex, name=name)
        elif dtype and getattr(dtype.value, "id", None) == "float":
            _report_unless_on_cpu(checker, dtype.value, "float64")
    if without_complex and checker.references:
        _check_complex_literals(checker, without_complex)
    for node, call in module.find_method_calls("double") if ".double(" in module.text else ():
        is_numpys = last_name(node.value) in ("np", "numpy")
        if not module.resolve(node) and not call.args and not is_numpys:
            _report_unless_on_cpu(checker, node, "float64")
    without_scaler = checker.to.cards_without("scaler")
    if without_scaler and ".numpy(" in module.text and "autocast" in module.text:
        _check_numpy_after_autocast(checker, without_scaler)
