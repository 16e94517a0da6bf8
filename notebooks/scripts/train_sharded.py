"""Train the small Llama with FSDP2 under torchrun, or in one process with no sharding."""

import argparse
from pathlib import Path
from typing import Any

from train_ranks import BACKENDS, RANK, WORLD_SIZE, take_device  # first: it sets up the ranks

# isort: split
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from llama_steps import LEARNING_RATE, STEPS, Steps
from small_llama import make_model
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard


def state_of(model: Any, optimizer: Any, losses: list[float]) -> dict[str, Any]:
    weights, moments = get_state_dict(model, optimizer)  # this rank's shards of both
    return {"model": weights, "optimizer": moments, "losses": losses}


def save(folder: Path, model: Any, optimizer: Any, losses: list[float]) -> None:
    dcp.save(state_of(model, optimizer, losses), checkpoint_id=folder)  # on every rank


def resume(folder: Path, model: Any, optimizer: Any) -> list[float]:
    state = state_of(model, optimizer, [])  # it says which shards this rank needs
    dcp.load(state, checkpoint_id=folder)
    set_state_dict(
        model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
    )
    return state["losses"]


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=BACKENDS)
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="save here after 30 steps")
    parser.add_argument("--resume", type=Path, metavar="FOLDER")
    parser.add_argument("--out", type=Path, required=True, help="write the losses here, as JSON")
    args = parser.parse_args()
    if args.resume and not (args.resume / ".metadata").is_file():
        parser.error(f"{args.resume} holds no finished checkpoint. Make one with --save.")
    return args


def main() -> None:
    args = parse_args()
    device = take_device(args.device)
    model = make_model()
    if WORLD_SIZE > 1:
        dist.init_process_group(BACKENDS[args.device])
        mesh = init_device_mesh(device.type, (WORLD_SIZE,))
        for part in [*model.model.layers, model]:
            fully_shard(part, mesh=mesh)  # it also moves the part to the device
    else:
        model.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)

    steps = Steps(device, RANK, WORLD_SIZE)
    if args.resume:
        steps.losses = resume(args.resume, model, optimizer)
    first = len(steps.losses)
    for step in range(first, STEPS):
        steps.loss(model, step).backward()
        optimizer.step()
        optimizer.zero_grad()
        if args.save and step + 1 == 30:
            save(args.save, model, optimizer, steps.losses)

    steps.write(args.out)
    if RANK == 0:
        weight = model.lm_head.weight
        held = weight.to_local() if WORLD_SIZE > 1 else weight
        print(f"steps {first} to {STEPS} on {WORLD_SIZE} x {device.type}")
        print(f"lm_head.weight is a {type(weight).__name__} of {list(weight.shape)}, ", end="")
        print(f"and rank 0 holds {list(held.shape)}")
    if WORLD_SIZE > 1:
        dist.barrier()  # let the last collective finish before Python exits
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
