"""Take real training steps under torchrun, and ask the device for its peak of memory."""

import argparse
import gc
import json
from pathlib import Path
from typing import Any

from train_ranks import BACKENDS, RANK, WORLD_SIZE, take_device  # first: it sets up the ranks

# isort: split
import torch
import torch.distributed as dist
from recipes import RECIPES, build, read_config, shard
from torch.distributed.device_mesh import init_device_mesh


def peak(config: Any, recipe: str, tokens: torch.Tensor, mesh: Any) -> int:
    card = getattr(torch, tokens.device.type)
    gc.collect()  # free the previous recipe's model
    before = card.memory_allocated()
    model = build(config, recipe)
    shard(model, mesh)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):  # the optimizer has no state until its first step ends
        card.reset_peak_memory_stats()
        model(input_ids=tokens, labels=tokens).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return card.max_memory_allocated() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=("cuda", "hpu", "npu"))
    parser.add_argument("config")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--batch", type=int, default=2, help="on each rank")
    parser.add_argument("--length", type=int, default=64)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    device = take_device(args.device)
    dist.init_process_group(BACKENDS[args.device])
    mesh = init_device_mesh(args.device, (WORLD_SIZE,))
    config = read_config(args.config)
    tokens = torch.randint(config.vocab_size, (args.batch, args.length)).to(device)
    peaks = {recipe: peak(config, recipe, tokens, mesh) for recipe in args.recipes}
    if RANK == 0:
        sizes = {"ranks": WORLD_SIZE, "batch": args.batch, "length": args.length}
        args.out.write_text(json.dumps({"format": 1, **sizes, "peaks": peaks}))
    dist.barrier()  # let the last collective finish before Python exits
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
