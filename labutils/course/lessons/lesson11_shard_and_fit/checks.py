"""The checks of lesson 11: shard a model until it fits."""

import math
import re
from collections.abc import Callable

import msgspec

from labutils.course.checks.result import CheckResult, Grade, Wrong
from labutils.course.checks.task import NOT_SOLVED, Task, require_device
from labutils.run import losses
from labutils.run.losses import Agreement, LossCurve
from labutils.run.probes import Probe
from labutils.run.record import RunRecord
from labutils.system import files
from labutils.targets import Mode

_WEIGHTS, _OUT = "my_weights.pt", "my_shard.json"
_MAX_SHARE_AT_REST = 0.55
"""Of the weights, on one of two ranks. An odd number of rows does not split evenly."""


def check_state_bytes(answer: Callable[[int, int, int], float]) -> None:
    cases = [
        (1000, 0, 1, "A trained weight has a gradient, and two numbers in AdamW: all in float32."),
        (0, 1000, 1, "A frozen weight is in bfloat16, and has no gradient or state."),
        (8000, 0, 8, "All four are sharded."),
        (40, 8000, 4, "Frozen weights are sharded too."),
    ]
    for trained, frozen, ranks, why in cases:
        got, right = answer(trained, frozen, ranks), (16 * trained + 2 * frozen) // ranks
        if not math.isclose(got, right):
            call = f"state_bytes({trained}, {frozen}, {ranks})"
            raise Wrong(f"{call} gave {got!r}, where {right} is right. {why}")


def check_rank_loss(answer: Callable[[float, int, int, int], float]) -> None:
    """Only the mean over the ranks is judged, since that is all that the gradients show."""
    for sums, counts in (([6.0, 2.0], [4, 4]), ([9.0, 1.0], [3, 7]), ([8.0, 1.0, 3.0], [2, 5, 9])):
        ranks, tokens = len(sums), sum(counts)
        losses = [answer(s, own, tokens, ranks) for s, own in zip(sums, counts, strict=True)]
        got, right = float(sum(losses)) / ranks, sum(sums) / tokens
        if not math.isclose(got, right, rel_tol=1e-5):
            raise Wrong(
                f"The ranks have summed losses of {sums}, over {counts} tokens. The mean of your "
                f"answers is {got:.4g}, and one process would have {right:.4g}."
            )


class OneProcessResult(msgspec.Struct):
    """What check_weights.py found."""

    weight_count: int
    losses: list[float]
    fault: str | None
    """What is wrong with the reader's file of weights."""
    gap: float
    """Between the losses of the saved model and of the trained one."""


def _require_sharding(run: RunRecord, weight_count: int) -> None:
    if not run.trainers:
        raise Wrong("No optimizer took a step.")
    shards = run.trainers[0].shards
    if shards.strays:
        raise Wrong(
            f"{shards.strays} of the optimizer's weights are no longer the model's, so its "
            "steps do not train them.",
            "optimizer",
        )
    require_device(run, run.target)
    if shards.between_steps > _MAX_SHARE_AT_REST * weight_count:
        raise Wrong(
            f"Between steps, rank 0 holds {shards.between_steps / weight_count:.0%} of the "
            "weights. On two ranks it needs only half.",
            "start",
        )
    if shards.most_in_forward >= weight_count:
        raise Wrong(
            "The weights are sharded between steps, but during the forward pass rank 0 holds "
            "all of them at once. A model that is too large for one card would fail there.",
            "layers",
        )


def judge_shards(run: RunRecord, curve: LossCurve, alone: OneProcessResult) -> CheckResult:
    _require_sharding(run, alone.weight_count)
    found = losses.compare(curve, LossCurve("cpu", Mode.HARDWARE, 0.0, alone.losses))
    if found.agreement is Agreement.OTHER_LENGTH:
        raise Wrong(f"It recorded {len(curve.losses)} steps. Keep all {len(alone.losses)}.")
    if found.agreement is Agreement.LEAVES:
        raise Wrong(f"Its losses are not one process's: {found.gap}.", "differs")
    if alone.fault:
        raise Wrong(f"The training is right, but {_WEIGHTS} {alone.fault}.", "file")
    if not alone.gap <= found.gap.allowed:
        raise Wrong(f"{_WEIGHTS} opens, but these are not the trained weights.", "file")
    shards = run.trainers[0].shards
    return CheckResult(
        Grade.RIGHT,
        f"Rank 0 holds {shards.between_steps / alone.weight_count:.0%} of the weights between "
        f"steps, and at most {shards.most_in_forward / alone.weight_count:.0%} in a forward pass. "
        f"The losses are one process's ({found.gap}), and {_WEIGHTS} is the whole trained model, "
        "on the CPU.",
    )


class ShardTheLlama(Task):
    name = "shard_the_llama"
    file_pattern = "my_shard.py"
    start_file = "start/my_shard.py"
    solution_file = "solution/my_shard.py"

    def attempt(self) -> CheckResult:
        if not self.is_edited():
            return NOT_SOLVED
        (self.workspace.folder / _WEIGHTS).unlink(missing_ok=True)
        script = f"{self.file} {self.target} --weights {_WEIGHTS} --out {_OUT}"
        run = self.run(f"torchrun --nproc-per-node 2 {script}", probes=[Probe.SHARDS])
        return judge_shards(run, self.read_curve(_OUT), self._train_in_one_process())

    def explain_crash(self, error: str, opening: str = "It stops with an error.") -> Wrong:
        if re.search("Connection (closed|reset) by peer", error):
            words = "One rank waited in a collective, and the other ended without calling it."
            return Wrong(words, "collective")
        return super().explain_crash(error, opening)

    def _train_in_one_process(self) -> OneProcessResult:
        script, out = ".check_weights.py", ".one_process.json"
        self.workspace.give(script, (self.lesson.files / "check_weights.py").read_bytes())
        self.run(f"python {script} {_WEIGHTS} {out}", silently=True)
        return files.load(self.workspace.folder / out, OneProcessResult)
