"""Train a small CNN on scikit-learn's handwritten digits, in MindSpore."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import nn, ops
from mindspore.dataset import NumpySlicesDataset
from sklearn.datasets import load_digits


def digits(train: bool) -> tuple[np.ndarray, np.ndarray]:
    """1,440 images of 8 x 8 pixels to train on, or the 357 that are held out."""
    data = load_digits()
    order = np.random.RandomState(0).permutation(len(data.target))
    rows = order[:1440] if train else order[1440:]
    images = data.images[rows, None].astype(np.float32)
    mean, std = images.mean((2, 3), keepdims=True), images.std((2, 3), ddof=1, keepdims=True)
    return (images - mean) / std, data.target[rows].astype(np.int32)


class Net(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        # TODO 1: these layers have the arguments of make_model in train_cpu.py.
        # Make each one compute what PyTorch's layer computes. Then finish construct.
        self.conv1 = nn.Conv2d(1, 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 32, 3, padding=1)
        self.gelu = nn.GELU()
        self.pool = nn.AvgPool2d(2)
        self.flatten = nn.Flatten()
        self.dense = nn.Dense(32 * 4 * 4, 10)

    def construct(self, x: ms.Tensor) -> ms.Tensor:
        x = self.pool(self.gelu(self.conv1(x)))
        return x  # four more layers follow in the original


def make_optimizer(parameters: list[ms.Parameter]) -> nn.Cell:
    # TODO 2: the original is torch.optim.AdamW(parameters, lr=3e-3).
    return nn.AdamWeightDecay(parameters, learning_rate=3e-3)


def make_step(net: nn.Cell, optimizer: nn.Cell) -> Callable:
    """A function that trains on one batch, and returns its loss."""

    # TODO 3: this step still uses PyTorch's calls.
    def step(images: ms.Tensor, labels: ms.Tensor) -> ms.Tensor:
        loss = ops.cross_entropy(net(images), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return step


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["Ascend", "CPU"], help="default: MindSpore's choice")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--pynative", action="store_true", help="do not compile the step")
    parser.add_argument("--out", type=Path, help="write the losses and accuracy here, as JSON")
    parser.add_argument("--checkpoint", default="digits.ckpt")
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    if args.device:
        ms.set_device(args.device)
    ms.set_seed(0)

    data = NumpySlicesDataset(digits(train=True), ["image", "label"], shuffle=True)
    data = data.batch(args.batch_size, drop_remainder=True)
    batches = data.create_tuple_iterator(num_epochs=args.epochs)
    net = Net().set_train()
    step = make_step(net, make_optimizer(net.trainable_params()))
    train_step = step if args.pynative else ms.jit(step)
    start = time.perf_counter()
    losses = []
    for _ in range(args.epochs):
        for images, labels in batches:
            losses.append(float(train_step(images, labels)))
    seconds = time.perf_counter() - start

    images, labels = digits(train=False)
    guesses = net.set_train(False)(ms.Tensor(images)).asnumpy().argmax(1)
    accuracy = float((guesses == labels).mean())
    device = ms.get_context("device_target")
    print(f"{len(losses)} steps in MindSpore on {device}")
    print(f"held-out accuracy {accuracy:.3f}, last loss {losses[-1]:.4f}")
    print(f"{seconds:.2f} s on {device}")
    ms.save_checkpoint(net, args.checkpoint)
    if args.out:
        args.out.write_text(json.dumps({"format": 1, "accuracy": accuracy, "losses": losses}))


if __name__ == "__main__":
    main()
