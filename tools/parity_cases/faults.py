"""Faults, each of which is planted in one module."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from parity_cases.copies import is_norm, normalize, replace_forward

Planter = Callable[[nn.Module], None]


class Fault(NamedTuple):
    fits: Callable[[Any], bool]
    plant: Callable[[nn.Module], nn.Module | None]
    """Changes the module, or returns another to take its place."""
    backward: bool = False
    """Does it show only in gradients?"""


def _is_activation(module: nn.Module) -> bool:
    return type(module).__name__.endswith(("Activation", "ReLU"))


def _is_product(module: nn.Module) -> bool:
    return type(module).__name__ in ("Linear", "Conv1D", "Conv2d")


def _has_bias(module: nn.Module) -> bool:
    return (_is_product(module) or is_norm(module)) and getattr(module, "bias", None) is not None


def _is_attention(module: nn.Module) -> bool:
    return hasattr(module, "scaling") and type(module).__name__.endswith("Attention")


def _is_block(module: nn.Module) -> bool:
    names = ("DecoderLayer", "GPT2Block", "ViTLayer", "BasicLayer", "NeoXLayer", "ConvNextLayer")
    return type(module).__name__.endswith(names)


def _wrap_forward(change: Callable[..., Tensor]) -> Planter:
    """Plant `change(x, forward)`, where `forward` is what the module did with `x` before."""

    def plant(module: nn.Module) -> None:
        before = module.forward
        replace_forward(module, lambda _, x, *a, **k: change(x, lambda x: before(x, *a, **k)))

    return plant


def _set_forward(function: Callable[..., Tensor]) -> Planter:
    return lambda module: replace_forward(module, function)


def _change_weight(change: Callable[[Tensor], Tensor], name: str = "weight") -> Planter:
    return lambda module: setattr(getattr(module, name), "data", change(getattr(module, name).data))


def _change_attribute(name: str, change: Callable[..., object]) -> Planter:
    return lambda module: setattr(module, name, change(getattr(module, name)))


def _with_gradient_of(value: Tensor, other: Tensor) -> Tensor:
    return value.detach() + (other - other.detach()).to(value.dtype)


def _remove_mask(attention: Any) -> None:
    attention.is_causal, before = False, attention.forward
    replace_forward(attention, lambda _, *a, **k: before(*a, **{**k, "attention_mask": None}))


def _round_to_8_bits(weight: Tensor) -> Tensor:
    return weight.float().to(torch.float8_e4m3fn).to(weight.dtype)


def _zero_last(y: Tensor, axis: int) -> Tensor:
    return y.index_fill(axis, torch.tensor([y.shape[axis] - 1], device=y.device), 0)


FAULTS = {
    "another activation": Fault(
        _is_activation, lambda m: nn.GELU() if "SiLU" in type(m).__name__ else nn.SiLU()
    ),
    "tenfold epsilon": Fault(
        lambda m: hasattr(m, "variance_epsilon"),
        _change_attribute("variance_epsilon", lambda eps: eps * 10),
    ),
    "weights 3% larger": Fault(_is_product, _change_weight(lambda w: w * 1.03)),
    "no bias": Fault(_has_bias, _change_weight(torch.zeros_like, "bias")),
    "attention scale of 1": Fault(_is_attention, _change_attribute("scaling", lambda _: 1.0)),
    "no causal mask": Fault(lambda m: _is_attention(m) and m.is_causal, _remove_mask),
    "skip 5% weaker": Fault(_is_block, _wrap_forward(lambda x, f: f(x) - 0.05 * x)),
    "running statistics used": Fault(
        lambda m: isinstance(m, nn.BatchNorm2d),
        _set_forward(lambda m, x: F.batch_norm(x, m.running_mean, m.running_var, m.weight, m.bias)),
    ),
    "detached": Fault(
        _is_activation, _wrap_forward(lambda x, f: f(x.detach()) + 0 * x), backward=True
    ),
    "gradient 10% larger": Fault(
        _is_activation, _wrap_forward(lambda x, f: f(_with_gradient_of(x, 1.1 * x))), backward=True
    ),
    "leaky activation": Fault(_is_activation, lambda _: nn.LeakyReLU(0.1)),
    "clipped activation": Fault(
        _is_activation, _wrap_forward(lambda x, f: f(x.clamp(max=0.5 * float(x.detach().max()))))
    ),
    "weights in 8 bits": Fault(_is_product, _change_weight(_round_to_8_bits)),
    "two rows swapped": Fault(_is_product, _change_weight(lambda w: w[[1, 0, *range(2, len(w))]])),
    "bias added twice": Fault(_has_bias, _change_weight(lambda b: 2 * b, "bias")),
    "last position lost": Fault(_is_product, _wrap_forward(lambda x, f: _zero_last(f(x), 0))),
    "last channel lost": Fault(is_norm, _wrap_forward(lambda x, f: _zero_last(f(x), -1))),
    "mean not subtracted": Fault(
        lambda m: is_norm(m) and isinstance(m, nn.LayerNorm),
        _set_forward(lambda m, x: normalize(m, x, centre=False)),
    ),
    "attention scale halved": Fault(
        _is_attention, _change_attribute("scaling", lambda scale: scale / 2)
    ),
    "another rotary base": Fault(
        lambda m: hasattr(m, "inv_freq"), _change_attribute("inv_freq", lambda f: f**1.2)
    ),
    "padding by reflection": Fault(
        lambda m: isinstance(m, nn.Conv2d) and m.kernel_size == (3, 3),
        _change_attribute("padding_mode", lambda _: "reflect"),
    ),
    "input shifted": Fault(_is_block, _wrap_forward(lambda x, f: f(x.roll(1, -2)))),
    "gradient of a ReLU": Fault(
        lambda m: type(m).__name__.endswith("Activation"),
        _wrap_forward(lambda x, f: _with_gradient_of(f(x), x.relu())),
        backward=True,
    ),
    "no gradient through the variance": Fault(
        is_norm, _set_forward(lambda m, x: normalize(m, x, cut=True)), backward=True
    ),
    "gradient halved": Fault(
        _is_product, _wrap_forward(lambda x, f: _with_gradient_of(f(x), f(x) / 2)), backward=True
    ),
}
