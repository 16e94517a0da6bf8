"""gate(a, b) computes silu(a) * b, for two tensors of the same shape and dtype."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def forward_kernel(a_ptr, b_ptr, out_ptr, size, TILE: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * TILE
    for start in range(first, size, tl.num_programs(0) * TILE):
        at = start + tl.arange(0, TILE)
        mask = at < size
        a = tl.load(a_ptr + at, mask=mask).to(tl.float32)
        b = tl.load(b_ptr + at, mask=mask).to(tl.float32)
        tl.store(out_ptr + at, a * tl.sigmoid(a) * b, mask=mask)


@triton.jit
def backward_kernel(a_ptr, b_ptr, grad_ptr, grad_a_ptr, grad_b_ptr, size, TILE: tl.constexpr):
    first = tl.program_id(0).to(tl.int64) * TILE
    for start in range(first, size, tl.num_programs(0) * TILE):
        at = start + tl.arange(0, TILE)
        mask = at < size
        a = tl.load(a_ptr + at, mask=mask).to(tl.float32)
        b = tl.load(b_ptr + at, mask=mask).to(tl.float32)
        grad = tl.load(grad_ptr + at, mask=mask).to(tl.float32)
        sigmoid = tl.sigmoid(a)
        slope = sigmoid * (1 + a * (1 - sigmoid))
        tl.store(grad_a_ptr + at, grad * b * slope, mask=mask)
        tl.store(grad_b_ptr + at, grad * a * sigmoid, mask=mask)


def launch(kernel: Any, *tensors: Tensor) -> None:
    """Start at most one program for each vector core. Each loops over small tiles."""
    size, device = tensors[0].numel(), tensors[0].device
    card = triton.runtime.driver.active.utils.get_device_properties(device.index)
    programs = min(card["num_vectorcore"], triton.cdiv(size, 2048))
    with torch.npu.device(device):
        kernel[(programs,)](*tensors, size, TILE=2048)


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        a, b = a.contiguous(), b.contiguous()
        out = torch.empty_like(a)
        launch(forward_kernel, a, b, out)
        ctx.save_for_backward(a, b)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, b = ctx.saved_tensors
        grad_a, grad_b = torch.empty_like(a), torch.empty_like(b)
        launch(backward_kernel, a, b, grad.contiguous(), grad_a, grad_b)
        return grad_a, grad_b


gate = Gate.apply
