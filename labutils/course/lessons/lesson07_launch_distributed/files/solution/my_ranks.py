"""Train a small network on random images, on each rank that torchrun starts."""

import argparse
import json
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--out", type=Path, default="weights.json")
args = parser.parse_args()

device = torch.device("cpu")
dist.init_process_group("gloo")

torch.manual_seed(0)
pixels = torch.randn(512, 64)  # the label says which of the first ten pixels is brightest
data = TensorDataset(pixels, pixels[:, :10].argmax(1))
net = nn.Sequential(nn.Linear(64, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 10)).to(device)
model = nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

sampler = DistributedSampler(data)
for epoch in range(args.epochs):
    sampler.set_epoch(epoch)
    for images, labels in DataLoader(data, batch_size=64 // dist.get_world_size(), sampler=sampler):
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

if dist.get_rank() == 0:
    weights = {name: p.detach().cpu().flatten().tolist() for name, p in net.named_parameters()}
    args.out.write_text(json.dumps({"format": 1, "weights": weights}))
    print("saved the weights")
dist.barrier()
dist.destroy_process_group()
