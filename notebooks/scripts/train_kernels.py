"""Train a small recurrent model whose two kernels come from the files that you name.

Its task is to repeat the previous token, which it can do only through `decay`.
"""

import argparse
import importlib
import json
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn

VOCABULARY, CHANNELS = 16, 64
Kernel = Callable[[Tensor, Tensor], Tensor]


class Model(nn.Module):
    def __init__(self, decay: Kernel, gate: Kernel) -> None:
        super().__init__()
        self.decay, self.gate = decay, gate
        self.embedding = nn.Embedding(VOCABULARY, CHANNELS)
        self.rate = nn.Parameter(torch.zeros(CHANNELS))
        self.norm = nn.RMSNorm(CHANNELS, eps=1e-6)
        self.widen = nn.Linear(CHANNELS, 4 * CHANNELS)
        self.head = nn.Linear(2 * CHANNELS, VOCABULARY)

    def forward(self, tokens: Tensor) -> Tensor:
        h = self.decay(self.embedding(tokens), self.rate.sigmoid())
        a, b = self.widen(self.norm(h)).chunk(2, dim=-1)
        return self.head(self.gate(a, b))


def plain_gate(a: Tensor, b: Tensor) -> Tensor:
    return nn.functional.silu(a) * b


def load(file: str, name: str) -> Kernel:
    return getattr(importlib.import_module(Path(file).stem), name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--decay", default="decay_extension.py")
    parser.add_argument("--gate", default="gate_triton.py", help='a file, or "plain"')
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()
    decay = load(args.decay, "decay")
    gate = plain_gate if args.gate == "plain" else load(args.gate, "gate")

    torch.manual_seed(0)
    model = Model(decay, gate).to(args.device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    losses = []
    for batch in torch.randint(VOCABULARY, (30, 8, 16)):
        tokens = batch.to(args.device)
        logits, labels = model(tokens)[:, 1:].flatten(0, 1), tokens[:, :-1].flatten()
        loss = nn.functional.cross_entropy(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    accuracy = (logits.argmax(-1) == labels).float().mean().item()
    print(f"{len(losses)} steps on {args.device}, accuracy {accuracy:.3f}")
    if args.out:
        args.out.write_text(json.dumps({"format": 1, "accuracy": accuracy, "losses": losses}))


if __name__ == "__main__":
    main()
