"""`hpex.optimizers`: Intel's arguments and defaults, on PyTorch's arithmetic."""

import torch
from torch.optim.optimizer import ParamsT

from labutils.rehearsal.device.card import current
from labutils.rehearsal.stand_in import raise_not_modelled


class FusedAdamW(torch.optim.AdamW):
    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.0,
        bias_correction: bool = True,
        moments_dtype: object = None,
    ) -> None:
        if not bias_correction or moments_dtype is not None:
            raise_not_modelled("FusedAdamW's bias_correction or moments_dtype")
        super().__init__(params, lr=lr, betas=betas, eps=eps, weight_decay=weight_decay)
        self.register_step_post_hook(lambda *_: current().synchronize())  # it marks a step itself


class FusedSGD(torch.optim.SGD):
    """`weight_decay` comes before `dampening`, the reverse of PyTorch's order."""

    def __init__(
        self,
        params: ParamsT,
        lr: float,
        momentum: float = 0,
        weight_decay: float = 0,
        dampening: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, momentum, dampening, weight_decay, nesterov)


@torch.no_grad()
def optimizer_adamw(
    gradients: list[torch.Tensor],
    weights: list[torch.Tensor],
    means: list[torch.Tensor],
    squares: list[torch.Tensor],
    negative_step: torch.Tensor,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay_factor: torch.Tensor | float,
    has_decay: bool = True,
) -> None:
    """The bridge's kernel, which DeepSpeed's Adam calls. The caller corrects the step for bias."""
    for gradient, weight, mean, square in zip(gradients, weights, means, squares, strict=True):
        mean.lerp_(gradient, 1 - beta1)
        square.lerp_(gradient.square(), 1 - beta2)
        if has_decay:
            weight.mul_(decay_factor)
        weight.add_(negative_step.squeeze() * mean / (square.sqrt() + epsilon))
