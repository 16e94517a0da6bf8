"""A port of reference.py, in which each part is written in the style of a fused operator."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

ROWS, WIDTH, HEADS, HEAD_WIDTH = 8, 32, 2, 16
CONFIG = {"lr": 3e-3, "beta1": 0.8, "beta2": 0.95, "decay": 0.1, "smoothing": 0.05, "eps": 1e-6}


# These functions replace a vendor's kernels with plain PyTorch, so the file runs on any target.


def rotary_mul(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def fusion_attention(q: Tensor, k: Tensor, v: Tensor, hidden: Tensor, scale: float) -> Tensor:
    return (q @ k.mT * scale).masked_fill(hidden, -torch.inf).softmax(-1) @ v


def swiglu(x: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return x[..., :half].sigmoid() * x[..., :half] * x[..., half:]


class Standardise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        centred = x - x.sum(-1, keepdim=True) / x.shape[-1]
        spread = centred.norm(dim=-1, keepdim=True) / (x.shape[-1] - 1) ** 0.5
        return centred / (1 + spread)


class Norm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        mean_square = wide.square().mean(-1, keepdim=True)
        return (wide * (mean_square + CONFIG["eps"]).rsqrt()).to(x.dtype) * self.weight


class Rotary(nn.Module):
    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        speeds = 1 / 100 ** (torch.arange(HEAD_WIDTH // 2) * 2 / HEAD_WIDTH)
        angles = torch.arange(ROWS)[:, None] * speeds.repeat(2)
        self.register_buffer("table", torch.stack([angles.cos(), angles.sin()]), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return rotary_mul(x, *self.table)


class Attention(nn.Module):
    hidden: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.rotary = nn.Linear(WIDTH, 3 * WIDTH), Rotary()
        above = torch.ones(ROWS, ROWS, dtype=torch.bool).triu(3)
        self.register_buffer("hidden", above | above.T, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv(x).split(WIDTH, -1)
        q, k, v = (part.view(-1, ROWS, HEADS, HEAD_WIDTH).transpose(1, 2) for part in parts)
        heads = fusion_attention(self.rotary(q), self.rotary(k), v, self.hidden, HEAD_WIDTH**-0.5)
        return heads.transpose(1, 2).reshape(x.shape)


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate_up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(swiglu(self.gate_up(x)))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.standardise, self.embed = Standardise(), nn.Linear(8, WIDTH)
        self.norm1, self.attention = Norm(), Attention()
        self.norm2, self.feed_forward = Norm(), FeedForward()
        self.head = nn.Linear(ROWS * WIDTH, 10)

    def forward(self, images: Tensor) -> Tensor:
        x = self.embed(self.standardise(images))
        for norm, layer in ((self.norm1, self.attention), (self.norm2, self.feed_forward)):
            x = layer(norm(x)) + x
        return self.head(x.reshape(len(x), -1))


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    surprise = -logits.float().log_softmax(-1)
    of_label, of_all = surprise.gather(1, labels[:, None]).mean(), surprise.mean()
    return (1 - CONFIG["smoothing"]) * of_label + CONFIG["smoothing"] * of_all


def optimizer(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    betas = CONFIG["beta1"], CONFIG["beta2"]
    group = {"params": list(parameters), "betas": betas, "weight_decay": CONFIG["decay"]}
    return torch.optim.AdamW([group], lr=CONFIG["lr"])
