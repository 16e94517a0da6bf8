"""The two functions of the CUDA extension, in plain PyTorch.

x, h and their gradients have the axes (batch, tokens, channels).
rate and its gradient have the axis (channels).
"""

import torch
from torch import Tensor


def forward(x: Tensor, rate: Tensor) -> Tensor:
    """Return h."""
    h = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
    # Fill h, as forward_kernel does.
    return h


def backward(grad_h: Tensor, h: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradients of x and rate."""
    grad_x = torch.zeros(h.shape, dtype=h.dtype, device=h.device)
    grad_rate = torch.zeros_like(rate)
    # Fill both, as backward_kernel does.
    return grad_x, grad_rate
