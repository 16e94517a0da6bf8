"""gate(a, b) computes silu(a) * b, for two tensors of the same shape and dtype."""

import torch
from torch import Tensor


@torch.compile(backend="hpu_backend", fullgraph=True)
def gate(a: Tensor, b: Tensor) -> Tensor:
    return (torch.nn.functional.silu(a.float()) * b.float()).to(a.dtype)
