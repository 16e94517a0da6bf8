"""Train a small CNN on scikit-learn's handwritten digits, on Huawei Ascend.

Run it with python, or with torchrun for one process on each device.
"""

import argparse
import json
import os
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
import torch_npu
from sklearn.datasets import load_digits
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, Dataset, DistributedSampler


class Digits(Dataset):
    """1,440 images of 8 x 8 pixels to train on, or the 357 that are held out."""

    def __init__(self, train: bool) -> None:
        digits = load_digits()
        order = np.random.RandomState(0).permutation(len(digits.target))
        rows = order[:1440] if train else order[1440:]
        self.images = torch.tensor(digits.images[rows], dtype=torch.float32).unsqueeze(1)
        self.labels = digits.target[rows].tolist()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        image = self.images[index]
        return (image - image.mean()) / image.std(), self.labels[index]


def make_model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 3, padding=1),
        nn.GELU(),
        nn.AvgPool2d(2),
        nn.Conv2d(32, 32, 3, padding=1),
        nn.GELU(),
        nn.Flatten(),
        nn.Linear(32 * 4 * 4, 10),
    )


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=64, help="over all ranks")
    parser.add_argument("--fp32", action="store_true", help="full float32, to compare runs")
    parser.add_argument("--out", type=Path, help="write the losses and accuracy here, as JSON")
    parser.add_argument("--checkpoint", default="digits.pt")
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    rank, world_size = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))
    local_rank = int(os.getenv("LOCAL_RANK", "0"))
    torch.manual_seed(0)

    device = torch.device("npu", local_rank)
    torch.npu.set_device(device)
    torch.npu.conv.allow_hf32 = not args.fp32
    if world_size > 1:
        dist.init_process_group("hccl")

    data = Digits(train=True)
    sampler: DistributedSampler = DistributedSampler(data, world_size, rank, seed=0)
    loader = DataLoader(
        data,
        batch_size=args.batch_size // world_size,
        sampler=sampler,
        drop_last=True,
        pin_memory=True,
    )
    model = net = make_model().to(device)
    if world_size > 1:
        model = DistributedDataParallel(net, device_ids=[local_rank])
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    # bfloat16 needs no scaler. On older chips, only Huawei's scaler can detect an overflow.
    dtype = torch.bfloat16 if torch.npu.is_bf16_supported() else torch.float16
    scaler = torch_npu.npu.amp.GradScaler(enabled=dtype is torch.float16 and not args.fp32)

    start, end = torch.npu.Event(enable_timing=True), torch.npu.Event(enable_timing=True)
    start.record()
    losses = []
    for epoch in range(args.epochs):
        sampler.set_epoch(epoch)
        for images, labels in loader:
            images = images.to(device, non_blocking=True)
            labels = labels.to(device, non_blocking=True)
            with torch.autocast("npu", dtype=dtype, enabled=not args.fp32):
                loss = F.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            loss = loss.detach() / world_size
            if world_size > 1:
                dist.all_reduce(loss)
            losses.append(loss.item())
    end.record()
    torch.npu.synchronize(device)
    seconds = start.elapsed_time(end) / 1000
    peak = torch.npu.max_memory_allocated() / 2**20
    torch.npu.empty_cache()

    if rank == 0:
        images, labels = next(iter(DataLoader(Digits(train=False), batch_size=357)))
        with torch.no_grad():
            guesses = net.eval()(images.to(device)).argmax(1).cpu()
        accuracy = (guesses == labels).float().mean().item()
        print(f"{len(losses)} steps on {loss.device.type}, world size {world_size}")
        print(f"held-out accuracy {accuracy:.3f}, last loss {losses[-1]:.4f}")
        print(f"{seconds:.2f} s, peak {peak:.1f} MiB on {torch.npu.get_device_name()}")
        torch.save({k: v.cpu() for k, v in net.state_dict().items()}, args.checkpoint)
        if args.out:
            args.out.write_text(json.dumps({"format": 1, "accuracy": accuracy, "losses": losses}))
    if world_size > 1:
        dist.barrier()  # let the last collective finish before Python exits
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
