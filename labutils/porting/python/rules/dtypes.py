"""Types of number that a card lacks, or that NumPy lacks once the port has chosen them."""

import ast
import re

from labutils.porting.collector import Cards
from labutils.porting.python.checker import Checker
from labutils.porting.python.nodes import called_name, get_keyword, last_name

_DOUBLES = ("torch.float64", "torch.double", "torch.DoubleTensor")
_COMPLEX = re.compile(
    r"torch\.(view_as_complex|polar|complex(32|64|128)?|cfloat|cdouble|i?stft|linalg\.eig(vals)?|"
    r"fft\.i?[rh]?fft[2n]?)$"
)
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


def _check_numpy_after_autocast(checker: Checker, cards: list[str]) -> None:
    """float16 has become bfloat16, which `.numpy()` refuses. A rehearsal finds other cases."""
    module = checker.module
    blocks = (
        b for b in module.find(ast.With) if "autocast(" in module.code(b.items[0].context_expr)
    )
    statements = (s for block in blocks for s in ast.walk(block) if isinstance(s, ast.Assign))
    outputs = (
        s for s in statements if called_name(s.value) not in ("", "to", "cuda", *_CHANGES_DTYPE)
    )
    results = {(module.scope(s), last_name(n)) for s in outputs for n in ast.walk(s.targets[0])}
    for node, _ in module.find_method_calls("numpy"):
        names = set(map(last_name, ast.walk(node))) - {""}
        is_result = any((module.scope(node), name) in results for name in names)
        if is_result and not names & _CHANGES_DTYPE:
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
