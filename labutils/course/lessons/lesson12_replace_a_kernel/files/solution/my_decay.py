"""The two functions of the CUDA extension, in plain PyTorch.

x, h and their gradients have the axes (batch, tokens, channels).
rate and its gradient have the axis (channels).
"""

import torch
from torch import Tensor


def forward(x: Tensor, rate: Tensor) -> Tensor:
    """Return h."""
    h = torch.zeros(x.shape, dtype=x.dtype, device=x.device)
    state = torch.zeros_like(x[:, 0], dtype=rate.dtype)
    for t in range(x.shape[1]):
        state = rate * state + x[:, t]
        h[:, t] = state
    return h


def backward(grad_h: Tensor, h: Tensor, rate: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gradients of x and rate."""
    grad_x = torch.zeros(h.shape, dtype=h.dtype, device=h.device)
    grad_rate = torch.zeros_like(rate)
    state = torch.zeros_like(h[:, 0], dtype=rate.dtype)
    for t in reversed(range(h.shape[1])):
        state = rate * state + grad_h[:, t]
        grad_x[:, t] = state
        if t > 0:
            grad_rate += (state * h[:, t - 1]).sum(0)
    return grad_x, grad_rate
