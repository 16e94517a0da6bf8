"""Profile three parts of the model, each with its backward pass.

python profile_kernels.py DEVICE DECAY_FILE GATE_FILE
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile
from train_kernels import CHANNELS, load

TOKENS = 256
device, decay_file, gate_file = sys.argv[1:]


def measure(name: str, part: Callable[..., Tensor], *inputs: Tensor) -> str:
    gradient = torch.ones_like(part(*inputs))

    def run() -> None:
        torch.autograd.grad(part(*inputs), inputs, gradient)
        torch.get_device_module(device).synchronize()

    run()  # the first run may compile
    start = time.perf_counter()
    run()
    seconds = time.perf_counter() - start
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        run()

    operators = [event for event in profiler.events() if event.name.startswith("aten::")]
    inner = {id(child) for event in operators for child in event.cpu_children}
    calls = len(operators) - len(inner.intersection(map(id, operators)))
    # The inputs, the result, and the gradient of each.
    megabytes = 2 * sum(tensor.nbytes for tensor in (*inputs, gradient)) / 1e6
    return f"{name:6} {calls:14,} {megabytes:7.1f} MB {seconds:9.4f} s"


def make(*shape: int) -> Tensor:
    return torch.rand(shape).to(device).requires_grad_()


def norm(x: Tensor, weight: Tensor) -> Tensor:
    return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)


narrow, wide = (8, TOKENS, CHANNELS), (8, TOKENS, 2 * CHANNELS)
rows = [
    measure("decay", load(decay_file, "decay"), make(*narrow), make(CHANNELS)),
    measure("norm", norm, make(*narrow), make(CHANNELS)),
    measure("gate", load(gate_file, "gate"), make(*wide), make(*wide)),
]
print(f"{'part':6} {'operator calls':>14} {'data':>10} {'time':>11}", *rows, sep="\n")
