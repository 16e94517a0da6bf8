"""The task of lessons 03 and 04: port train_cuda.py until it follows the reference.

A port is judged by what it does when it runs, and never by how it is spelt.
"""

import ast
from dataclasses import replace

from labutils.course.checks.result import CheckResult, Grade, Wrong
from labutils.course.checks.task import Task
from labutils.course.checks.training import (
    compare_losses,
    require_agreement,
    require_go,
    require_native_training,
)
from labutils.course.views import plots
from labutils.run import report, wording
from labutils.run.comparison import Comparison
from labutils.run.probes import Probe
from labutils.run.record import Detail, RunRecord
from labutils.run.verdict import Judgement

_MIN_LOSS_SCALE = 2
_MAX_LISTED_FINDINGS = 6


def _calls_autocast(source: str) -> bool:
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func).endswith("autocast") for call in calls)


def judge_port(source: str, exact_run: RunRecord, exact: Comparison, run: RunRecord) -> CheckResult:
    """Judge a port's run in mixed precision, once its run in float32 follows the reference."""
    opening = "It follows the reference with --fp32. But without --fp32 it"
    trainer = run.trainers[0]
    is_mixed = trainer.trace.dtype != "float32"
    if not is_mixed and _calls_autocast(source):
        raise Wrong(
            f"{opening} still computes in float32, so its autocast is doing nothing.", "autocast"
        )
    if any(seen.detail is Detail.SCALER_OFF for seen in trainer.observations):
        raise Wrong(
            f"{opening} asks for a gradient scaler, which has switched itself off.", "scaler"
        )
    loss, unscaled = trainer.float16_loss, exact.port.traces[0].steps[0].loss
    if loss is not None and unscaled is not None and loss < _MIN_LOSS_SCALE * unscaled:
        raise Wrong(
            f"{opening} trains in float16 with no scaled loss. This small model survives that; a "
            "larger one may not.",
            "float16",
        )
    require_agreement(run, exact.original, "In mixed precision")

    precision = (
        "It does so in mixed precision too." if is_mixed else "But it has no mixed precision."
    )
    evidence = (
        f"Your port took every step on {run.target} ({run.mode}), with no shim. "
        f"{wording.describe_comparison(exact)} {precision}"
    )
    if shortcuts := exact_run.trainers[0].fast_float32:
        evidence += (
            f"\n\nBut --fp32 leaves {' and '.join(shortcuts)} on, so a card would round more "
            "than float32 does. A rehearsal cannot show that. See the table above the task."
        )
    return CheckResult(Grade.RIGHT, evidence, comparisons=[compare_losses(exact)])


def _describe_leftovers(judged: Judgement) -> str:
    """List lines that one process never reaches, or that do nothing. They are no fault."""
    lines = {one.finding.line: one.finding.message for one in reversed(judged.scanned)}
    listed = "".join(f"\n  line {n}: {lines[n]}" for n in sorted(lines)[:_MAX_LISTED_FINDINGS])
    if not listed:
        return ""
    return f"\n\nA scan of your file still finds these, which did no harm here:{listed}"


class PortTask(Task):
    file_pattern = "my_port.py"
    start_file = "train_cuda.py"
    solution_file = "train_{target}.py"

    def attempt(self, epochs: int = 5) -> CheckResult:
        exact_run = self._train(f"--fp32 --epochs {epochs}", Probe.FAST_FLOAT32)
        exact = require_agreement(exact_run, self.references.record(epochs), "With --fp32")
        run = self._train(f"--epochs {epochs}", Probe.FLOAT16_LOSS)
        result = judge_port(self.workspace.read_text(self.file), exact_run, exact, run)
        judged = report.judge(run)
        require_go(judged)
        return replace(result, message=result.message + _describe_leftovers(judged))

    def show_evidence(self, result: CheckResult) -> None:
        for found in result.comparisons:
            plots.plot_agreement(found)

    def _train(self, options: str, probe: Probe) -> RunRecord:
        line = f"python {self.file} {options} --out my_port.json"
        run = self.run(line, probes=[Probe.REDIRECTED_CALL, Probe.VERDICT, probe])
        require_native_training(run)
        return run
