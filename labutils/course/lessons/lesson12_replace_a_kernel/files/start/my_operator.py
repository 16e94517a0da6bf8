"""The operator `decay`, for every device.

decay_plain has forward(x, rate) and backward(grad_h, h, rate).
It is a copy of your my_decay.py if that has passed, or else of our solution.
The extension decay_cuda has the same two functions, but only GPU machines have it.
"""

import decay_plain
import torch
from torch import Tensor


@torch.library.custom_op("course::decay", mutates_args=())
def decay(x: Tensor, rate: Tensor) -> Tensor:
    return decay_plain.forward(x, rate)


@torch.library.custom_op("course::decay_backward", mutates_args=())
def decay_backward(grad_h: Tensor, h: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    return decay_plain.backward(grad_h, h, rate)


# Register the gradient of decay.

# Register a fake kernel for each operator.

# Register a CUDA kernel for each operator.
