"""The task of lessons 03 and 04: port train_cuda.py until it follows the reference.

A port is judged by what it does when it runs, and never by how it is spelt.
"""

import ast
from dataclasses import replace

from labutils import porting
from labutils.course.checks.result import CheckResult, Grade, Wrong
from labutils.course.checks.task import Task, require_device
from labutils.course.views import plots
from labutils.errors import BadInput
from labutils.run import losses, report
from labutils.run.losses import Agreement, LossComparison, LossCurve
from labutils.run.probes import Probe
from labutils.run.record import RunRecord
from labutils.run.verdict import Verdict

_SCALER_IS_OFF = "GradScaler is enabled, but CUDA is not available"
"""PyTorch's own warning."""
_SAME_ARITHMETIC_GAP = 1e-6
"""Two runs whose losses are never further apart than this did the same arithmetic."""
_MIN_LOSS_SCALE = 2
_MAX_LISTED_FINDINGS = 6


def require_native_training(run: RunRecord, curve: LossCurve) -> None:
    """Raise unless the run took its steps on the curve's target, with no shim."""
    if not run.trainers:
        raise Wrong("It ran, but no optimizer took a step.", "differs")
    require_device(run, curve.target)
    call, reported = run.trainers[0].redirected_call, len(curve.losses)
    if call:
        raise Wrong(
            f"It runs, but a shim is switched on: {call} answers for {curve.target}.", "shim"
        )
    if run.steps < reported / 2:  # a scaler skips a few
        raise Wrong(
            f"It reports {reported} losses, but its optimizer took {run.steps} step(s).", "differs"
        )


def require_go(run: RunRecord) -> None:
    """Raise unless the run gets a go, so that no check passes what `rehearse --strict` refuses."""
    judged = report.make_report(run)
    if judged.verdict is not Verdict.GO:
        reason = report.describe_reason(judged.reasons[0], run)
        raise Wrong(f"It runs, but its verdict is {judged.verdict}. {reason}", "verdict")


def require_agreement(curve: LossCurve, reference: LossCurve, dtype: str) -> LossComparison:
    found = losses.compare(curve, reference, dtype)
    if found.agreement is Agreement.OTHER_LENGTH:
        raise Wrong(
            f"It took {len(curve.losses)} steps, and the reference took {len(reference.losses)}.",
            "differs",
        )
    if found.agreement is Agreement.LEAVES:
        how = "With --fp32" if dtype == "float32" else "In mixed precision"
        raise Wrong(
            f"{how} it runs on {curve.label}, but leaves the reference at step "
            f"{found.first_step_outside}: {found.gap}.",
            "differs",
            comparisons=[found],
        )
    return found


def _calls_autocast(source: str) -> bool:
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func).endswith("autocast") for call in calls)


def judge_port(
    source: str, exact_run: RunRecord, exact: LossComparison, run: RunRecord, mixed: LossCurve
) -> CheckResult:
    """Judge a port's run in mixed precision, once its run in float32 follows the reference."""
    opening = "It follows the reference with --fp32. But without --fp32 it"
    is_mixed = losses.compare(mixed, exact.run).gap.largest > _SAME_ARITHMETIC_GAP
    if not is_mixed and _calls_autocast(source):
        raise Wrong(
            f"{opening} gives the very same losses, so its autocast is doing nothing.", "autocast"
        )
    if _SCALER_IS_OFF in run.output:
        raise Wrong(
            f"{opening} asks for a gradient scaler, which has switched itself off.", "scaler"
        )
    loss = run.trainers[0].float16_loss
    if loss is not None and loss < _MIN_LOSS_SCALE * mixed.losses[0]:
        raise Wrong(
            f"{opening} trains in float16 with no scaled loss. This small model survives that; a "
            "larger one may not.",
            "float16",
        )
    require_agreement(mixed, exact.reference, "bfloat16")

    precision = "and in mixed precision too" if is_mixed else "but it has no mixed precision"
    evidence = (
        f"Your port took every step on {exact.run.label}, with no shim. It follows the reference "
        f"in float32 ({exact.gap}), {precision}."
    )
    if shortcuts := exact_run.trainers[0].fast_float32:
        evidence += (
            f"\n\nBut --fp32 leaves {' and '.join(shortcuts)} on, so a card would round more "
            "than float32 does. A rehearsal cannot show that. See the table above the task."
        )
    return CheckResult(Grade.RIGHT, evidence, comparisons=[exact])


class PortTask(Task):
    file_pattern = "my_port.py"
    start_file = "train_cuda.py"
    solution_file = "train_{target}.py"

    def attempt(self, epochs: int = 5) -> CheckResult:
        exact_run, curve = self._train(f"--fp32 --epochs {epochs}", Probe.FAST_FLOAT32)
        exact = require_agreement(curve, self.references.get(epochs), "float32")
        run, mixed = self._train(f"--epochs {epochs}", Probe.FLOAT16_LOSS, Probe.VERDICT)
        result = judge_port(self.workspace.read_text(self.file), exact_run, exact, run, mixed)
        require_go(run)
        return replace(result, message=result.message + self._describe_leftovers())

    def show_evidence(self, result: CheckResult) -> None:
        for comparison in result.comparisons:
            plots.plot_agreement(comparison)

    def _train(self, options: str, *probes: Probe) -> tuple[RunRecord, LossCurve]:
        line = f"python {self.file} {options} --out my_port.json"
        run = self.run(line, probes=[Probe.REDIRECTED_CALL, *probes])
        curve = self.read_curve("my_port.json")
        require_native_training(run, curve)
        return run, curve

    def _describe_leftovers(self) -> str:
        """List lines that one process never reaches, or that do nothing. They are no fault."""
        try:
            findings = porting.scan([self.workspace.folder / self.file], self.target).findings
        except BadInput:
            return ""
        lines = {found.line: found.message for found in reversed(findings)}
        listed = "".join(f"\n  line {n}: {lines[n]}" for n in sorted(lines)[:_MAX_LISTED_FINDINGS])
        if not listed:
            return ""
        return f"\n\nA scan of your file still finds these, which did no harm here:{listed}"
