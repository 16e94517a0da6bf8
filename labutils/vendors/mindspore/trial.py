"""The doctor's trial computation, which its child runs by path. This imports nothing of ours."""

import importlib
from collections.abc import Callable


def try_device(name: str, send: Callable[..., None]) -> None:
    send(name, stage="framework")
    mindspore = importlib.import_module("mindspore")
    send(name, stage="plugin")
    if hasattr(mindspore, "set_device"):
        mindspore.set_device("Ascend")
    else:
        mindspore.set_context(device_target="Ascend")
    send(name, stage="compute")
    ones = mindspore.ops.ones((4, 4), mindspore.float32)
    if float((ones @ ones).sum()) != 64:
        return send(name, failure="wrong result", error="a small matrix product came out wrong")
    send(name, cards=1, device="MindSpore on Ascend")
