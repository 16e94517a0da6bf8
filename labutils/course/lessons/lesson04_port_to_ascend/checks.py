"""The checks of lesson 04: port the CUDA script to an Ascend."""

from collections.abc import Callable

from labutils.course.checks.exercise import expect, require_pair
from labutils.course.checks.port import PortTask
from labutils.course.checks.result import Wrong


def check_precision_for(answer: Callable[[str], tuple[object, bool]]) -> None:
    import torch

    for chips, right, why in (
        (("Ascend910B1", "Ascend910B4-1", "Ascend910B2C"), (torch.bfloat16, False), "It is an A2."),
        (("Ascend910_9391",), (torch.bfloat16, False), "It is an A3."),
        (("Ascend950",), (torch.bfloat16, False), "It is the newest."),
        (("Ascend910A", "Ascend910ProB", "Ascend310P3"), (torch.float16, True), "It has no bf16."),
        (("Ascend910B",), (torch.float16, True), "With no digit, 910B is the first generation."),
    ):
        for chip in chips:
            got = answer(chip)
            require_pair(got, "the dtype, and whether a scaler is needed")
            if not isinstance(got[0], torch.dtype):
                raise Wrong(f"Give the dtype itself, such as torch.float16, and not {got[0]!r}.")
            expect(f"precision_for({chip!r})", tuple(got), right, why)


def check_visible_devices(answer: Callable[[str], str]) -> None:
    for given, right, why in (
        ("2", "2", ""),
        ("0, 1", "0,1", "Reading stops at a space."),
        ("3,1", "1,3", "Ids that do not ascend hide every card."),
        ("10,9", "9,10", "An A3 server has sixteen chips: sort numbers, not text."),
        ("", "", "An empty list hides every card, as it did for CUDA."),
    ):
        expect(f"visible_devices({given!r})", answer(given), right, why)


class PortToAscend(PortTask):
    name = "port_to_ascend"
