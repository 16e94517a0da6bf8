"""The original `decay`: a CUDA extension, wrapped for autograd. Its source is decay_cuda.cu."""

from typing import Any

import decay_cuda
import torch
from torch import Tensor


class Decay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: Tensor) -> Tensor:
        h = decay_cuda.forward(x, rate)
        ctx.save_for_backward(h, rate)
        return h

    @staticmethod
    def backward(ctx: Any, grad_h: Tensor) -> tuple[Tensor, Tensor]:
        h, rate = ctx.saved_tensors
        return decay_cuda.backward(grad_h, h, rate)


decay = Decay.apply
