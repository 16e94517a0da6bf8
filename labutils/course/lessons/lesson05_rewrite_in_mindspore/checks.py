"""The checks of lesson 05: rewrite the script in MindSpore.

The task tries the model, the optimizer and the step beside PyTorch's, in this process, so that a
fault can be put down to one of them. Then the whole script runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TYPE_CHECKING

from labutils import parity, targets
from labutils.course.checks.exercise import expect
from labutils.course.checks.result import CheckResult, Grade, Wrong
from labutils.course.checks.task import Task
from labutils.run import losses
from labutils.run.losses import LossComparison, LossCurve
from labutils.targets import Mode

if TYPE_CHECKING:
    import mindspore
    from mindspore.nn import Cell
    from numpy import ndarray
    from torch import Tensor, nn, optim

_STEPS, _BATCH_SIZE = 6, 16
_MIN_ACCURACY = 0.8
"""After one epoch."""


def check_mindspore_block(answer: Callable[[], Cell]) -> None:
    import mindspore
    import numpy as np
    import torch

    layers = torch.nn.Conv2d(1, 4, 3), torch.nn.LeakyReLU(), torch.nn.MaxPool2d(2)
    original = torch.nn.Sequential(*layers)
    rewrite = answer()
    random = np.random.default_rng(0)
    ours, theirs = list(original.parameters()), rewrite.trainable_params()
    shapes = [tuple(p.shape) for p in theirs]
    why = "Is there a bias?" if len(shapes) < len(ours) else ""
    expect("Listing the parameters' shapes", shapes, [tuple(p.shape) for p in ours], why)
    # Where all is positive the activation changes nothing, so its slope cannot be at fault.
    for lowest, culprit in ((0, "the pooling"), (-1, "the activation's slope")):
        for parameter, other in zip(ours, theirs, strict=True):
            values = random.uniform(lowest, 1, parameter.shape).astype(np.float32)
            parameter.data = torch.tensor(values)
            other.set_data(mindspore.Tensor(values))
        images = random.uniform(3 * lowest, 3, (4, 1, 8, 8)).astype(np.float32)
        wanted = original(torch.tensor(images)).detach().numpy()
        got = rewrite(mindspore.Tensor(images)).asnumpy()
        expect("The output's shape", got.shape, wanted.shape, "Look at the padding and the stride.")
        if not np.allclose(got, wanted, atol=2e-2):  # loose enough for a card's HF32
            raise Wrong(f"The shape is right, but the values differ. Look at {culprit}.")


def check_momentum_like_torch(answer: Callable[..., object]) -> None:
    import torch
    from mindspore import nn

    original = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.LayerNorm(8))
    rewrite = nn.SequentialCell(nn.Dense(4, 8), nn.LayerNorm((8,), epsilon=1e-5))
    parity.copy_weights(original, rewrite)

    def make_sgd(parameters: Iterable[Tensor]) -> object:
        return torch.optim.SGD(parameters, lr=0.1, momentum=0.9, weight_decay=0.01)

    # Small gradients, so that the decay is a large part of a step even at a card's tolerance.
    loss = (lambda output: output[0, 0] / 100,) * 2
    x = torch.linspace(-2, 2, 8).reshape(2, 4)
    result = parity.compare(original, rewrite, x, loss=loss, optimizer=(make_sgd, answer))
    if not result.ok:
        raise Wrong(f"Layer {result.first_divergence} moves differently. {result.cause}")


def check_accumulate(answer: Callable[..., Iterable[mindspore.Tensor]]) -> None:
    import mindspore
    import numpy as np

    net = mindspore.nn.Dense(3, 2)
    loss_and_grads = mindspore.value_and_grad(
        lambda x, y: ((net(x) - y) ** 2).mean(), None, net.trainable_params()
    )
    seen: list[ndarray] = []

    def record_call(x: mindspore.Tensor, y: mindspore.Tensor) -> object:
        seen.append(x.asnumpy())
        return loss_and_grads(x, y)

    def flatten(gradients: Iterable[mindspore.Tensor]) -> ndarray:
        arrays = (g.asnumpy() if hasattr(g, "asnumpy") else g for g in gradients)
        return np.concatenate([np.ravel(array) for array in arrays])

    random = np.random.default_rng(0)
    x, y = (mindspore.Tensor(random.normal(size=(12, n)).astype(np.float32)) for n in (3, 2))
    wanted = loss_and_grads(x, y)[1]
    for pieces in (2, 3):
        seen.clear()
        got = list(answer(record_call, x, y, pieces))
        sizes = [len(part) for part in seen]
        expect(f"With pieces={pieces}, listing the batch sizes", sizes, [12 // pieces] * pieces)
        if len(np.unique(np.concatenate(seen), axis=0)) < 12:
            raise Wrong("Some rows were used twice, and others never.")
        if [getattr(g, "shape", None) for g in got] != [g.shape for g in wanted]:
            raise Wrong("Return one gradient for each weight, and nothing else: not the loss.")
        if np.allclose(flatten(got), pieces * flatten(wanted), atol=2e-2):
            raise Wrong(f"That is {pieces} times too large. Each piece's loss is a mean already.")
        if not np.allclose(flatten(got), flatten(wanted), atol=2e-2):
            raise Wrong("That is not the mean of the pieces' gradients. Does each count, once?")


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
