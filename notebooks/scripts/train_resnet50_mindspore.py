"""Train ResNet-50 on CIFAR-10, in MindSpore.

    python train_resnet50_mindspore.py --device Ascend --data cifar10 --download
    msrun --worker_num=8 --local_worker_num=8 --join=True \\
        train_resnet50_mindspore.py --device Ascend --data cifar10
"""

import argparse
import fcntl
import hashlib
import http.client
import json
import math
import os
import shutil
import sys
import tarfile
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import communication, nn, ops
from mindspore.common.initializer import HeNormal
from mindspore.dataset import Cifar10Dataset, transforms, vision
from tqdm import tqdm  # type: ignore[import-untyped]  # it comes with MindSpore

URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
SHA256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
UNPACKED = "cifar-10-batches-bin"
FILES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
RECORDS, RECORD_BYTES = 10_000, 1 + 3 * 32 * 32  # in each file: a label, then the pixels
LOSS_SCALE = 1024.0  # at the start


def conv(channels: int, width: int, size: int, stride: int = 1) -> nn.Cell:
    # With a stride, pad_mode="same" pads one side only, so published weights would not work.
    start = HeNormal(mode="fan_out", nonlinearity="relu")
    return nn.Conv2d(channels, width, size, stride, "pad", size // 2, weight_init=start)


class Bottleneck(nn.Cell):
    def __init__(self, channels: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(channels, width, 1), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = conv(width, width, 3, stride), nn.BatchNorm2d(width)
        # With a scale of zero, a new block gives only its shortcut. That keeps training stable.
        self.conv3 = conv(width, 4 * width, 1)
        self.bn3 = nn.BatchNorm2d(4 * width, gamma_init="zeros")
        self.relu = nn.ReLU()
        self.downsample = None
        if channels != 4 * width:
            shortcut = conv(channels, 4 * width, 1, stride)
            self.downsample = nn.SequentialCell(shortcut, nn.BatchNorm2d(4 * width))

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        y = self.relu(self.bn1(self.conv1(x)))
        y = self.relu(self.bn2(self.conv2(y)))
        y = self.bn3(self.conv3(y))
        if self.downsample is not None:
            x = self.downsample(x)
        return self.relu(x + y)


def stage(channels: int, width: int, depth: int, stride: int) -> nn.Cell:
    rest = [Bottleneck(4 * width, width, 1) for _ in range(depth - 1)]
    return nn.SequentialCell([Bottleneck(channels, width, stride), *rest])


class ResNet50(nn.Cell):
    """Its layers have the names that torchvision and timm give them."""

    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.conv1, self.bn1, self.relu = conv(3, 64, 7, 2), nn.BatchNorm2d(64), nn.ReLU()
        self.maxpool = nn.MaxPool2d(3, 2, pad_mode="pad", padding=1)
        self.layer1 = stage(64, 64, depth=3, stride=1)
        self.layer2 = stage(256, 128, depth=4, stride=2)
        self.layer3 = stage(512, 256, depth=6, stride=2)
        self.layer4 = stage(1024, 512, depth=3, stride=2)
        self.fc = nn.Dense(2048, classes)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(x.mean((2, 3)))


def damage(path: Path) -> str | None:
    """MindSpore's own errors do not say which file is wrong, or how."""
    if not path.is_file():
        return "is missing"
    if (size := path.stat().st_size) != RECORDS * RECORD_BYTES:
        return f"has {size:,} bytes, and should have {RECORDS * RECORD_BYTES:,}"
    if np.fromfile(path, np.uint8)[::RECORD_BYTES].max() > 9:
        return "has labels above 9"
    return None


def find_data(folder: Path, limit: int | None) -> Path:
    if not folder.is_dir():
        sys.exit(f"There is no folder {folder}. Add --download to fetch CIFAR-10 (170 MB) into it.")
    if (folder / UNPACKED).is_dir():
        folder /= UNPACKED
    if (folder / "data_batch_1").exists() and not (folder / FILES[0]).exists():
        sys.exit(f"{folder} holds CIFAR-10's Python version. Add --download for the binary one.")
    needed = [*FILES[:-1][: math.ceil(limit / RECORDS) if limit else None], FILES[-1]]
    for name in FILES:
        if (name in needed or (folder / name).exists()) and (fault := damage(folder / name)):
            sys.exit(f"{folder / name} {fault}. Add --download to fetch CIFAR-10 again.")
    return folder


def download(folder: Path, url: str, sha256: str) -> None:
    """Fetch and check the archive, and only then put its files in place."""
    with (
        tempfile.TemporaryDirectory(dir=folder) as draft,
        Path(draft, "archive").open("w+b") as file,
    ):
        digest = hashlib.sha256()
        with urllib.request.urlopen(url, timeout=60) as response:
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(total=size or None, desc="CIFAR-10", unit="B", unit_scale=True) as bar:
                while chunk := response.read(1 << 16):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
        if file.tell() < size:
            raise ValueError(f"it stopped after {file.tell():,} of {size:,} bytes")
        if digest.hexdigest() != sha256.lower():
            raise ValueError(f"its SHA-256 is {digest.hexdigest()}, and should be {sha256}")
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            for name in FILES:  # by name, so that the archive cannot choose where to write
                member: Any = archive.extractfile(f"{UNPACKED}/{name}")
                with Path(draft, name).open("wb") as copy:
                    shutil.copyfileobj(member, copy)
        (folder / UNPACKED).mkdir(exist_ok=True)
        for name in FILES:
            Path(draft, name).replace(folder / UNPACKED / name)


def fetch_data(folder: Path, url: str, sha256: str) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)  # under msrun, one process fetches and the rest wait
            home = folder / UNPACKED if (folder / UNPACKED).is_dir() else folder
            if any(damage(home / name) for name in FILES):
                download(folder, url, sha256)
        finally:
            os.close(lock)
    except (OSError, ValueError, KeyError, tarfile.TarError, http.client.HTTPException) as error:
        sys.exit(f"Could not fetch {url} into {folder}: {error}")


def dataset(folder: Path, usage: str, args: argparse.Namespace, rank: int, ranks: int) -> Any:
    train = usage == "train"
    data = Cifar10Dataset(
        str(folder),
        usage,
        num_samples=args.limit // ranks if args.limit else None,  # of each shard
        shuffle=train,
        num_shards=ranks,
        shard_id=rank,
    )
    augment = [vision.RandomCrop(32, padding=4), vision.RandomHorizontalFlip()] if train else []
    prepare = [
        vision.Resize(args.image_size),
        vision.Rescale(1 / 255, 0),
        vision.Normalize([0.4914, 0.4822, 0.4465], [0.2470, 0.2435, 0.2616]),
        vision.HWC2CHW(),
    ]
    data = data.map(augment + prepare, "image", num_parallel_workers=min(8, os.cpu_count() or 1))
    data = data.map(transforms.TypeCast(ms.int32), "label")  # the losses refuse CIFAR's uint32
    return data.batch(args.batch_size // ranks, drop_remainder=train)


def schedule(peak: float, steps: int) -> list[float]:
    """The learning rate at each step: a short warm-up, then half a cosine."""
    warm = max(1, steps // 20)
    return [
        peak * min(1, (step + 1) / warm) * (1 + math.cos(math.pi * step / steps)) / 2
        for step in range(steps)
    ]


class StepOnCPU(nn.TrainOneStepWithLossScaleCell):
    """MindSpore's step reads the card's overflow flag. On a CPU, this checks the gradients."""

    def get_overflow_status(self, status: ms.Tensor, gradients: Any) -> ms.Tensor:
        finite = [ops.isfinite(gradient).all() for gradient in gradients]
        return ops.logical_not(ops.stack(finite).all())


def make_model(net: nn.Cell, optimizer: nn.Cell, amp_level: str, device: str) -> ms.Model:
    """A step that overflows is skipped, and halves the scale of the loss."""
    net = ms.amp.auto_mixed_precision(net, amp_level)
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    scale = nn.DynamicLossScaleUpdateCell(LOSS_SCALE, scale_factor=2, scale_window=2000)
    step = StepOnCPU if device == "CPU" else nn.TrainOneStepWithLossScaleCell
    return ms.Model(
        step(nn.WithLossCell(net, loss), optimizer, scale),
        eval_network=nn.WithEvalCell(net, loss),
        eval_indexes=[0, 1, 2],  # of the loss, the logits and the labels
        metrics={"accuracy"},
    )


def resume(path: Path, optimizer: nn.Cell, net: nn.Cell, steps: int) -> int:
    """Load the weights, the momentum and the step. Return how many epochs are done."""
    if not path.is_file():
        sys.exit(f"There is no {path} to resume from.")
    try:
        state = ms.load_checkpoint(str(path), crc_check=True)
    except (ValueError, RuntimeError):
        sys.exit(f"{path} is incomplete or damaged, or is not a checkpoint.")
    # Keep this run's schedule, since --epochs may have grown.
    state |= {p.name: p for p in optimizer.get_parameters() if "learning_rate" in p.name}
    wanted = {p.name: p.shape for cell in (net, optimizer) for p in cell.get_parameters()}
    # load_param_into_net would only warn of a name that is missing.
    if "epochs_done" not in state or any(
        name not in state or state[name].shape != shape for name, shape in wanted.items()
    ):
        sys.exit(f"{path} was not written by this script.")
    for cell in (net, optimizer):
        ms.load_param_into_net(cell, {name: state[name] for name in wanted})
    done = int(state["epochs_done"])
    if int(optimizer.global_step) != done * steps:
        sys.exit(f"{path} was made with another --batch-size or --limit. Give the same ones.")
    return done


class EndOfEpoch(ms.Callback):
    """Evaluate, and save all that resuming needs."""

    def __init__(self, model: ms.Model, test: Any, args: argparse.Namespace, rank: int) -> None:
        self.model, self.test, self.args, self.rank = model, test, args, rank
        self.losses: list[float] = []

    def on_train_step_end(self, context: ms.RunContext) -> None:
        loss, overflowed, _ = context.original_args().net_outputs
        self.losses.append(float(loss))
        if overflowed:
            print("A step overflowed, and was skipped.", flush=True)

    def on_train_epoch_end(self, context: ms.RunContext) -> None:
        run = context.original_args()
        epoch, path = run.cur_epoch_num, self.args.checkpoint
        for parameter in run.train_network.get_parameters():
            if not np.isfinite(parameter.asnumpy()).all():
                sys.exit(
                    f"After epoch {epoch}, {parameter.name} is not finite, so {path} was not "
                    "written. Try a lower --lr, or --amp-level O0."
                )
        # The schedule counts the skipped steps too.
        counter = run.train_network.optimizer.global_step
        counter.set_data(ms.Tensor([epoch * run.batch_num], counter.dtype))
        accuracy = float(self.model.eval(self.test)["accuracy"])
        print(f"epoch {epoch}: test accuracy {accuracy:.4f}", flush=True)
        if self.rank == 0:
            draft = path.with_name(f"draft-{path.name}")
            extra = {"epochs_done": epoch}
            ms.save_checkpoint(run.train_network, str(draft), append_dict=extra, crc_check=True)
            draft.replace(path)  # in one step, so that an interrupt keeps the last complete file
            if self.args.out:
                result = {"format": 1, "accuracy": accuracy, "losses": self.losses}
                self.args.out.write_text(json.dumps(result))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--device", choices=["Ascend", "CPU"], help="default: MindSpore's choice")
    add("--data", type=Path, required=True, help="the folder of CIFAR-10's binary version")
    add("--download", action="store_true", help="fetch the data, unless it is already complete")
    add("--url", default=URL, help="a mirror to fetch from")
    add("--sha256", default=SHA256, help="the archive's checksum")
    add("--epochs", type=positive, default=90)
    add("--batch-size", type=positive, default=256, help="the total for all ranks")
    add("--image-size", type=positive, default=224)
    add("--limit", type=positive, help="use only this many images of each set, for a quick test")
    add("--lr", type=float, default=0.1, help="the highest learning rate of the schedule")
    add("--amp-level", choices=["O0", "O1", "O2", "O3"], default="O2", help="O0 is float32")
    add("--checkpoint", type=Path, default="resnet50.ckpt", help="replaced after each epoch")
    add("--resume", action="store_true", help="continue from the checkpoint")
    add("--out", type=Path, help="write the losses and accuracy here, as JSON")
    args = parser.parse_args()
    if args.checkpoint.suffix != ".ckpt":
        parser.error("--checkpoint must end in .ckpt")
    if args.checkpoint.exists() and not args.resume:
        parser.error(f"{args.checkpoint} exists. Add --resume, or name another --checkpoint.")
    for path in filter(None, (args.checkpoint, args.out)):
        if not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent} to write {path.name} in")
    if args.batch_size > min(args.limit or math.inf, 5 * RECORDS):
        parser.error("--batch-size is more than the number of images")
    if args.batch_size % int(os.getenv("MS_WORKER_NUM", "1")):
        parser.error("--batch-size must be a multiple of the number of workers")
    return args


def main() -> None:
    args = parse_args()
    if args.download:
        fetch_data(args.data, args.url, args.sha256)
    folder = find_data(args.data, args.limit)
    if args.device:
        try:
            ms.set_device(args.device)
        except RuntimeError as error:
            sys.exit(f"MindSpore cannot use {args.device}: {str(error).strip().splitlines()[0]}")
    device = ms.get_context("device_target")
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)  # on every rank, so that all start from the same weights

    rank, ranks = 0, 1
    if "MS_ROLE" in os.environ:  # msrun started us
        communication.init({"Ascend": "hccl", "CPU": "mccl"}[device])
        rank, ranks = communication.get_rank(), communication.get_group_size()
        ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
    steps = dataset(folder, "train", args, rank, ranks).get_dataset_size()

    net = ResNet50()
    rates = schedule(args.lr, steps * args.epochs)
    # Names with gamma or beta get no decay. That excludes BatchNorm, as is usual for ResNet.
    optimizer = nn.Momentum(net.trainable_params(), rates, 0.9, weight_decay=5e-4)
    done = resume(args.checkpoint, optimizer, net, steps) if args.resume else 0
    if done >= args.epochs:
        print(f"{args.checkpoint} has had its {done} epochs already")
        return
    model = make_model(net, optimizer, args.amp_level, device)

    ms.dataset.config.set_seed(done)  # a resumed run must not repeat the first epochs' order
    train, test = dataset(folder, "train", args, rank, ranks), dataset(folder, "test", args, 0, 1)
    print(f"rank {rank} of {ranks} on {device}: {steps} steps an epoch, from epoch {done + 1}")
    monitors = [
        ms.LossMonitor(min(steps, 50)),
        ms.TimeMonitor(),
        EndOfEpoch(model, test, args, rank),
    ]
    model.train(args.epochs, train, callbacks=monitors, initial_epoch=done)


if __name__ == "__main__":
    main()
