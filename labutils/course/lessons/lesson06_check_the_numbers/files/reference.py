"""The original: a small transformer that reads a digit as eight rows of eight pixels."""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch import Tensor, nn

ROWS, WIDTH, HEADS, HEAD_WIDTH = 8, 32, 2, 16


class Standardise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1)


class Rotary(nn.Module):
    """Rotates channels i and i + 8 of each head by an angle that grows with the row number."""

    def forward(self, x: Tensor) -> Tensor:
        speeds = 100 ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        angles = torch.outer(torch.arange(ROWS), speeds)
        cos, sin = angles.cos().to(x), angles.sin().to(x)
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class Attention(nn.Module):
    """Each row may attend to the rows that are at most two rows away."""

    def __init__(self, attend: Callable[..., Tensor]) -> None:
        super().__init__()
        self.attend = attend
        self.qkv, self.rotary = nn.Linear(WIDTH, 3 * WIDTH), Rotary()

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        rows = torch.arange(ROWS, device=x.device)
        near = (rows - rows[:, None]).abs() <= 2
        return self.attend(self.rotary(q), self.rotary(k), v, near).transpose(1, 2).flatten(2)


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate_up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        gate, up = self.gate_up(x).chunk(2, -1)
        return self.down(F.silu(gate) * up)


class Model(nn.Module):
    def __init__(self, attend: Callable[..., Tensor]) -> None:
        super().__init__()
        self.standardise, self.embed = Standardise(), nn.Linear(8, WIDTH)
        self.norm1, self.attention = nn.RMSNorm(WIDTH, eps=1e-6), Attention(attend)
        self.norm2, self.feed_forward = nn.RMSNorm(WIDTH, eps=1e-6), FeedForward()
        self.head = nn.Linear(ROWS * WIDTH, 10)

    def forward(self, images: Tensor) -> Tensor:
        x = self.embed(self.standardise(images))
        x = x + self.attention(self.norm1(x))
        x = x + self.feed_forward(self.norm2(x))
        return self.head(x.flatten(1))


def build(attend: Callable[..., Tensor] = F.scaled_dot_product_attention, seed: int = 0) -> Model:
    torch.manual_seed(seed)
    return Model(attend)


def loss(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits, labels, label_smoothing=0.05)


def optimizer(parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
    return torch.optim.AdamW(parameters, lr=3e-3, betas=(0.8, 0.95), weight_decay=0.1)


def digits() -> tuple[Tensor, Tensor]:
    """1,797 images and their labels. The first 1,440 are for training."""
    images, labels = map(torch.tensor, load_digits(return_X_y=True))
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(0))
    return images[order].float().view(-1, ROWS, 8), labels[order]


IMAGES, LABELS = digits()


def train(model: Model, optimizer: torch.optim.Optimizer, epochs: range, seed: int = 0) -> list:
    """Returns the loss at each step. Each epoch is shuffled by its own random generator."""
    device, losses = next(model.parameters()).device, []
    for epoch in epochs:
        generator = torch.Generator().manual_seed(1000 * seed + epoch)
        for rows in torch.randperm(1440, generator=generator).view(-1, 60):
            value = loss(model(IMAGES[rows].to(device)), LABELS[rows].to(device))
            optimizer.zero_grad()
            value.backward()
            optimizer.step()
            losses.append(value.item())
    return losses


def accuracy(model: Model) -> float:
    """Returns the accuracy on the images that are not used for training."""
    guesses = model(IMAGES[1440:].to(next(model.parameters()).device)).argmax(1).cpu()
    return (guesses == LABELS[1440:]).float().mean().item()
