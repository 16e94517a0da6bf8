"""The task of lesson 11: shard a model over two ranks, and save it whole."""

import math
import re

import msgspec

from labutils.course.checks.result import CheckResult, Grade, Wrong, catch_wrong
from labutils.course.checks.task import NOT_SOLVED, Task
from labutils.course.lessons.lesson11_shard_and_fit import LESSON
from labutils.run import losses
from labutils.run.losses import Agreement, LossCurve
from labutils.system import files
from labutils.targets import Mode

_NOTES, _WEIGHTS, _OUT = ".shards.json", "my_weights.pt", "my_shard.json"
_MAX_SHARE_AT_REST = 0.55
"""Of the weights, on one of two ranks. An odd number of rows does not split evenly."""


class ShardNotes(msgspec.Struct):
    """What observe_shards.py saw on rank 0."""

    steps: int
    whole: int
    """How many weights the model has."""
    most: int
    """The most of them that the rank held in a forward pass."""
    losses: list[float]
    """Of the same training in one process."""
    at_rest: int = 0
    strays: int = 0
    """How many of the optimizer's weights are not the model's."""
    devices: list[str] = []
    fault: str | None = None
    """What is wrong with the file of weights."""
    gap: float = math.inf
    """Between the losses of the saved model and of the trained one."""


def _require_sharding(notes: ShardNotes, target: str) -> None:
    if not notes.steps:
        raise Wrong("No optimizer took a step.")
    if notes.strays:
        raise Wrong(
            f"{notes.strays} of the optimizer's weights are no longer the model's, so its "
            "steps do not train them.",
            "optimizer",
        )
    if notes.devices != [target]:
        raise Wrong(f"The weights are on {' and '.join(notes.devices)}, not on {target}.", "cpu")
    if notes.at_rest > _MAX_SHARE_AT_REST * notes.whole:
        raise Wrong(
            f"Between steps, rank 0 holds {notes.at_rest / notes.whole:.0%} of the "
            "weights. On two ranks it needs only half.",
            "start",
        )
    if notes.most >= notes.whole:
        raise Wrong(
            "The weights are sharded between steps, but during the forward pass rank 0 holds "
            "all of them at once. A model that is too large for one card would fail there.",
            "layers",
        )


@catch_wrong
def judge_shards(notes: ShardNotes, run: LossCurve) -> CheckResult:
    _require_sharding(notes, run.target)
    found = losses.compare(run, LossCurve("cpu", Mode.HARDWARE, 0.0, notes.losses))
    if found.agreement is Agreement.OTHER_LENGTH:
        raise Wrong(f"It recorded {len(run.losses)} steps. Keep all {len(notes.losses)}.")
    if found.agreement is Agreement.LEAVES:
        raise Wrong(f"Its losses are not one process's: {found.gap}.", "differs")
    if notes.fault:
        raise Wrong(f"The training is right, but {_WEIGHTS} {notes.fault}.", "file")
    if not notes.gap <= found.gap.allowed:
        raise Wrong(f"{_WEIGHTS} opens, but these are not the trained weights.", "file")
    return CheckResult(
        Grade.RIGHT,
        f"Rank 0 holds {notes.at_rest / notes.whole:.0%} of the weights between steps, and at most "
        f"{notes.most / notes.whole:.0%} in a forward pass. The losses are one process's "
        f"({found.gap}), and {_WEIGHTS} is the whole trained model, on the CPU.",
    )


class ShardTheLlama(Task):
    lesson = LESSON
    name = "shard_the_llama"
    file_pattern = "my_shard.py"
    start_file = "start/my_shard.py"
    solution_file = "solution/my_shard.py"

    def attempt(self) -> CheckResult:
        if not self.is_edited():
            return NOT_SOLVED
        return judge_shards(self._run_observed(), self.read_curve(_OUT))

    def explain_crash(self, error: str, opening: str = "It stops with an error.") -> Wrong:
        if re.search("Connection (closed|reset) by peer", error):
            words = "One rank waited in a collective, and the other ended without calling it."
            return Wrong(words, "collective")
        return super().explain_crash(error, opening)

    def _run_observed(self) -> ShardNotes:
        observer = ".observe_shards.py"
        self.workspace.give(observer, (LESSON.files / "observe_shards.py").read_bytes())
        for name in (_NOTES, _WEIGHTS):
            (self.workspace.folder / name).unlink(missing_ok=True)
        launcher = "torchrun --nproc-per-node 2"
        script = f"{self.file} {self.target} --weights {_WEIGHTS} --out {_OUT}"
        print(self.runner.parse(f"{launcher} {script}").heading, flush=True)
        self.run(f"{launcher} {observer} {_NOTES} {_WEIGHTS} {script}", silently=True)
        return files.load(self.workspace.folder / _NOTES, ShardNotes)


CHECKS = [ShardTheLlama]
