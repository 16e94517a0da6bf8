"""Give a kernel's Python the meaning that a compiler gives it, where the interpreter does not.

`and`, `or` and `not` work on each element of a tile, and the variable of a loop is a tensor.
"""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import triton.language as tl
from triton.compiler.code_generator import CodeGenerator
from triton.runtime import interpreter

from labutils.rehearsal import errors
from labutils.rehearsal.patching import patch


def _apply_and(left: Any, get_right: Callable[[], Any]) -> object:
    if not isinstance(left, tl.tensor):
        return left and get_right()
    return (left != 0) & (get_right() != 0)


def _apply_or(left: Any, get_right: Callable[[], Any]) -> object:
    if not isinstance(left, tl.tensor):
        return left or get_right()
    return (left != 0) | (get_right() != 0)


def _apply_not(value: Any) -> object:
    return value == 0 if isinstance(value, tl.tensor) else not value


def _convert_to_tensors(numbers: range) -> Iterator[object]:
    return map(interpreter.interpreter_semantic.to_tensor, numbers)


def _refuse_statement(name: str) -> NoReturn:
    raise errors.RuntimeError(f"Triton's compiler does not support the statement `{name}`.")


def _make_call(function: Callable[..., object], *args: ast.expr) -> ast.expr:
    return ast.copy_location(
        ast.Call(ast.Name(function.__name__, ast.Load()), [*args], []), args[0]
    )


class _Rewriter(ast.NodeTransformer):
    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        function = _apply_and if isinstance(node.op, ast.And) else _apply_or
        result, *others = map(self.visit, node.values)
        for other in others:
            no_parameters = ast.arguments([], [], None, [], [], None, [])
            result = _make_call(function, result, ast.Lambda(no_parameters, other))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return _make_call(_apply_not, node.operand) if isinstance(node.op, ast.Not) else node

    def visit(self, node: ast.AST) -> Any:
        """The compiler has a method for each kind of statement that it takes. `break` has none."""
        kind = type(node).__name__
        if isinstance(node, ast.stmt) and not hasattr(CodeGenerator, f"visit_{kind}"):
            name = ast.copy_location(ast.Constant(kind.lower()), node)
            return ast.copy_location(ast.Expr(_make_call(_refuse_statement, name)), node)
        return super().visit(node)

    def visit_For(self, node: ast.For) -> ast.For:
        self.generic_visit(node)
        if re.match(r"([\w.]+\.)?range\(", ast.unparse(node.iter)):  # not `static_range`
            node.iter = _make_call(_convert_to_tensors, node.iter)
        return node


def install() -> None:
    transform = interpreter.FunctionRewriter._transform_ast

    @patch(interpreter.FunctionRewriter, "_transform_ast")
    def transform_more(self: object, source: str) -> ast.AST:
        return ast.fix_missing_locations(_Rewriter().visit(transform(self, source)))

    for function in (_apply_and, _apply_or, _apply_not, _convert_to_tensors, _refuse_statement):
        setattr(interpreter, function.__name__, function)  # it shares its names with each kernel
