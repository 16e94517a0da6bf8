"""For each number that it reads, take that many steps and print their CPU time. Run by bench.py."""

import runpy
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

from labutils.course import lessons


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)]
    return nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)


def stepper(model: nn.Module, shape: tuple[int, ...], device: str) -> Callable[[], float]:
    optimizer = torch.optim.AdamW(model.to(device).parameters())
    images, labels = torch.randn(shape), torch.randint(10, shape[:1])

    def step() -> float:
        started = time.process_time()
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
        return time.process_time() - started

    return step


def make_course_model() -> nn.Module:
    return runpy.run_path(str(lessons.FOLDER / "scripts/train_cpu.py"))["make_model"]()


if __name__ == "__main__":
    device, name = sys.argv[1:]
    if name == "ResNet-18":
        step = stepper(resnet18(), (8, 3, 224, 224), device)
    else:
        step = stepper(make_course_model(), (64, 1, 8, 8), device)
    for line in sys.stdin:
        print(sum(step() for _ in range(int(line))), flush=True)
