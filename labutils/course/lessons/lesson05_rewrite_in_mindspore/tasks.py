"""The task of lesson 05: finish the MindSpore rewrite, until it trains as the original does.

The model, the optimizer and the step are each tried beside PyTorch's, in this process, so that a
fault can be put down to one of them. Then the whole script runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TYPE_CHECKING

from labutils import parity, targets
from labutils.course.checks.result import CheckResult, Grade, Wrong, catch_wrong
from labutils.course.checks.task import Task
from labutils.course.lessons.lesson05_rewrite_in_mindspore import LESSON
from labutils.run import losses
from labutils.run.losses import LossComparison, LossCurve
from labutils.targets import Mode

if TYPE_CHECKING:
    from mindspore.nn import Cell
    from torch import Tensor, nn, optim

_STEPS, _BATCH_SIZE = 6, 16
_MIN_ACCURACY = 0.8
"""After one epoch."""


def _make_adamw(parameters: Iterable[Tensor]) -> optim.Optimizer:
    import torch

    return torch.optim.AdamW(parameters, lr=3e-3)


def _require_same_model(model: nn.Module, net: Cell, images: Tensor) -> None:
    import mindspore

    from labutils.parity.weights import plan_copy  # late: it imports torch

    if net(mindspore.Tensor(images.numpy())) is None:  # an error here names the reader's line
        raise Wrong("Net gave None. Does construct return its result?")
    if problems := plan_copy(model, net, {}).problems:
        opening = "Net does not have the weights of PyTorch's model, whose layers are numbered."
        raise Wrong("\n  ".join([opening, *problems]), "weights")
    parity.copy_weights(model, net)
    result = parity.compare(model, net, images)
    if not result.ok:
        raise Wrong(f"With the same weights, Net is not PyTorch's model.\n{result}", "model")


def _require_same_optimizer(
    model: nn.Module, net: Cell, images: Tensor, make: Callable[..., object]
) -> None:
    if make(net.trainable_params()) is None:
        raise Wrong("make_optimizer gave None. Does it return the optimizer?")
    result = parity.compare(model, net, images, optimizer=(_make_adamw, make))
    if not result.ok:
        raise Wrong(
            "Net's outputs are right. But it does not learn as PyTorch's model does with "
            f"AdamW. {result.cause}",
            "optimizer",
        )


def _take_mindspore_step(step: Callable[..., object], images: Tensor, labels: Tensor) -> float:
    import mindspore

    loss = step(mindspore.Tensor(images.numpy()), mindspore.Tensor(labels.int().numpy()))
    if not isinstance(loss, mindspore.Tensor) or loss.size != 1:
        raise Wrong(
            "The step must return the batch's mean loss, as a tensor of one number.", "step"
        )
    return float(loss)


def _train_in_torch(model: nn.Module, batches: list[tuple[Tensor, Tensor]]) -> LossCurve:
    from torch.nn.functional import cross_entropy

    optimizer, history = _make_adamw(model.parameters()), []
    for images, labels in batches:
        loss = cross_entropy(model(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    return LossCurve("cpu", Mode.HARDWARE, 0.0, history)


def require_same_steps(steps: LossComparison) -> None:
    if (step := steps.first_step_outside) is not None:
        part = "update" if step else "loss function"
        raise Wrong(
            f"Net and the optimizer are right. But at step {step} the loss is "
            f"{steps.run.losses[step]:.5f}, and PyTorch's is {steps.reference.losses[step]:.5f}, "
            f"so look at the step's {part}.",
            "step",
        )


@catch_wrong
def judge_rewrite(device: str, steps: LossComparison, epoch: LossCurve) -> CheckResult:
    """Judge the whole script's run, once its three parts are right."""
    if epoch.accuracy < _MIN_ACCURACY:
        raise Wrong(
            f"Its three parts are right, but one epoch reaches an accuracy of {epoch.accuracy:.3f},"
            f" where {_MIN_ACCURACY} is the least. Have you changed `main` or `digits`?"
        )
    return CheckResult(
        Grade.RIGHT,
        f"In MindSpore on {device}, your model and your optimizer agree with PyTorch's. As a "
        f"graph, your step follows PyTorch's loss for {_STEPS} steps ({steps.gap}). One epoch "
        f"reaches an accuracy of {epoch.accuracy:.3f}.",
    )


class RewriteInMindSpore(Task):
    lesson = LESSON
    name = "rewrite_in_mindspore"
    file_pattern = "my_rewrite.py"
    start_file = "start/my_rewrite.py"
    solution_file = "train_mindspore.py"

    def attempt(self) -> CheckResult:
        import mindspore

        original = self.load(targets.get("cpu").script, original=True)
        with self.catch_readers_errors():
            steps = self._try_parts(original, self.load())
        require_same_steps(steps)
        device = mindspore.get_context("device_target")
        self.run(f"python {self.file} --device {device} --epochs 1 --out my_rewrite.json")
        return judge_rewrite(device, steps, self.read_curve("my_rewrite.json"))

    def _try_parts(self, original: ModuleType, rewrite: ModuleType) -> LossComparison:
        import mindspore
        import torch

        for name in ("Net", "make_optimizer", "make_step"):
            if not hasattr(rewrite, name):
                raise Wrong(f"It no longer has {name}, which the check calls. Keep that name.")
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = original.make_model()
            loader = iter(torch.utils.data.DataLoader(original.Digits(train=True), _BATCH_SIZE))
        # On batches that come again the loss falls fast, so a missing update is plain to see.
        batches = [next(loader), next(loader)] * (_STEPS // 2)

        net = rewrite.Net().set_train()
        _require_same_model(model, net, batches[0][0])
        _require_same_optimizer(model, net, batches[0][0], rewrite.make_optimizer)
        step = rewrite.make_step(net, rewrite.make_optimizer(net.trainable_params()))
        if not callable(step):
            raise Wrong("make_step must return the function step.", "step")
        # First as plain Python, whose errors name the reader's line.
        _take_mindspore_step(step, *batches[0])
        parity.copy_weights(model, net)
        step = rewrite.make_step(net, rewrite.make_optimizer(net.trainable_params()))
        graph = mindspore.jit(step)
        history = [_take_mindspore_step(graph, *batch) for batch in batches]
        curve = LossCurve(self.target, self.mode, 0.0, history)
        return losses.compare(curve, _train_in_torch(model, batches))


CHECKS = [RewriteInMindSpore]
