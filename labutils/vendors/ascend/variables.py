"""The values of Ascend's environment variables."""

import math
import re

from labutils import variables
from labutils.vendors.ascend import TARGET

VISIBLE = "ASCEND_RT_VISIBLE_DEVICES"


def sort_ids(value: str) -> str | None:
    ids = variables.parse_visible_ids(value)
    return None if ids is None else ",".join(map(str, sorted(set(ids))))


def convert_to_megabytes(value: str) -> str | None:
    if not re.fullmatch("[0-9]{1,18}", value):
        return None
    return str(max(1, math.ceil(int(value) / 2**20)))


def filter_allocator_options(value: str) -> str | None:
    """Keep the options that torch_npu takes. It raises on any other, and on one combination.

    The rules are those of csrc/core/npu/NPUAllocatorConfig.cpp in Ascend/pytorch.
    """
    options = re.findall(r"(\w+):(\[[^\]]*\]|[^,]*)", value.replace(" ", ""))
    allowed = set(variables.load_variable_table(TARGET).allocator_options)
    if ("expandable_segments", "True") in options:
        allowed -= {"max_split_size_mb", "garbage_collection_threshold"}
    return ",".join(f"{key}:{setting}" for key, setting in options if key in allowed) or None


def count_visible(setting: str, present: float) -> tuple[int, str | None]:
    """Count the devices present that this value of `VISIBLE` leaves, and say what is wrong with it.

    The rules are those of npu/__init__.py in torch-npu 2.13.
    """
    readable = re.split("[^0-9,]", setting)[0]
    ids: list[int] = []
    for part in readable.split(","):
        if not part:
            break
        number = int(part[:18])
        if ids and number <= ids[-1]:
            return 0, "is not in ascending order, which hides every device"
        if number >= present:
            return len(ids), f"names device {number}, but ids count from 0 over the {present} here"
        ids.append(number)
    if not ids:
        return 0, "hides every device"
    return len(ids), None if readable == setting else f"is read only as far as {readable!r}"
