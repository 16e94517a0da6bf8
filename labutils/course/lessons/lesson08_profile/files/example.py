"""The data, the model and the training step that before.py and after.py share.

Run those with a device and a file for the results: python before.py hpu --out before.json
"""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path

os.environ.setdefault("PT_HPU_LAZY_MODE", "0")

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device", choices=["cpu", "cuda", "hpu", "npu"])
parser.add_argument("--out", type=Path, default="results.json")
args = parser.parse_args()
device = args.device
if device == "hpu":
    import habana_frameworks.torch.core  # noqa: F401
if device == "npu":
    import torch_npu  # noqa: F401

torch.manual_seed(0)
IMAGES = 16 * torch.rand(22 * 64, 64)  # each row has the 8 x 8 pixels of one random image
LABELS = IMAGES[:, :2].argmax(1).tolist()  # which of the first two pixels is brighter
model = nn.Sequential(nn.Linear(64, 32), nn.GELU(), nn.Linear(32, 2)).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)


def normalize(images: Tensor) -> Tensor:
    """Give one image, or each of several, a mean of 0 and a standard deviation of 1."""
    return (images - images.mean(-1, keepdim=True)) / images.std(-1, keepdim=True)


class Images(Dataset):
    def __init__(self, images: Tensor, transform: Callable[[Tensor], Tensor] | None = None) -> None:
        self.images, self.transform = images, transform

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        image = self.images[index]
        return self.transform(image) if self.transform else image, LABELS[index]


def train_step(images: Tensor, labels: Tensor) -> Tensor:
    loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def save_results(losses: list[float]) -> None:
    guesses = model(normalize(IMAGES).to(device)).argmax(1).cpu()
    accuracy = (guesses == torch.tensor(LABELS)).float().mean().item()
    print(f"{len(losses)} steps on {device}, accuracy {accuracy:.2f}")
    args.out.write_text(json.dumps({"format": 1, "accuracy": accuracy, "losses": losses}))
