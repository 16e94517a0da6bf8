"""Branches that only CUDA takes: which stay as they are, and what they hide from the reader."""

import ast
import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from labutils.porting.catalogue import MANUAL, REVIEW
from labutils.porting.finding import Finding
from labutils.porting.libraries import PACKAGES
from labutils.porting.python import editing
from labutils.porting.python.checker import Checker
from labutils.porting.python.module import Module
from labutils.porting.python.nodes import Node, called_name, get_sides, last_name
from labutils.porting.python.rules import packages

_TESTS = ("availability-test", "device-test", "is-cuda")
_CUDA_ONLY_RULES = {
    *"data-parallel flash-attention-option attention-backend capability device-properties".split(),
    *"cuda-call-without-twin cuda-call-differs status-tool unknown-name gpu-option".split(),
    "int4",
    *PACKAGES.values(),
}
_Item = TypeVar("_Item")
_Sides = tuple[bool, bool]
"""Does a test show that we are on CUDA when it is true, and when it is false?"""


class _Guard(NamedTuple):
    test: ast.expr
    cudas: Sequence[Node]
    """What only CUDA runs."""
    others: Sequence[Node]
    """What runs otherwise."""
    stops: bool = False
    """Without CUDA, the script ends here."""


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


def _ends_the_script(statements: Sequence[Node]) -> bool:
    last = statements[-1] if statements else None
    exits = isinstance(last, ast.Expr) and called_name(last.value) in ("exit", "quit", "error")
    return isinstance(last, ast.Raise) or exits


class _Branches:
    def __init__(self, checker: Checker) -> None:
        self.checker, self.module = checker, checker.module
        found = [(finding.node, finding) for finding in checker.findings if finding.node]
        self.findings = _NodeIndex(self.module, found)
        self.tests = _NodeIndex(self.module, (pair for pair in found if _is_cuda_test(pair[1])))
        self._can_fall_back = any(f.rule == "availability-test" for f in checker.findings)
        self.guards = [guard for guard in self._find_guards() if guard.cudas or guard.stops]

    def _implies_cuda(self, test: ast.expr) -> _Sides:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            when_true, when_false = self._implies_cuda(test.operand)
            return when_false, when_true
        if isinstance(test, ast.BoolOp):
            trues, falses = zip(*map(self._implies_cuda, test.values), strict=True)
            is_and = isinstance(test.op, ast.And)
            return (any(trues), all(falses)) if is_and else (all(trues), any(falses))
        asking = self.tests.find_within([test])
        if not asking:  # it may be a flag
            values = self.module.assigned.get(last_name(test), ())
            sure = (self.tests.find_within([v]) and self._implies_cuda(v)[0] for v in values)
            return bool(values) and all(sure), False
        if not isinstance(test, ast.Compare):
            is_direct = isinstance(test, ast.Attribute) or called_name(test)
            return bool(is_direct), False
        operator, right = test.ops[0], self.module.code(test.comparators[0])
        if asking[0].rule not in _TESTS and asking[0].node is not getattr(test.left, "func", None):
            return False, False  # a count of cards, in some other sum
        is_negative = isinstance(operator, (ast.NotEq, ast.NotIn, ast.IsNot, ast.Lt, ast.LtE))
        if isinstance(operator, (ast.Eq, ast.NotEq, ast.Is)) and right in ("0", "False"):
            is_negative = not is_negative
        return not is_negative, is_negative

    def _list_rest(self, statement: ast.stmt) -> list[Node]:
        block = editing.get_block(self.module, statement)
        return [*block[block.index(statement) + 1 :]]

    def _split(self, test: ast.expr, body: Sequence[Node], other: Sequence[Node]) -> _Guard:
        when_true, when_false = self._implies_cuda(test)
        cudas, others = (body, other) if when_true else (other, body) if when_false else ([], [])
        return _Guard(test, cudas, others, _ends_the_script(others))

    def _find_guards(self) -> Iterator[_Guard]:
        module = self.module
        for branch in module.find(ast.If, ast.IfExp):
            body, other = get_sides(branch)
            leaves = isinstance(body[-1], (ast.Return, ast.Continue)) or _ends_the_script(body)
            if isinstance(branch, ast.If) and leaves:  # what follows an early way out
                other = other + self._list_rest(branch)
            yield self._split(branch.test, body, other)
        for node in module.find(ast.BoolOp):
            for after, value in enumerate(node.values[:-1], 1):
                rest = node.values[after:]
                yield self._split(value, *((rest, []) if type(node.op) is ast.And else ([], rest)))
        for statement in module.find(ast.Assert):
            if self._implies_cuda(statement.test)[0]:
                yield _Guard(statement.test, self._list_rest(statement), [], stops=True)
        for owner in module.find(ast.FunctionDef, ast.ClassDef):
            for call in owner.decorator_list:
                if (
                    isinstance(call, ast.Call)
                    and call.args
                    and "skipif" in called_name(call).lower()
                ):
                    yield self._split(call.args[0], [], owner.body)

    def _list_tests(self, guard: _Guard) -> list[Finding]:
        """List the tests for CUDA that a guard makes itself, or else through its flags."""
        flags = (self.module.assigned.get(last_name(node), []) for node in ast.walk(guard.test))
        values = (value for each in flags for value in each)
        through_flags = [finding for value in values for finding in self.tests.find_within([value])]
        return self.tests.find_within([guard.test]) or through_flags

    def set_silence(self) -> None:
        """Left as it is, a test for CUDA is false: that hides one side, and may stop the script."""
        for guard in self.guards:
            tests = self._list_tests(guard)
            if not self._can_fall_back and all(test.rule == "device-test" for test in tests):
                continue  # left as it is, the name is still "cuda"
            for finding in tests if guard.stops else self.findings.find_within(guard.cudas):
                finding.silent_override = not guard.stops

    def _can_be_skipped(self, guard: _Guard, inside: list[Finding], needy: list[Node]) -> bool:
        """Would the model still reach the device, if the guarded code never ran?"""
        if re.search(r"\.is_cuda|\w\.device\.type", self.module.code(guard.test)):
            return True  # the tensor is there already
        # A device that is named in one of these statements places nothing.
        asking = set(map(self.module.statement, needy))
        others = (f for f in inside if f.node and self.module.statement(f.node) not in asking)
        chooses = any(finding.rule in ("device-string", "device-index") for finding in others)
        rules = {finding.rule for finding in inside}
        moves = any(".to(" in self.module.code(node) for node in guard.others)
        return not chooses and (moves or "cuda-method" not in rules)

    def _find_cuda_only(self) -> _NodeIndex[Node]:
        """Find the code that needs CUDA, and the uses of each function that always runs it."""
        module = self.module
        manual = (finding for finding in self.checker.findings if finding.level is MANUAL)
        found = [f.node for f in manual if f.node and f.rule in _CUDA_ONLY_RULES]
        names = packages.list_cuda_imports(self.checker)
        functions = [f for f in module.find(ast.FunctionDef) if not self.tests.find_within([f])]
        while True:
            found += [node for name in names for node in module.find_variables(name)]
            index = _NodeIndex(module, [(node, node) for node in found])
            wrappers = [function for function in functions if index.find_within([function])]
            if not wrappers:
                return index
            functions = [function for function in functions if not index.find_within([function])]
            names = {function.name for function in wrappers}

    def _narrow_flag(self, guard: _Guard) -> bool:
        """A flag with other uses will mean any card, so this guard must ask for CUDA itself."""
        module, checker = self.module, self.checker
        nodes = (
            node for node in ast.walk(guard.test) if isinstance(node, (ast.Name, ast.Attribute))
        )
        flag = next((node for node in nodes if self._implies_cuda(node)[0]), None)
        if flag is None or "torch" not in module.bindings or self.tests.find_within([guard.test]):
            return False
        if len(module.find_named(last_name(flag))) <= 2:
            return False
        outer = module.parent[flag]
        is_bare = flag is guard.test or isinstance(getattr(outer, "op", None), ast.And)
        before, after = ("", "") if is_bare else ("(", ")")
        edits = checker.wrap(flag, before, f" and {module.torch}.cuda.is_available(){after}")
        checker.fix(flag, "cuda-only-branch", REVIEW, edits, remedy="Test for real CUDA here.")
        return True

    def keep_guards(self) -> None:
        """A test that keeps the target away from code that needs CUDA is right as it is."""
        checker, cuda_only = self.checker, self._find_cuda_only()
        guarded: set[Finding] = set()
        for guard in sorted(self.guards, key=lambda guard: self.module.start(guard.test)):
            asking, inside = self._list_tests(guard), self.findings.find_within(guard.cudas)
            is_waived = any(map(checker.is_waived, self.tests.find_within([guard.test])))
            needy = cuda_only.find_within(guard.cudas)
            needs_cuda = needy and self._can_be_skipped(guard, inside, needy)
            is_direct = bool(self.tests.find_within([self.module.parent[guard.test]]))
            is_operand = isinstance(self.module.parent[guard.test], ast.BoolOp)
            if not (is_waived or needs_cuda) or guarded.issuperset(asking):
                continue
            if is_operand and is_direct and not self.tests.find_within([guard.test]):
                continue  # a flag, beside a test for CUDA itself
            for finding in [] if self._narrow_flag(guard) else asking:
                finding.reached = False
                finding.waived |= checker.is_waived(finding)
                if finding.level is not MANUAL:
                    finding.make_manual(None if finding.waived else "cuda-only-branch")
            for finding in inside:
                finding.reached = False
            guarded.update(inside)
        checker.withdraw([finding for finding in guarded if finding.level is not MANUAL])


def check(checker: Checker) -> None:
    if any(map(_is_cuda_test, checker.findings)):
        branches = _Branches(checker)
        branches.set_silence()
        branches.keep_guards()
