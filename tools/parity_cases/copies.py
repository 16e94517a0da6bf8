"""Rewrites that compute the same function, and round differently."""

import types
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def replace_forward(module: nn.Module, forward: Callable[..., object]) -> None:
    module.forward = types.MethodType(forward, module)  # type: ignore[method-assign]


def is_norm(module: nn.Module) -> bool:
    """Is it a LayerNorm or RMSNorm over the last axis?"""
    last_axis = getattr(module, "data_format", "channels_last") == "channels_last"
    return last_axis and type(module).__name__.endswith(("LayerNorm", "RMSNorm"))


def normalize(
    norm: Any, x: Tensor, *, eps: float = 1, centre: bool = True, cut: bool = False
) -> Tensor:
    """Compute the norm, step by step in the dtype of `x`. The keywords are for planting faults."""
    weight = 1 + norm.weight.float() if "Gemma" in type(norm).__name__ else norm.weight
    if isinstance(norm, nn.LayerNorm) and centre:
        x = x - x.mean(-1, keepdim=True)
    epsilon = eps * (getattr(norm, "variance_epsilon", None) or norm.eps)
    scale = (x.float().square().mean(-1, keepdim=True) + epsilon).rsqrt().to(x.dtype)
    result = x * (scale.detach() if cut else scale) * weight.to(x.dtype)
    return result + norm.bias.to(x.dtype) if isinstance(norm, nn.LayerNorm) else result


def swap_attention(model: Any) -> None:
    if model._supports_sdpa:
        other = "eager" if model.config._attn_implementation == "sdpa" else "sdpa"
        model.set_attn_implementation(other)


def fuse_norms(model: nn.Module) -> None:
    for norm in filter(is_norm, model.modules()):
        replace_forward(norm, lambda self, x: normalize(self, x.float()).to(x.dtype))


def unfuse_norms(model: nn.Module) -> None:
    def batch_norm(self: nn.BatchNorm2d, x: Tensor) -> Tensor:
        nn.BatchNorm2d.forward(self, x.detach())  # for the running statistics
        variance, mean = torch.var_mean(x, (0, 2, 3), correction=0, keepdim=True)
        weight, bias = (p.to(x.dtype)[:, None, None] for p in (self.weight, self.bias))
        return (x - mean) * (variance + self.eps).rsqrt() * weight + bias

    for module in model.modules():
        if is_norm(module):
            replace_forward(module, normalize)
        elif isinstance(module, nn.BatchNorm2d):
            replace_forward(module, batch_norm)


def split_sums(model: nn.Module) -> None:
    """Each product is summed in two halves, as when a layer is split over two devices."""

    def split(self: Any, x: Tensor) -> Tensor:
        linear = isinstance(self, nn.Linear)
        product = F.linear if linear else lambda x, w: self._conv_forward(x, w, None)
        halves = zip(x.chunk(2, -1 if linear else 1), self.weight.chunk(2, 1), strict=True)
        first, second = (product(*half) for half in halves)
        if self.bias is None:
            return first + second
        return first + second + (self.bias if linear else self.bias[:, None, None]).to(first.dtype)

    for module in model.modules():
        if type(module) is nn.Linear or (type(module) is nn.Conv2d and module.groups == 1):
            replace_forward(module, split)


def widen_activations(model: nn.Module) -> None:
    """Activations keep float32 inside, as a fused kernel does."""

    def wide(self: nn.Module, x: Tensor) -> Tensor:
        return type(self).forward(self, x.float()).to(x.dtype)

    for module in model.modules():
        if type(module).__name__.endswith("Activation"):
            replace_forward(module, wide)


REWRITES = [swap_attention, fuse_norms, unfuse_norms, split_sums, widen_activations]
