"""Is a line that did not run kept from running by a test of the machine, or of a version?

If it is, it will not run on the card either. Any other line may run later, or with other options.
"""

import ast
import re
from functools import cached_property

from labutils import targets
from labutils.run.code import CodeRun, Function, ReadersCode
from labutils.run.record import Location

_WORDS = [
    *targets.STACKS,
    *"n?gpu nvidia device available version hasattr find_spec platform".split(),
]
_MACHINE_WORDS = re.compile(f"(?i)(?<![a-z])({'|'.join(_WORDS)})")
_MOVE = re.compile(rf"\.(to\(.*?\)|({'|'.join(targets.STACKS)})\(\))")
"""Such as `.cpu()`, which asks nothing."""
_WAYS_OUT = (ast.Return, ast.Raise, ast.Continue, ast.Break)


def _get_name(node: ast.AST) -> str | None:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", None)


def _names_machine(node: ast.AST) -> bool:
    return bool(_MACHINE_WORDS.search(_MOVE.sub("", ast.unparse(node))))


def _asks_about_machine(value: ast.expr) -> bool:
    if isinstance(value, ast.Call):  # and not `torch.ones(1, device=device)`
        return _names_machine(ast.Name(_get_name(value.func) or "")) and _names_machine(value)
    return isinstance(value, (ast.Compare, ast.BoolOp, ast.UnaryOp)) and _names_machine(value)


def _tries_import(node: ast.AST) -> bool:
    imports = (ast.Import, ast.ImportFrom)
    return isinstance(node, ast.Try) and any(isinstance(one, imports) for one in node.body)


class GuardFinder:
    def __init__(self, code: ReadersCode) -> None:
        self._code = code
        self._guarded_names: dict[str, bool] = {}

    @cached_property
    def _flags(self) -> set[str | None]:
        """The names that hold the answer of such a test, as `HAS_FLASH` does."""
        flags: set[str | None] = set()
        for unit in self._code.units.values():
            for statement in (one for one in unit.statements if isinstance(one, ast.Assign)):
                tried = any(_tries_import(around) for around, _ in unit.climb(statement))
                if tried or _asks_about_machine(statement.value):
                    flags.update(map(_get_name, statement.targets))
        return flags - {None}

    def _tests_machine(self, test: ast.AST) -> bool:
        names = set(map(_get_name, ast.walk(test)))
        return _names_machine(test) or bool(names & self._flags)

    def _leaves_early(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.If) or not self._tests_machine(statement.test):
            return False
        return isinstance(statement.body[-1], _WAYS_OUT)

    def _is_guarded_by(self, unit: CodeRun, around: ast.AST, child: ast.AST) -> bool:
        before, _ = unit.split_block(child)
        # A way out that was not taken here would not be taken on the card either.
        exits = (one for one in before if self._leaves_early(one) and isinstance(one, ast.If))
        if any(unit.has_run(one.body[-1]) or not unit.has_run(one) for one in exits):
            return True
        if isinstance(around, (ast.If, ast.IfExp)) and child is not around.test:
            is_taken = isinstance(child, ast.stmt) and any(map(unit.has_run, [*before, child]))
            return self._tests_machine(around.test) and not is_taken
        if isinstance(around, ast.Match):
            return self._tests_machine(around.subject)
        return _tries_import(around)

    def _are_all_uses_guarded(self, name: str) -> bool:
        if name not in self._guarded_names:
            self._guarded_names[name] = False  # for a function that calls itself
            uses = [
                (unit, node)
                for unit in self._code.units.values()
                if name in unit.text
                for node in ast.walk(unit.tree)
                if _get_name(node) == name
            ]
            self._guarded_names[name] = bool(uses) and all(self._is_guarded(*use) for use in uses)
        return self._guarded_names[name]

    def _is_guarded(self, unit: CodeRun, node: ast.AST) -> bool:
        for around, child in unit.climb(node):
            if self._is_guarded_by(unit, around, child):
                return True
            if isinstance(around, Function | ast.ClassDef):
                if self._are_all_uses_guarded(around.name):
                    return True
        return False

    def is_guarded(self, location: Location) -> bool:
        found = self._code.find(location)
        return bool(found and self._is_guarded(*found))
