"""Train on any number of ranks, on any device, under torchrun, mpirun or plain python.

Under mpirun, export MASTER_ADDR and MASTER_PORT with -x, or give --rendezvous.
"""

import argparse
import json
import os
import signal
from pathlib import Path

# Before `import torch`, which may load a vendor's plugin that reads these.
for ours, mpi in (("RANK", "RANK"), ("WORLD_SIZE", "SIZE"), ("LOCAL_RANK", "LOCAL_RANK")):
    alone = "1" if ours == "WORLD_SIZE" else "0"
    os.environ.setdefault(ours, os.environ.get(f"OMPI_COMM_WORLD_{mpi}", alone))
os.environ.setdefault("PT_HPU_LAZY_MODE", "0")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402

RANK, WORLD_SIZE, LOCAL_RANK = (int(os.environ[n]) for n in ("RANK", "WORLD_SIZE", "LOCAL_RANK"))
BACKENDS = {"cpu": "gloo", "cuda": "nccl", "hpu": "hccl", "npu": "hccl"}


def take_device(name: str) -> torch.device:
    if name == "hpu":  # the import reads LOCAL_RANK and chooses the card
        import habana_frameworks.torch.distributed.hccl  # noqa: F401
    if name == "npu":
        import torch_npu  # noqa: F401
    if name in ("cuda", "npu"):
        getattr(torch, name).set_device(LOCAL_RANK)
        return torch.device(name, LOCAL_RANK)
    return torch.device(name)


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=BACKENDS)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--batch", type=int, default=32, help="on each rank")
    parser.add_argument("--batch-norm", action="store_true")
    parser.add_argument("--rendezvous", type=Path, help="a new file, on a disk that ranks share")
    parser.add_argument("--checkpoint", type=Path, help="save here every 10 steps, and resume")
    parser.add_argument("--die-at", type=int, metavar="STEP", help="kill the last rank at STEP")
    parser.add_argument("--out", type=Path, help="write the weights here, as JSON")
    return parser.parse_args()


def save(path: Path, step: int, net: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    state = {"step": step, "net": net.state_dict(), "optimizer": optimizer.state_dict()}
    draft = path.with_suffix(".part")
    torch.save(state, draft, pickle_protocol=2)  # which `weights_only` can always read
    draft.replace(path)  # in one step, so that a crash never leaves half a checkpoint


def resume(path: Path, net: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    state = torch.load(path, map_location="cpu", weights_only=True)
    net.load_state_dict(state["net"])
    optimizer.load_state_dict(state["optimizer"])
    return state["step"]


def main() -> None:
    args = parse_args()
    device = take_device(args.device)
    if WORLD_SIZE > 1:
        meet = f"file://{args.rendezvous.resolve()}" if args.rendezvous else "env://"
        backend = BACKENDS[args.device]
        dist.init_process_group(backend, init_method=meet, rank=RANK, world_size=WORLD_SIZE)

    torch.manual_seed(0)
    images = torch.randn(2048, 64)  # the label is the brightest of the first ten pixels
    labels = images[:, :10].argmax(1)
    norm = nn.BatchNorm1d(32) if args.batch_norm else nn.LayerNorm(32)
    net = nn.Sequential(nn.Linear(64, 32), norm, nn.GELU(), nn.Linear(32, 10)).to(device)
    optimizer = torch.optim.SGD(net.parameters(), lr=0.1, momentum=0.9)
    first = 0
    if args.checkpoint and args.checkpoint.exists():
        first = resume(args.checkpoint, net, optimizer)
    model = nn.parallel.DistributedDataParallel(net) if WORLD_SIZE > 1 else net

    for step in range(first, args.steps):
        if step == args.die_at and RANK == WORLD_SIZE - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        # The batch depends only on the step. Each rank takes its share of that batch.
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(step))
        rows = order[: args.batch * WORLD_SIZE][RANK::WORLD_SIZE]
        loss = nn.functional.cross_entropy(model(images[rows].to(device)), labels[rows].to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if args.checkpoint and RANK == 0 and (step + 1) % 10 == 0:
            save(args.checkpoint, step + 1, net, optimizer)

    if RANK == 0:
        print(f"steps {first} to {args.steps} on {device.type}: {WORLD_SIZE} x {args.batch} images")
        weights = {name: p.detach().cpu().flatten().tolist() for name, p in net.named_parameters()}
        if args.out:
            args.out.write_text(json.dumps({"format": 1, "weights": weights}))
    if WORLD_SIZE > 1:
        dist.barrier()  # let the last collective finish before Python exits
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
