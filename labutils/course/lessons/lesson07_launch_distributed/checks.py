"""The checks of lesson 07: train on several cards."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from labutils import launch, targets, variables
from labutils.course.checks.exercise import WrongBehaviour, expect
from labutils.course.checks.result import CheckResult, Grade, Wrong
from labutils.course.checks.task import NOT_SOLVED, Task, TaskTable, require_device
from labutils.course.checks.training import require_go
from labutils.course.checks.variants import SCRIPT_CHOOSES_ITS_CARD, adapt_to_target
from labutils.course.runner import StepFailed
from labutils.errors import BadInput
from labutils.run import losses, report
from labutils.run.probes import Probe
from labutils.run.record import ProcessRecord, RunRecord
from labutils.run.spec import PLAIN_CPU, RunSpec
from labutils.system import files, text
from labutils.targets import Mode, Target
from labutils.vendors.ascend import rank_table

_TWO_RANKS = "torchrun --nproc_per_node 2"
_PROBES = (Probe.ROWS, Probe.WEIGHT_SUM, Probe.WRITES)
_OUT = "my_ranks.json"


def check_visible_modules(answer: Callable[[str, list[int]], str]) -> None:
    modules = {2: 1, 0: 6, 3: 5, 1: 4, 4: 0}  # by index, in the order of the rows
    listing = "index, module_id\n" + "".join(f"{i}, {m}\n" for i, m in modules.items())
    for indices in ([2], [2, 3], [0, 1], [0, 1, 3, 4]):
        got, right = answer(listing, list(indices)), [str(modules[index]) for index in indices]
        if not isinstance(got, str) or sorted(got.split(",")) != sorted(right):
            why = f"Return one string with no spaces. The listing was {listing!r}."
            expect(f"For indices {indices}, visible_modules", got, ",".join(right), why)


def check_read_ranks(answer: Callable[[dict[str, str]], object]) -> None:
    torchrun = {"RANK": "11", "WORLD_SIZE": "16", "LOCAL_RANK": "3"}
    mpirun = {
        "OMPI_COMM_WORLD_RANK": "9",
        "OMPI_COMM_WORLD_SIZE": "12",
        "OMPI_COMM_WORLD_LOCAL_RANK": "1",
    }
    first = {"RANK": "0", "LOCAL_RANK": "0"}
    for name, environment, right in (
        ("torchrun", torchrun, (11, 16, 3)),
        ("mpirun", mpirun, (9, 12, 1)),
        ("no launcher", {"HOME": "somewhere"}, (0, 1, 0)),
        ("torchrun started by mpirun", {**mpirun, **torchrun}, (11, 16, 3)),
        ("both, as torchrun's rank 0", {**mpirun, **torchrun, **first}, (0, 16, 0)),
    ):
        got = answer(dict(environment))
        if got is None and name == "no launcher":
            raise WrongBehaviour("With no launcher it gave None, but (0, 1, 0) is right.")
        got = tuple(got) if isinstance(got, Iterable) and not isinstance(got, (str, dict)) else got
        expect(f"Under {name}, read_ranks", got, right)


def check_make_rank_table(answer: Callable[[dict[str, dict[int, str]]], Any]) -> None:
    for layout in ({"a": [0, 1]}, {"a": [0, 1], "b": [0, 1]}, {"a": [4, 5, 6], "b": [2], "c": [0]}):
        servers = {
            name: {device: f"192.0.2.{10 * n + device + 1}" for device in devices}
            for n, (name, devices) in enumerate(layout.items())
        }
        wanted = {(name, str(i), ip) for name, ips in servers.items() for i, ip in ips.items()}
        table = answer(servers)
        if found := rank_table.find_problems(table):
            raise Wrong(f"For servers with the devices {layout}: {found[0]}")
        listed = {
            (server["server_id"], device["device_id"], device.get("device_ip"))
            for server in table["server_list"]
            for device in server["device"]
        }
        if listed != wanted:
            raise Wrong(f"The table lists {sorted(listed)}, but {sorted(wanted)} is right.")


ONLY_FOR = {check_visible_modules: "hpu", check_make_rank_table: "npu"}


@dataclass(frozen=True)
class WeightsRun:
    run: RunRecord
    weights: np.ndarray | None
    """All that it saved, in one row. None if its file holds something else."""


def require_two_ranks(run: RunRecord, target: Target) -> None:
    if len(run.trainers) != 2:
        message = f"It ran, but {len(run.trainers)} of the 2 ranks took an optimizer step."
        raise Wrong(message, "share")
    require_device(run, target.name)
    first, second = run.trainers
    if first.backend is None or second.backend is None:
        raise Wrong("Each rank trained alone, because they did not join a process group.", "group")
    if first.backend == "gloo" != target.backend:
        raise Wrong("The ranks use gloo, which sends every tensor through the CPU.", "backend")


def require_own_cards(ranks: list[ProcessRecord], target: Target) -> None:
    """Judge how two ranks on one node chose their cards."""
    first, second = ranks
    if target.name in SCRIPT_CHOOSES_ITS_CARD and first.devices == second.devices:
        raise Wrong(f"Both ranks trained on one card, {first.devices[0]}.", "card")
    lines = sorted({*first.card_index_lines, *second.card_index_lines})
    if lines and target.name == "hpu":
        raise Wrong(
            "It names a Gaudi by its number, with a device index or with device_ids. That is not "
            f"supported. See {', '.join(map(str, lines))}.",
            "index",
        )


def _require_shared_work(ranks: list[ProcessRecord], alone: ProcessRecord, target: str) -> None:
    for rank in ranks:
        steps = rank.steps.get(target, 0)
        if (steps, 2 * rank.rows) != (alone.steps[target], alone.rows):
            raise Wrong(
                f"Rank {rank.rank} took {steps} steps on {rank.rows} images in total. Each rank "
                f"should take {alone.steps[target]} steps on {alone.rows // 2} images, which is "
                "half of what the one-card script reads.",
                "batch" if 2 * rank.rows == alone.rows else "share",
            )


def _require_one_writer(run: RunRecord) -> None:
    if len({process.rank for process in run.processes if _OUT in process.written_files}) > 1:
        message = f"Both ranks wrote {_OUT}. Two processes that write one file can damage it."
        raise Wrong(message, "saves")


def judge_two_ranks(ranks: WeightsRun, alone: WeightsRun, target: str, mode: Mode) -> CheckResult:
    """Judge two ranks that are in one group, beside the one-card script."""
    first, second = ranks.run.trainers
    _require_shared_work([first, second], alone.run.trainers[0], target)
    _require_one_writer(ranks.run)
    if ranks.weights is None or alone.weights is None or ranks.weights.size != alone.weights.size:
        raise Wrong(f"{_OUT} does not hold the weights in the original format.", "format")
    gap = np.abs(ranks.weights - alone.weights).max()
    allowed = targets.get_tolerance(target, mode, "float32")
    described = losses.describe_gap(gap, allowed)
    if gap <= allowed:  # a NaN is not
        return CheckResult(
            Grade.RIGHT,
            f"Two ranks on {target} ({mode}) shared {alone.run.trainers[0].rows} images, on one "
            f"node and on two. They ended with the weights of the one-card script: {described}.",
        )
    if abs(first.weight_sum - second.weight_sum) > 1e-6 * first.weight_sum:
        raise Wrong("The two ranks end with different weights.", "gradients")
    message = f"The ranks agree with each other, but not with the one-card script: {described}."
    raise Wrong(message, "differs")


class TwoRanks(Task):
    name = "two_ranks"
    file_pattern = "my_ranks.py"
    start_file = "start/my_ranks.py"
    solution_file = "solution/my_ranks.py"

    def read_start(self) -> str:
        return adapt_to_target(super().read_start(), self.runner.target)

    def read_solution(self) -> str:
        return adapt_to_target(super().read_solution(), self.runner.target, has_ranks=True)

    def attempt(self, epochs: int = 5) -> CheckResult:
        script = f"{self.file} --epochs {epochs} --out {_OUT}"
        run = self.run(f"{_TWO_RANKS} {script}", probes=[*_PROBES, Probe.CARD_INDEX, Probe.VERDICT])
        require_two_ranks(run, self.runner.target)
        require_own_cards(run.trainers, self.runner.target)
        result = self._compare_with_one_card(run, epochs)
        require_go(report.judge(run))
        try:
            self._compare_with_one_card(self._run_as_two_nodes(script), epochs)
        except Wrong as wrong:
            opening = "It is right on one node, but not on two nodes with one card each."
            raise Wrong(f"{opening} {wrong}", "nodes") from None
        return result

    def _run_as_two_nodes(self, script: str) -> RunRecord:
        name = variables.name_visible_variable(self.target)
        starter = shlex.quote(str(self.lesson.files / "as_two_nodes.py"))
        print("The check now runs it again, as two nodes with one card each.", flush=True)
        run = self.run(f"{_TWO_RANKS} {starter} {name} {script}", probes=_PROBES, silently=True)
        require_two_ranks(run, self.runner.target)
        return run

    def _compare_with_one_card(self, run: RunRecord, epochs: int) -> CheckResult:
        if epochs not in self._one_card_runs:
            options = f"--epochs {epochs} --out .one_card.json"
            alone = self.run_untouched(options, probes=[Probe.ROWS])
            self._one_card_runs[epochs] = WeightsRun(alone, self.read_weights(".one_card.json"))
        ranks = WeightsRun(run, self.read_weights(_OUT))
        return judge_two_ranks(ranks, self._one_card_runs[epochs], self.target, self.mode)

    @cached_property
    def _one_card_runs(self) -> dict[int, WeightsRun]:
        return {}

    def read_weights(self, name: str) -> np.ndarray | None:
        """Read them in the file's order, since a wrapper puts `module.` before each name."""
        try:
            saved = files.read(self.workspace.folder / name, weights=dict)["weights"]
            return np.concatenate([np.ravel(values) for values in saved.values()], dtype=float)
        except (BadInput, TypeError, ValueError):
            return None


class _PlannedFault(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rank: int
    step: int
    cause: str


class _FailureCause(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    if_not: str
    signs: list[str]


class _FailureTable(TaskTable, frozen=True):
    faults: list[_PlannedFault]
    causes: dict[str, _FailureCause]


def _explain_victim(log: str, rank: int) -> str:
    reason = f"Rank {rank} is a victim: it worked until another rank failed."
    if f"[rank{rank}] ERROR" in log:
        reason += " It logs the first error, but it catches that error and continues to train."
    if re.search(rf"Root Cause[^=]*?rank +: {rank} ", log):
        reason += ' torchrun calls it the "Root Cause" only because this rank exited first.'
    return reason


class FirstFailedRank(Task):
    name = "first_failed_rank"
    file_pattern = "four_ranks_{case}.log"
    cases = 3
    instruction = "Four ranks wrote this log on this machine's CPU. Search it with Ctrl+F."
    table_type = _FailureTable
    table: _FailureTable

    @property
    def _fault(self) -> _PlannedFault:
        return self.table.faults[self.case - 1]

    def read_start(self) -> str:
        """Return the log that the reader already has, or else a new job's."""
        kept = self.workspace.read_original(self.file)
        return text.decode(kept) if kept else self._run_failing_job()

    def attempt(self, rank: int | None = None, cause: str | None = None) -> CheckResult:
        if rank is None:
            return NOT_SOLVED
        log, causes = self.read_start(), self.table.causes
        if str(rank) not in ("0", "1", "2", "3"):
            raise Wrong(f"The job's ranks are 0, 1, 2 and 3, and you gave {rank!r}.")
        if int(rank) != self._fault.rank:
            raise Wrong(_explain_victim(log, rank), "start")
        cause = str(cause).strip().lower()
        if cause not in causes:
            choices = ", ".join(f'"{name}"' for name in causes)
            raise Wrong(f"Rank {rank} is right. Now give its cause as one of {choices}.")
        if cause != self._fault.cause:
            raise Wrong(f"Rank {rank} is right, but {causes[cause].if_not}", "cause")
        lines = enumerate(log.splitlines(), 1)
        last = max(number for number, line in lines if f"[rank{rank}] INFO" in line)
        return CheckResult(
            Grade.RIGHT,
            f"{self.explain_solution()[0]} Its last progress line is line {last}. "
            f"There are {self.cases} logs: try case={self.case % self.cases + 1}.",
        )

    def explain_solution(self) -> list[str]:
        signs = self.table.causes[self._fault.cause].signs
        return [sign.format(rank=self._fault.rank, step=self._fault.step) for sign in signs]

    def _run_failing_job(self) -> str:
        fault = self._fault
        settings = {"FAULT": f"{fault.rank} {fault.step} {fault.cause}", launch.FULL_REPORT: "1"}
        argv = launch.make_torchrun_command(
            "--nproc_per_node=4", str(self.lesson.files / "four_ranks.py")
        )
        lines: list[str] = []
        spec = RunSpec(argv, self.workspace.folder, "cpu", PLAIN_CPU, settings, timeout_seconds=300)
        self.runner.execute(spec, lines.append)
        log = "".join(lines).replace(f"{self.lesson.files}/", "")
        steps = re.findall(rf"\[rank{fault.rank}\] INFO step (\d+)", log)
        if steps[-1:] != [str(fault.step)] or "Root Cause" not in log:
            raise StepFailed(
                "The job stopped before its planned fault, so its log cannot be used. Run the "
                f"cell again. The log ended with:\n{''.join(lines[-10:])}"
            )
        return log
