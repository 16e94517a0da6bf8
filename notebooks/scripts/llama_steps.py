"""Shared by lesson 11's scripts: it gives each rank its rows, and records the losses."""

import json
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from small_llama import make_rows, make_tokenizer

STEPS = 40
BATCH = 16  # over all ranks
LEARNING_RATE = 3e-3
ROWS = torch.utils.data.default_collate(make_rows(make_tokenizer()))


class Steps:
    """Computes each step's loss on one rank, and records the loss of the whole batch."""

    def __init__(self, device: torch.device, rank: int = 0, ranks: int = 1) -> None:
        self.device, self.rank, self.ranks = device, rank, ranks
        self.losses: list[float] = []
        self.accuracy = 0.0

    def loss(self, model: Any, step: int) -> torch.Tensor:
        # The batch depends only on the step, so a resumed run sees the same data.
        order = torch.randperm(len(ROWS["labels"]), generator=torch.Generator().manual_seed(step))
        all_tokens = int((ROWS["labels"][order[:BATCH], 1:] != -100).sum())
        own = order[:BATCH][self.rank :: self.ranks]
        batch = {name: column[own].to(self.device) for name, column in ROWS.items()}
        # With this count, transformers gives the rank's summed loss divided by all_tokens.
        result = model(**batch, num_items_in_batch=all_tokens, use_cache=False)

        right = (result.logits[:, :-1].argmax(-1) == batch["labels"][:, 1:]).sum()
        totals = torch.stack([result.loss.detach(), right / all_tokens])
        if self.ranks > 1:
            dist.all_reduce(totals)
        loss, self.accuracy = totals.tolist()
        self.losses.append(loss)
        return result.loss * self.ranks  # the ranks' gradients are averaged, and we want their sum

    def write(self, path: Path) -> None:
        if self.rank == 0:
            result = {"format": 1, "losses": self.losses, "accuracy": self.accuracy}
            path.write_text(json.dumps(result))
