"""The checks of the exercises of lesson 05."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from labutils.course.checks.exercise import Exercise, expect
from labutils.course.checks.result import Wrong

if TYPE_CHECKING:
    from mindspore import Tensor, nn
    from numpy import ndarray


def check_mindspore_block(answer: Callable[[], nn.Cell]) -> None:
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

    from labutils import parity

    original = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.LayerNorm(8))
    rewrite = nn.SequentialCell(nn.Dense(4, 8), nn.LayerNorm((8,), epsilon=1e-5))
    parity.copy_weights(original, rewrite)

    def make_sgd(parameters: Iterable[torch.Tensor]) -> object:
        return torch.optim.SGD(parameters, lr=0.1, momentum=0.9, weight_decay=0.01)

    # Small gradients, so that the decay is a large part of a step even at a card's tolerance.
    loss = (lambda output: output[0, 0] / 100,) * 2
    x = torch.linspace(-2, 2, 8).reshape(2, 4)
    result = parity.compare(original, rewrite, x, loss=loss, optimizer=(make_sgd, answer))
    if not result.ok:
        raise Wrong(f"Layer {result.first_divergence} moves differently. {result.cause}")


def check_accumulate(answer: Callable[..., Iterable[Tensor]]) -> None:
    import mindspore
    import numpy as np

    net = mindspore.nn.Dense(3, 2)
    loss_and_grads = mindspore.value_and_grad(
        lambda x, y: ((net(x) - y) ** 2).mean(), None, net.trainable_params()
    )
    seen: list[ndarray] = []

    def record_call(x: Tensor, y: Tensor) -> object:
        seen.append(x.asnumpy())
        return loss_and_grads(x, y)

    def flatten(gradients: Iterable[Tensor]) -> ndarray:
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


CHECKS = [
    Exercise(check_mindspore_block),
    Exercise(check_momentum_like_torch),
    Exercise(check_accumulate),
]
