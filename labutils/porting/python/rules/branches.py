"""Branches that only CUDA takes: which stay as they are, and what they hide from the reader."""

import ast
import bisect
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from labutils.porting.catalogue import MANUAL
from labutils.porting.finding import Finding
from labutils.porting.libraries import PACKAGES
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_sides, last_name
from labutils.porting.python.rules import packages

_TESTS = ("availability-test", "device-test", "is-cuda")
_CUDA_ONLY_RULES = {"data-parallel", "flash-attention-option", *PACKAGES.values()}
_Item = TypeVar("_Item")
_Sides = tuple[bool, bool]
"""Does a test show that we are on CUDA when it is true, and when it is false?"""


class _NodeIndex(Generic[_Item]):
    """Items by the place of their nodes in the text."""

    def __init__(self, module: Module, items: Iterable[tuple[Node, _Item]]) -> None:
        self._module = module
        self._items = sorted(items, key=lambda item: module.start(item[0]))
        self._starts = [module.start(node) for node, _ in self._items]

    def find_within(self, nodes: Sequence[Node]) -> list[_Item]:
        if not nodes:
            return []
        start = bisect.bisect_left(self._starts, self._module.start(nodes[0]))
        end = bisect.bisect_left(self._starts, self._module.end(nodes[-1]))
        return [item for _, item in self._items[start:end]]


def _is_cuda_test(finding: Finding) -> bool:
    return finding.rule in _TESTS or finding.fields.get("name") == "device_count"


class _Branches:
    def __init__(self, checker: Checker) -> None:
        self.checker, self.module = checker, checker.module
        found = [(finding.node, finding) for finding in checker.findings if finding.node]
        self.findings = _NodeIndex(self.module, found)
        self.tests = _NodeIndex(self.module, (pair for pair in found if _is_cuda_test(pair[1])))
        self._can_fall_back = any(f.rule == "availability-test" for f in checker.findings)

    def implies_cuda(self, test: ast.expr, through_flags: bool = False) -> _Sides:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            when_true, when_false = self.implies_cuda(test.operand, through_flags)
            return when_false, when_true
        if isinstance(test, ast.BoolOp):
            answers = (self.implies_cuda(value, through_flags) for value in test.values)
            trues, falses = zip(*answers, strict=True)
            is_and = isinstance(test.op, ast.And)
            return (any(trues), all(falses)) if is_and else (all(trues), any(falses))
        asking = self.tests.find_within([test])
        if not asking:
            values = self.module.assigned.get(last_name(test), ()) if through_flags else ()
            return bool(values) and all(self.implies_cuda(value)[0] for value in values), False
        if not isinstance(test, ast.Compare):
            is_direct = isinstance(test, ast.Attribute) or called_name(test)
            return bool(is_direct), False
        operator, right = test.ops[0], self.module.code(test.comparators[0])
        if through_flags and asking[0].rule == "device-test" and not self._can_fall_back:
            return False, False  # left as it is, the name is still "cuda"
        if asking[0].rule not in _TESTS and asking[0].node is not getattr(test.left, "func", None):
            return False, False  # a count of cards, in some other sum
        is_negative = isinstance(operator, (ast.NotEq, ast.NotIn, ast.IsNot, ast.Lt, ast.LtE))
        if isinstance(operator, (ast.Eq, ast.NotEq, ast.Is)) and right in ("0", "False"):
            is_negative = not is_negative
        return not is_negative, is_negative

    def split(
        self, branch: ast.If | ast.IfExp, through_flags: bool = False
    ) -> tuple[list[Node], list[Node]]:
        """Return what only CUDA runs, and what runs otherwise."""
        body, other = get_sides(branch)
        when_true, when_false = self.implies_cuda(branch.test, through_flags)
        if not other and isinstance(branch, ast.If) and isinstance(body[-1], ast.Return):
            block = editing.get_block(self.module, branch)  # what follows an early way out
            other = [*block[block.index(branch) + 1 :]] if through_flags or body[-1].value else []
        return (body, other) if when_true else (other, body) if when_false else ([], [])

    def _ends_the_script(self, statements: list[Node]) -> bool:
        last = statements[-1] if statements else None
        exits = isinstance(last, ast.Expr) and called_name(last.value) in ("exit", "quit", "error")
        return isinstance(last, ast.Raise) or exits

    def set_silence(self) -> None:
        """Left as it is, a test for CUDA is false: that hides one side, and may stop the script."""
        for branch in self.module.find(ast.If, ast.IfExp):
            cudas, other = self.split(branch, through_flags=True)
            self._mark_silent(cudas)
            if self._ends_the_script(other):
                self._mark_loud(branch.test)
        for node in self.module.find(ast.BoolOp):
            for after, value in enumerate(node.values if isinstance(node.op, ast.And) else (), 1):
                if self.implies_cuda(value, through_flags=True)[0]:
                    self._mark_silent(node.values[after:])
        for statement in self.module.find(ast.Assert):
            if self.implies_cuda(statement.test, through_flags=True)[0]:
                self._mark_loud(statement.test)

    def _mark_silent(self, nodes: Sequence[Node]) -> None:
        for finding in self.findings.find_within(nodes):
            finding.silent_override = True

    def _mark_loud(self, test: ast.expr) -> None:
        flags = (self.module.assigned.get(last_name(node), []) for node in ast.walk(test))
        for expression in [test, *(value for values in flags for value in values)]:
            for finding in self.tests.find_within([expression]):
                finding.silent_override = False

    def _can_be_skipped(self, inside: list[Finding], other: list[Node]) -> bool:
        """Would the model still reach the device, if the code with these findings never ran?"""
        rules = {finding.rule for finding in inside}
        moves = any(".to(" in self.module.code(node) for node in other)
        chooses = rules & {"device-string", "device-index"}
        return not chooses and (moves or "cuda-method" not in rules)

    def _find_cuda_only(self) -> _NodeIndex[Node]:
        """Find the code that needs CUDA, and the uses of each function that always runs it."""
        module = self.module
        manual = (finding for finding in self.checker.findings if finding.level is MANUAL)
        found = [f.node for f in manual if f.node and f.rule in _CUDA_ONLY_RULES]
        names = packages.list_cuda_imports(self.checker)
        functions = [f for f in module.find(ast.FunctionDef) if not self.tests.find_within([f])]
        while True:
            found += [node for node in module.find(ast.Name) if node.id in names] if names else []
            index = _NodeIndex(module, [(node, node) for node in found])
            wrappers = [function for function in functions if index.find_within([function])]
            if not wrappers:
                return index
            functions = [function for function in functions if not index.find_within([function])]
            names = {function.name for function in wrappers}

    def keep_guards(self) -> None:
        """A test that keeps the target away from code that needs CUDA is right as it is."""
        checker, cuda_only = self.checker, self._find_cuda_only()
        for branch in self.module.find(ast.If, ast.IfExp):
            asking = self.tests.find_within([branch.test])
            if not asking or any(f.rule == "device-test" and f.level is MANUAL for f in asking):
                continue
            cudas, other = self.split(branch)
            inside = self.findings.find_within(cudas)
            is_waived = any(map(checker.is_waived, asking))
            if is_waived or (cuda_only.find_within(cudas) and self._can_be_skipped(inside, other)):
                for finding in asking + inside:
                    finding.reached = False
                    finding.waived |= checker.is_waived(finding)
                    if finding.level is not MANUAL:
                        finding.make_manual(None if finding.waived else "cuda-only-branch")


def check(checker: Checker) -> None:
    if any(map(_is_cuda_test, checker.findings)):
        branches = _Branches(checker)
        branches.set_silence()
        branches.keep_guards()
