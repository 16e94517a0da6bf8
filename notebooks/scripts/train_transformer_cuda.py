"""Teach a small transformer to sort digits, on an NVIDIA GPU if there is one."""

import argparse
import os

import torch
import torch.nn.functional as F
from torch import nn

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
LONGEST, WIDTH, HEADS = 8, 32, 4


class Sorter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.digit = nn.Embedding(10, WIDTH)
        self.position = nn.Parameter(torch.randn(LONGEST, WIDTH))
        self.qkv, self.norm = nn.Linear(WIDTH, 3 * WIDTH), nn.LayerNorm(WIDTH)
        self.head = nn.Sequential(nn.Linear(WIDTH, 128), nn.GELU(), nn.Linear(128, 10))

    def forward(self, digits: torch.Tensor) -> torch.Tensor:
        x = self.digit(digits) + self.position[: digits.shape[1]]
        query, key, value = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return self.head(self.norm(x + mixed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps
    torch.manual_seed(0)

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cuda.matmul.allow_tf32 = True
    mixed_precision = device.type == "cuda"
    model = Sorter().to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)

    losses = []
    for step in range(steps):
        length = LONGEST - step % 4
        digits = torch.randint(10, (64, length))
        wanted = digits.sort().values.to(device)
        with torch.autocast(device.type, dtype=torch.bfloat16, enabled=mixed_precision):
            scores = model(digits.to(device))
        loss = F.cross_entropy(scores.float().transpose(1, 2), wanted)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    if mixed_precision:
        torch.cuda.synchronize(device)
    print(f"{steps} steps on {device.type}, computed in {scores.dtype}")
    print("the loss fell:", losses[-1] < losses[0])
    mean_loss = torch.tensor(losses, device=device).double().mean()
    chance = (-mean_loss * wanted.numel()).exp()  # far too small for float32
    print("the chance of a whole right batch is above zero:", chance.item() > 0)
    print("the last batch's commonest digit:", wanted.flatten().mode().values.item())


if __name__ == "__main__":
    main()
