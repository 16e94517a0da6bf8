"""The checks of lesson 03: port the CUDA script to a Gaudi."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from labutils.course.checks.exercise import WrongBehaviour, expect, require_pair
from labutils.course.checks.port import PortTask
from labutils.course.checks.result import Wrong

if TYPE_CHECKING:
    from torch import Tensor


def check_lazy_step(answer: Callable[..., object]) -> None:
    import torch

    calls: list[str] = []
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0)  # so that each gradient is the same
    model.weight.register_post_accumulate_grad_hook(lambda _: calls.append("backward"))
    optimizer.register_step_post_hook(lambda *_: calls.append("step"))
    gradients: list[torch.Tensor] = []
    model.weight.register_post_accumulate_grad_hook(lambda w: gradients.append(w.grad.clone()))
    given = model, optimizer, torch.ones(4, 3), torch.zeros(4).long(), lambda: calls.append("mark")
    answer(*given)
    if calls == ["backward", "step"]:
        raise NotImplementedError
    work = [call for call in calls if call != "mark"]
    if work != ["backward", "step"]:
        raise WrongBehaviour(f"It needs one backward pass and then one step, and it made {work}.")
    for call, words in (("backward", "loss.backward()"), ("step", "optimizer.step()")):
        if (call, "mark") not in itertools.pairwise(calls):
            raise WrongBehaviour(f"There is no call of mark_step() after {words}.")
    answer(*given)
    if not torch.allclose(gradients[0], gradients[-1]):
        raise WrongBehaviour("The second step adds to the first one's gradients. Keep zero_grad().")


def _leaves_the_device(answer: Callable[..., tuple[Tensor, Tensor]]) -> bool:
    """Say whether padding made on the CPU meets, or replaces, a batch that is elsewhere."""
    import torch
    from torch._subclasses import FakeTensorMode

    with FakeTensorMode(allow_non_fake_inputs=True):
        images, labels = torch.ones(5, 1, 8, 8, device="meta"), torch.arange(5, device="meta")
        try:
            return any(tensor.device != images.device for tensor in answer(images, labels, 8))
        except Exception as error:  # a right answer may read values, and these tensors have none
            return "two devices" in str(error) or "two different devices" in str(error)


def check_pad_batch(answer: Callable[..., tuple[Tensor, Tensor]]) -> None:
    import torch
    from torch.nn.functional import cross_entropy

    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(64, 10, generator=generator)
    for count in (5, 8):
        images, labels = torch.randn(count, 1, 8, 8, generator=generator), torch.arange(count)
        got = answer(images, labels, 8)
        require_pair(got, "the images, and the labels")
        padded, padded_labels = got
        shapes = tuple(padded.shape), tuple(padded_labels.shape)
        expect(f"For {count} images padded to 8, the shapes", shapes, ((8, 1, 8, 8), (8,)))
        expect("The labels' dtype", padded_labels.dtype, labels.dtype, "Classes are whole numbers.")
        if not all(label == -100 or 0 <= label < 10 for label in padded_labels.tolist()):
            raise Wrong(f"cross_entropy refuses the labels {padded_labels.tolist()}.")
        before = cross_entropy(images.flatten(1) @ weight, labels)
        after = cross_entropy(padded.flatten(1) @ weight, padded_labels)
        if not torch.allclose(before, after):
            raise Wrong(
                f"Padding moved the loss from {before:.3f} to {after:.3f}. It must not count."
            )
    if _leaves_the_device(answer):
        raise Wrong("That works on the CPU alone. Make the padding on the device of the batch.")


class PortToGaudi(PortTask):
    name = "port_to_gaudi"
