"""What `compare` costs on ResNet-50, beside the two plain forward passes.

python tools/bench_parity.py
"""

import copy
import statistics
import sys
import time
from collections.abc import Callable
from importlib import util

import torch
from bench import report
from torch_resnet import resnet50

from labutils.course import lessons
from labutils.parity import compare, copy_weights

MAX_RATIO = 2


def measure_cost_ratio(
    reference: torch.nn.Module,
    candidate: Callable[..., torch.Tensor],
    images: torch.Tensor,
    candidate_images: object,
    rounds: int,
) -> float:
    ratios = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        with torch.no_grad():
            float(reference(images).sum() + float(candidate(candidate_images).sum()))
        middle = time.perf_counter()
        if not (result := compare(reference, candidate, images)):
            sys.exit(str(result))
        ratios.append((time.perf_counter() - middle) / (middle - start))
    return statistics.median(ratios[1:])  # the first round warms both up


def main() -> list[bool]:
    torch.manual_seed(0)
    model, met = resnet50().eval(), []
    for batch in (1, 8):
        images = torch.randn(batch, 3, 224, 224)
        value = measure_cost_ratio(model, copy.deepcopy(model), images, images, rounds=7)
        met.append(report(f"compare / two passes, PyTorch, batch {batch}", value, MAX_RATIO, "x"))
    if util.find_spec("mindspore"):
        sys.path.append(str(lessons.FOLDER / "scripts"))
        import mindspore
        from train_resnet50_mindspore import ResNet50

        net, images = ResNet50(1000), torch.randn(1, 3, 224, 224)
        copy_weights(model, net)
        value = measure_cost_ratio(model, net, images, mindspore.Tensor(images.numpy()), rounds=3)
        met.append(report("compare / two passes, MindSpore, batch 1", value, MAX_RATIO, "x"))
    return met


if __name__ == "__main__":
    sys.exit(0 if all(main()) else 1)
