"""Train a small network on random images, on one card."""

import argparse
import json
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=5)
parser.add_argument("--out", type=Path, default="weights.json")
args = parser.parse_args()

device = torch.device("cpu")

torch.manual_seed(0)
pixels = torch.randn(512, 64)  # the label says which of the first ten pixels is brightest
data = TensorDataset(pixels, pixels[:, :10].argmax(1))
model = nn.Sequential(nn.Linear(64, 32), nn.LayerNorm(32), nn.ReLU(), nn.Linear(32, 10)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

for epoch in range(args.epochs):
    # A DistributedSampler gives this same order, if you call its set_epoch(epoch).
    order = torch.randperm(len(data), generator=torch.Generator().manual_seed(epoch)).tolist()
    for images, labels in DataLoader(data, batch_size=64, sampler=order):
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

weights = {name: p.detach().cpu().flatten().tolist() for name, p in model.named_parameters()}
args.out.write_text(json.dumps({"format": 1, "weights": weights}))
print("saved the weights")
