"""Train the small Llama on several ranks, and save its weights for a computer with no card.

Your task is to shard the model, so that no rank holds all of it during training.
"""

import argparse
from pathlib import Path

from train_ranks import BACKENDS, RANK, WORLD_SIZE, take_device  # first: it sets up the ranks

# isort: split
import torch
import torch.distributed as dist
from llama_steps import LEARNING_RATE, STEPS, Steps
from small_llama import make_model

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device", choices=BACKENDS)
parser.add_argument("--weights", type=Path, required=True, help="save the weights here")
parser.add_argument("--out", type=Path, required=True, help="write the losses here")
args = parser.parse_args()

device = take_device(args.device)
dist.init_process_group(BACKENDS[args.device])

llama = make_model().to(device)  # its layers are llama.model.layers
optimizer = torch.optim.AdamW(llama.parameters(), LEARNING_RATE)
model = torch.nn.parallel.DistributedDataParallel(llama)

steps = Steps(device, RANK, WORLD_SIZE)
for step in range(STEPS):
    steps.loss(model, step).backward()
    optimizer.step()
    optimizer.zero_grad()
steps.write(args.out)

if RANK == 0:
    weights = {name: weight.cpu() for name, weight in llama.state_dict().items()}
    torch.save(weights, args.weights, pickle_protocol=2)
dist.barrier()  # let the last collective finish before Python exits
dist.destroy_process_group()
