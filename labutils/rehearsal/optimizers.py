"""The vendors' fused optimisers: their arguments and defaults, on PyTorch's arithmetic."""

from typing import Any

import torch

from labutils.rehearsal.device.card import current
from labutils.rehearsal.stand_in import not_modelled

__all__ = ["FusedAdamW", "FusedSGD", "NpuFusedAdam", "NpuFusedAdamW", "NpuFusedSGD"]


class FusedAdamW(torch.optim.AdamW):
    """Intel's."""

    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        bias_correction: bool = True,
        moments_dtype: Any = None,
    ) -> None:
        if not bias_correction or moments_dtype is not None:
            raise NotImplementedError(not_modelled("FusedAdamW's bias_correction or moments_dtype"))
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        self.register_step_post_hook(lambda *_: current().wait())  # it marks a step by itself


class FusedSGD(torch.optim.SGD):
    """Intel's. `weight_decay` comes before `dampening`, the reverse of PyTorch's order."""

    def __init__(
        self,
        params: Any,
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        dampening: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, momentum, dampening, weight_decay, nesterov)


class _KeepsGradients(torch.optim.Optimizer):
    """Huawei's optimisers join all gradients in one buffer, so they cannot be dropped."""

    def zero_grad(self, set_to_none: bool = False) -> None:
        if set_to_none:
            raise ValueError("set_to_none is not supported in fused optimizers")
        super().zero_grad(set_to_none=False)

    def clip_grad_norm_fused_(self, max_norm: float, norm_type: float = 2) -> torch.Tensor:
        parameters = [p for group in self.param_groups for p in group["params"]]
        return torch.nn.utils.clip_grad_norm_(parameters, max_norm, norm_type)


class NpuFusedAdam(_KeepsGradients, torch.optim.Adam):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad)


class NpuFusedAdamW(_KeepsGradients, torch.optim.AdamW):
    def __init__(
        self,
        params: Any,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
    ) -> None:
        super().__init__(params, lr, betas, eps, weight_decay, amsgrad)


class NpuFusedSGD(_KeepsGradients, torch.optim.SGD):
    def __init__(
        self,
        params: Any,
        lr: float,
        momentum: float = 0.0,
        dampening: float = 0.0,
        weight_decay: float = 0.0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, momentum, dampening, weight_decay, nesterov)
