"""Judge how a run ended. Only `--steps` and a lesson's time limit stop a run on purpose."""

import ast
import math
import re
import signal
from collections.abc import Iterator, Sequence

from labutils import targets
from labutils.porting import libraries
from labutils.porting.finding import Finding
from labutils.run.code import CodeRun, Function, ReadersCode, list_lines
from labutils.run.findings import list_uncaught_errors
from labutils.run.reach import locate
from labutils.run.reasons import Reason, ReasonKind, Verdict
from labutils.run.record import ErrorCause, Location, RunError, RunRecord
from labutils.targets import Mode

_BROAD_ERRORS = {"Exception", "RuntimeError"}
_LOOPS, _LOOP_EXITS = (ast.For, ast.While), (ast.Break, ast.Return)
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)


def _catches(handler: ast.ExceptHandler, names: set[str]) -> bool:
    caught = {getattr(node, "id", "") for node in ast.walk(handler.type)} if handler.type else None
    return bool((caught or {"BaseException"}) & names)


def _find_return(unit: CodeRun, statements: list[ast.stmt]) -> ast.Return | None:
    nodes = (node for statement in statements for node in ast.walk(statement))
    return next((one for one in nodes if isinstance(one, ast.Return) and unit.has_run(one)), None)


class EndingJudge:
    def __init__(self, record: RunRecord, code: ReadersCode, scanned: Sequence[Finding]) -> None:
        self._record, self._code, self._scanned = record, code, scanned
        self._work_lines = [
            location
            for process in record.processes
            if process.has_exited or record.was_cut_short  # a parent may end its workers
            for location in process.work_lines
        ]
        self._logged = [
            (logged, process)
            for process in record.processes
            for logged in process.logged_errors
            if self._is_before_stop(logged.error)
        ]

    def _is_before_stop(self, error: RunError) -> bool:
        """After `--steps`, what is left of the script may miss the results of a whole run."""
        return error.time < (self._record.stopped_at or math.inf)

    def _is_other_stacks(self, error: RunError) -> bool:
        """Whether the card's machine would lack it too."""
        if self._record.target not in targets.DESTINATIONS:
            return False
        target = targets.get(self._record.target)
        if any(
            re.search(rf"'{name}\b", error.message) for name in (*target.forks, target.status_tool)
        ):
            return False
        if libraries.find_import_rule(error.failed_import):  # a package that needs CUDA
            return error.failed_import not in (*target.forks, "triton")
        names = ["CUDA", "NVIDIA"]
        for stack in (one for one in targets.TARGETS.values() if one.name != self._record.target):
            names += [name.partition(".")[0] for name in (stack.plugin, stack.status_tool) if name]
        is_found = (self._code.is_same_statement(locate(f), error.location) for f in self._scanned)
        return any(name in error.message for name in names) or any(is_found)

    def judge_error(self, error: RunError, kind: ReasonKind) -> Reason:
        """An error is a no-go unless it says nothing about the card."""
        verdict = Verdict.UNKNOWN
        if error.cause is ErrorCause.PROTECTED_FILE:
            kind = ReasonKind.FILES_PROTECTED
        elif error.cause is ErrorCause.NOT_MODELLED and self._record.mode is Mode.REHEARSAL:
            kind = ReasonKind.REHEARSAL_LIMIT
        elif error.message == "No module named 'triton'":
            kind = ReasonKind.TRITON_MISSING
        elif error.cause is ErrorCause.MISSING and not self._is_other_stacks(error):
            kind = ReasonKind.MACHINE_LACKS
        else:
            verdict = Verdict.NO_GO
        return Reason(verdict, kind, error.location, error)

    def find_failure(self, swallowed: Sequence[RunError]) -> Reason | None:
        """Find what ended the run, or one of its processes, against the script's plan."""
        record = self._record
        errors = list(filter(self._is_before_stop, list_uncaught_errors(record)))
        if record.was_cut_short:
            errors = [error for error in errors if error.cause is not ErrorCause.OTHER_PROCESS]
        has_failed = record.status != 0 and not record.was_cut_short
        if not has_failed:  # a child may have been started only to see whether a package is there
            errors = [one for one in errors if one.location or one.cause is not ErrorCause.MISSING]
        if errors:
            kind = ReasonKind.FAILED if has_failed else ReasonKind.WORKER_FAILED
            return self.judge_error(errors[0], kind)
        if record.was_signalled and not record.stopped_at:
            return Reason(Verdict.UNKNOWN, ReasonKind.SIGNALLED)
        return self._judge_status(swallowed) if has_failed else None

    def _judge_status(self, swallowed: Sequence[RunError]) -> Reason:
        record = self._record
        number = -record.status if record.status < 0 else record.status - 128
        if number == signal.SIGKILL:
            return Reason(Verdict.UNKNOWN, ReasonKind.KILLED)
        if number in _STOP_SIGNALS:
            return Reason(Verdict.UNKNOWN, ReasonKind.SIGNALLED)
        if record.status < 0:  # in a rehearsal, the stand-in may be what crashed
            verdict = Verdict.UNKNOWN if record.mode is Mode.REHEARSAL else Verdict.NO_GO
            return Reason(verdict, ReasonKind.CRASHED)
        # A framework such as Hydra catches the error, prints it, and exits.
        last = [one.error for one, p in self._logged if one.work_count == p.work_count]
        if errors := [*swallowed, *last]:
            return self.judge_error(max(errors, key=lambda error: error.time), ReasonKind.FAILED)
        return Reason(Verdict.UNKNOWN, ReasonKind.BAD_STATUS)

    def _list_tries_around_work(self) -> Iterator[tuple[CodeRun, ast.Try]]:
        for unit, statement in filter(None, map(self._code.find, self._work_lines)):
            for around, child in unit.climb(statement):
                if isinstance(around, ast.Try) and child in around.body:
                    yield unit, around

    def _is_around_work(self, location: Location) -> bool:
        return any(
            (unit.path, unit.cell) == (location.path, location.cell)
            and any(location.line in list_lines(statement) for statement in attempt.body)
            for unit, attempt in self._list_tries_around_work()
        )

    def find_caught_error(self) -> Reason | None:
        """Find an error that the script caught, and that cut its work short."""
        for logged, process in self._logged:
            is_last = logged.work_count == process.work_count
            is_around = logged.caught_at is not None and self._is_around_work(logged.caught_at)
            if is_last and (is_around or not logged.caught_at):
                return self.judge_error(logged.error, ReasonKind.ERROR_LOGGED)
            # Before the work, a script may well look for a package or a checkpoint in vain.
            is_after = is_last and (process.work_count or not self._record.computations)
            error = logged.error
            if is_around or (is_after and error.type_name != "ModuleNotFoundError"):
                return Reason(Verdict.UNKNOWN, ReasonKind.ERROR_LOGGED, error.location, error)
        names = _BROAD_ERRORS if self._record.was_cut_short else {*_BROAD_ERRORS, "BaseException"}
        for unit, handler in self._list_handlers_that_stop_work():
            if _catches(handler, names) and unit.has_run(handler.body[0]):
                return Reason(Verdict.UNKNOWN, ReasonKind.ERROR_CAUGHT, unit.locate(handler))
        return None

    def _list_handlers_that_stop_work(self) -> Iterator[tuple[CodeRun, ast.ExceptHandler]]:
        """List those around the work, and those that leave a loop which the work is in."""
        for unit, attempt in self._list_tries_around_work():
            yield from ((unit, handler) for handler in attempt.handlers)
        for unit, statement in filter(None, map(self._code.find, self._work_lines)):
            loops = (one for one, _ in unit.climb(statement) if isinstance(one, _LOOPS))
            for node in (node for loop in loops for node in ast.walk(loop)):
                if isinstance(node, ast.ExceptHandler) and isinstance(node.body[-1], _LOOP_EXITS):
                    yield unit, node

    def _find_abandoned(self, unit: CodeRun, statement: ast.stmt) -> ast.stmt | None:
        """Find a statement that should have followed this one in its function, and never ran."""
        later: list[ast.stmt] = []
        path: list[ast.stmt] = []
        for around, child in unit.climb(statement):
            after = unit.split_block(child)[1]
            path += [child, *after] if isinstance(child, ast.stmt) else []
            # A loop may be left at any point.
            later = [] if isinstance(around, _LOOPS) else [*later, *after]
            if isinstance(around, Function):
                if any(isinstance(node, (ast.Yield, ast.YieldFrom)) for node in ast.walk(around)):
                    return None
                break
        way_out = _find_return(unit, path)
        record = self._record
        has_called = any(process.work_count for process in record.processes)
        has_worked = record.steps if record.step_limit else has_called
        has_result = way_out and way_out.value and not isinstance(way_out.value, ast.Constant)
        if way_out and (has_worked or has_result):
            return None
        return next((one for one in later if not unit.has_run(one)), None)

    def find_early_exit(self) -> Reason | None:
        if self._record.was_cut_short:
            return None
        for unit, statement in filter(None, map(self._code.find, self._work_lines)):
            if missed := self._find_abandoned(unit, statement):
                return Reason(Verdict.UNKNOWN, ReasonKind.EARLY_EXIT, unit.locate(missed))
        cells = [unit for unit in self._code.units.values() if unit.cell and unit.statements]
        if cells and not cells[-1].lines:
            location = cells[-1].locate(cells[-1].statements[0])
            return Reason(Verdict.UNKNOWN, ReasonKind.EARLY_EXIT, location)
        return None
