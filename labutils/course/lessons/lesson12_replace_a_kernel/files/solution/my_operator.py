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


def save(ctx, inputs, output):
    ctx.save_for_backward(output, inputs[1])


def differentiate(ctx, grad_h):
    h, rate = ctx.saved_tensors
    return decay_backward(grad_h, h, rate)


decay.register_autograd(differentiate, setup_context=save)


@decay.register_fake
def _(x, rate):
    return x.new_empty(x.shape)


@decay_backward.register_fake
def _(grad_h, h, rate):
    return h.new_empty(h.shape), rate.new_empty(rate.shape)


@decay.register_kernel("cuda")
def _(x, rate):
    import decay_cuda

    return decay_cuda.forward(x, rate)


@decay_backward.register_kernel("cuda")
def _(grad_h, h, rate):
    import decay_cuda

    return decay_cuda.backward(grad_h, h, rate)
