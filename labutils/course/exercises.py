"""Checks for the exercises. Each runs the reader's answer, and accepts any right one."""

import itertools
from collections.abc import Callable
from typing import Any

from labutils.errors import one_of


class Wrong(Exception):
    """What is wrong with an answer, in words for the reader."""


def _expect(call: str, got: Any, wanted: Any, why: str = "") -> None:
    if got != wanted:
        raise Wrong(f"{call} gave {got!r}, where {wanted!r} is right. {why}".strip())


def what_a_rehearsal_proves(answer: dict[str, bool | None]) -> None:
    truth = {
        "a .cuda() is left in the script": (True, "It fails in a rehearsal, as on the card."),
        "the model fits in the card's memory": (False, "A rehearsal's memory is the host's."),
        "two ranks find each other": (True, "The ranks and the launcher are real."),
        "a step is faster than on my GPU": (False, "Every time in a rehearsal is the CPU's."),
        "every operator has a kernel on the card": (False, "A rehearsal uses the CPU's kernels."),
    }
    if any(answer.get(question) is None for question in truth):
        raise NotImplementedError
    for question, (right, why) in truth.items():
        if bool(answer[question]) != right:
            raise Wrong(f"Think again about {question!r}. {why}")


def cards_in(answer: Callable[[list[tuple[str, str]]], set[str]]) -> None:
    for slots, right, why in (
        ([], set(), ""),
        ([("8086", "1237"), ("1da3", "1020"), ("1da3", "1020")], {"hpu"}, "That is a Gaudi 2."),
        ([("19e5", "d802")], {"npu"}, "That is an Ascend A2."),
        ([("19e5", "a222")], set(), "Huawei makes network cards and bridges too."),
        ([("1da3", "0001")], set(), "That is a Goya, which is no Gaudi."),
        ([("8086", "1020")], set(), "A device id means something only with its vendor's."),
        ([("1da3", "1060"), ("19e5", "d803")], {"hpu", "npu"}, ""),
    ):
        _expect(f"cards_in({slots})", set(answer(slots)), right, why)


def to_device(answer: Callable[[Any, Any], Any]) -> None:
    import torch

    # "meta" is a device that every machine has, and it is not the CPU.
    moved = answer(torch.ones(2), torch.device("meta"))
    _expect("For one tensor, the device", str(getattr(moved, "device", None)), "meta")
    batch = {"image": torch.ones(2), "extra": [torch.ones(1), {"mask": torch.ones(1)}], "id": "a7"}
    moved = answer(batch, torch.device("meta"))
    tensors = [moved["image"], moved["extra"][0], moved["extra"][1]["mask"]]
    _expect("For a nested batch, the devices", [t.device.type for t in tensors], ["meta"] * 3)
    _expect("For a nested batch, 'id'", moved["id"], "a7", "Leave other values as they are.")


def lazy_step(answer: Callable[..., Any]) -> None:
    import torch

    calls: list[str] = []
    model = torch.nn.Linear(3, 2)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model.weight.register_post_accumulate_grad_hook(lambda _: calls.append("backward"))
    optimizer.register_step_post_hook(lambda *_: calls.append("step"))
    answer(model, optimizer, torch.ones(4, 3), torch.zeros(4).long(), lambda: calls.append("mark"))
    if calls == ["backward", "step"]:
        raise NotImplementedError
    _expect("The order of calls", calls, ["backward", "mark", "step", "mark"])


def pad_batch(answer: Callable[..., Any]) -> None:
    import torch
    from torch.nn.functional import cross_entropy

    generator = torch.Generator().manual_seed(0)
    weight = torch.randn(64, 10, generator=generator)
    for count in (5, 8):
        images, labels = torch.randn(count, 1, 8, 8, generator=generator), torch.arange(count)
        padded, padded_labels = answer(images, labels, 8)
        shapes = tuple(padded.shape), tuple(padded_labels.shape)
        _expect(f"For {count} images padded to 8, the shapes", shapes, ((8, 1, 8, 8), (8,)))
        before = cross_entropy(images.flatten(1) @ weight, labels)
        after = cross_entropy(padded.flatten(1) @ weight, padded_labels)
        if not torch.allclose(before, after):
            raise Wrong(
                f"Padding moved the loss from {before:.3f} to {after:.3f}. It must not count."
            )


def precision_for(answer: Callable[[str], tuple[Any, bool]]) -> None:
    import torch

    for chips, right, why in (
        (("Ascend910B1", "Ascend910B4-1", "Ascend910B2C"), (torch.bfloat16, False), "It is an A2."),
        (("Ascend910_9391",), (torch.bfloat16, False), "It is an A3."),
        (("Ascend950",), (torch.bfloat16, False), "It is the newest."),
        (("Ascend910A", "Ascend910ProB", "Ascend310P3"), (torch.float16, True), "It has no bf16."),
        (("Ascend910B",), (torch.float16, True), "With no digit, 910B is the first generation."),
    ):
        for chip in chips:
            _expect(f"precision_for({chip!r})", tuple(answer(chip)), right, why)


def mindspore_block(answer: Callable[[], Any]) -> None:
    import mindspore
    import numpy as np
    import torch

    nn = torch.nn
    original = nn.Sequential(nn.Conv2d(1, 4, 3), nn.LeakyReLU(), nn.MaxPool2d(2))
    twin = answer()
    random = np.random.default_rng(0)
    ours, theirs = list(original.parameters()), twin.trainable_params()
    shapes = [tuple(p.shape) for p in theirs]
    _expect("The parameters' shapes", shapes, [tuple(p.shape) for p in ours], "Is there a bias?")
    for parameter, other in zip(ours, theirs, strict=True):
        values = random.normal(size=parameter.shape).astype(np.float32)
        parameter.data = torch.tensor(values)
        other.set_data(mindspore.Tensor(values))
    images = random.normal(size=(4, 1, 8, 8)).astype(np.float32)
    wanted = original(torch.tensor(images)).detach().numpy()
    got = twin(mindspore.Tensor(images)).asnumpy()
    _expect("The output's shape", got.shape, wanted.shape, "Look at the padding and the stride.")
    if not np.allclose(got, wanted, atol=2e-2):  # loose enough for a card's HF32
        raise Wrong("The shape is right, but the values differ. Look at the activation's slope.")


def read_ranks(answer: Callable[[dict[str, str]], tuple[int, int, int]]) -> None:
    torchrun = {"RANK": "11", "WORLD_SIZE": "16", "LOCAL_RANK": "3"}
    mpirun = {
        "OMPI_COMM_WORLD_RANK": "9",
        "OMPI_COMM_WORLD_SIZE": "12",
        "OMPI_COMM_WORLD_LOCAL_RANK": "1",
    }
    for name, variables, right in (
        ("torchrun", torchrun, (11, 16, 3)),
        ("mpirun", mpirun, (9, 12, 1)),
        ("no launcher", {"HOME": "somewhere"}, (0, 1, 0)),
        ("torchrun started by mpirun", {**mpirun, **torchrun}, (11, 16, 3)),
    ):
        _expect(f"Under {name}, read_ranks", tuple(answer(variables)), right)


def busy_time(answer: Callable[[list[tuple[int, int]]], float]) -> None:
    pieces = [(0, 4), (6, 12), (2, 5), (7, 8), (10, 13)]
    cases = (list(c) for size in range(4) for c in itertools.permutations(pieces, size))
    for spans in cases:
        covered = {tick for start, end in spans for tick in range(start, end)}
        _expect(f"busy_time({spans})", answer(list(spans)), len(covered))


CHECKS: dict[str, Callable[[Any], None]] = {
    check.__name__: check
    for check in (
        what_a_rehearsal_proves,
        cards_in,
        to_device,
        lazy_step,
        pad_batch,
        precision_for,
        mindspore_block,
        read_ranks,
        busy_time,
    )
}


def verdict(exercise: str, answer: Any) -> str:
    check = CHECKS[one_of("exercise", exercise, CHECKS)]
    try:
        check(answer)
    except NotImplementedError:
        return "○ Not solved yet. Edit the cell and run it again; a hint is folded below."
    except Wrong as wrong:
        return f"✗ {wrong}"
    except (Exception, SystemExit) as error:
        return f"✗ Trying your answer raised {type(error).__name__}: {error}"
    return "✓ Right."
