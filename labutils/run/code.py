"""The reader's files that ran, and which of their statements did."""

import ast
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from labutils.porting import document, walk
from labutils.porting.spans import find_line_starts
from labutils.porting.unit import Waivers
from labutils.run.record import Location, RunRecord

Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+ *= *)?[%!](?![%=]).*")


def _leaves_no_trace(statement: ast.stmt) -> bool:
    """Python compiles these to nothing, so they never seem to run."""
    if isinstance(statement, (ast.Expr, ast.AnnAssign)):
        return statement.value is None or (
            isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        )
    return isinstance(statement, (ast.Global, ast.Nonlocal))


def list_lines(node: ast.stmt | ast.ExceptHandler) -> range:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first, (node.end_lineno or first) + 1)


class CodeRun:
    """A file, or a cell of a notebook, with the lines of it that ran."""

    def __init__(self, path: str, cell: int | None, text: str, lines: Iterable[int]) -> None:
        self.path, self.cell, self.text, self.lines = path, cell, text, set(lines)
        try:
            self.tree = ast.parse(_MAGIC.sub(r"\1pass", text) if cell else text)
        except (SyntaxError, ValueError, RecursionError):  # such as a cell with a cell magic
            self.tree = ast.Module([], [])

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    @cached_property
    def statements(self) -> list[ast.stmt]:
        """Each comes before those inside it."""
        found = (node for node in ast.walk(self.tree) if isinstance(node, ast.stmt))
        return [statement for statement in found if not _leaves_no_trace(statement)]

    def locate(self, node: ast.stmt | ast.ExceptHandler) -> Location:
        return Location(self.path, node.lineno, self.cell)

    def find_statement(self, line: int) -> ast.stmt | None:
        return next((one for one in reversed(self.statements) if line in list_lines(one)), None)

    def has_run(self, node: ast.stmt) -> bool:
        return not self.lines.isdisjoint(list_lines(node))

    def climb(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Yield each node around it, from the inside, with the child that leads back to it."""
        while parent := self.parents.get(node):
            yield parent, node
            node = parent

    def split_block(self, statement: ast.AST) -> tuple[list[ast.stmt], list[ast.stmt]]:
        """Return the statements of its block that come before it, and after it."""
        for _, block in ast.iter_fields(self.parents[statement]):
            if isinstance(statement, ast.stmt) and isinstance(block, list) and statement in block:
                at = block.index(statement)
                return block[:at], [one for one in block[at + 1 :] if not _leaves_no_trace(one)]
        return [], []


class ReadersCode:
    def __init__(self, units: Iterable[CodeRun] = ()) -> None:
        self.units = {(unit.path, unit.cell): unit for unit in units}

    def find(self, location: Location | None) -> tuple[CodeRun, ast.stmt] | None:
        """Return the innermost statement at a location, and its file or cell."""
        unit = self.units.get((location.path, location.cell)) if location else None
        statement = unit.find_statement(location.line) if unit and location else None
        return (unit, statement) if unit and statement else None

    def has_run(self, location: Location) -> bool:
        if found := self.find(location):
            return found[0].has_run(found[1])
        unit = self.units.get((location.path, location.cell))
        return bool(unit and unit.lines)

    def is_same_statement(self, first: Location, second: Location | None) -> bool:
        return first == second or (bool(self.find(first)) and self.find(first) == self.find(second))

    def is_waived(self, location: Location, rule: str) -> bool:
        unit = self.units.get((location.path, location.cell))
        starts = find_line_starts(unit.text)[location.line - 1 :] if unit else []
        return bool(unit and starts and Waivers(unit.text).waives(starts[0], rule))

    def count_statements(self) -> tuple[int, int]:
        """Return how many ran, and how many there are."""
        ran = [unit.has_run(one) for unit in self.units.values() for one in unit.statements]
        return sum(ran), len(ran)

    def list_paths(self) -> list[str]:
        return sorted({path for path, _ in self.units})

    def makes_device_generator(self) -> bool:
        """Whether a line that ran made a `torch.Generator` for some device other than the CPU."""
        for unit in (unit for unit in self.units.values() if "Generator" in unit.text):
            for call in (node for node in ast.walk(unit.tree) if isinstance(node, ast.Call)):
                is_generator = ast.unparse(call.func) == "torch.Generator"
                arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
                if is_generator and call.lineno in unit.lines:
                    if any(ast.unparse(given) != "'cpu'" for given in arguments):
                        return True
        return False


def read(record: RunRecord) -> ReadersCode:
    """Read the files of the project that ran. A library in a checkout elsewhere is none of them."""
    lines: dict[str, dict[int | None, set[int]]] = defaultdict(lambda: defaultdict(set))
    for ran in (ran for process in record.processes for ran in process.lines if ran.lines):
        lines[ran.path][ran.cell].update(ran.lines)
    homes = [record.folder.resolve(), (record.folder / record.script).parent.resolve()]
    units = []
    for name, by_cell in lines.items():
        path = record.folder / name
        if any(path.resolve().is_relative_to(home) for home in homes):
            with contextlib.suppress(*document.UNREADABLE):
                sources = document.read(path, walk.detect_kind(path) or "python").sources
                units += [
                    CodeRun(name, cell, text, by_cell[cell]) for cell, text in sources.items()
                ]
    return ReadersCode(units)
