"""A job in which one rank really fails, so that lesson 07 has a real log to read.

The variable FAULT holds that rank, the step and the cause. The ranks run on the CPU.
"""

import atexit
import errno
import logging
import os
import signal
import sys
import time
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn

RANK = int(os.environ["RANK"])
BAD_RANK, BAD_STEP, CAUSE = os.environ["FAULT"].split()
IS_BAD = int(BAD_RANK) == RANK
logging.basicConfig(level="INFO", format=f"%(asctime)s [rank{RANK}] %(levelname)s %(message)s")
log = logging.getLogger()


def load_batch(step: int) -> tuple[torch.Tensor, torch.Tensor]:
    images = torch.randn(32, 64)
    labels = images[:, :10].argmax(1)
    if IS_BAD and step == int(BAD_STEP):
        if CAUSE == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if CAUSE == "stuck":
            time.sleep(600)
        labels[7] = 10
    return images, labels


def send_metrics(step: int) -> None:
    """One rank meets an error that does no harm, as in most long logs."""
    if step == 40 and (int(BAD_RANK) + 2) % 4 == RANK:
        raise OSError(errno.EAGAIN, "The metrics queue is full")


def train() -> None:
    torch.manual_seed(0)
    model = nn.Linear(64, 10)
    torch.manual_seed(RANK)
    for step in range(1, 1000):
        log.info("step %d: loading a batch", step)
        images, labels = load_batch(step)
        loss = nn.functional.cross_entropy(model(images), labels)
        model.zero_grad()
        loss.backward()
        log.info("step %d: loss %.4f, reducing the gradients", step, loss.item())
        for weight in model.parameters():
            dist.all_reduce(weight.grad, group=groups[0])
            weight.data.add_(weight.grad, alpha=-0.05)  # type: ignore[arg-type]
        try:
            send_metrics(step)
        except OSError:
            log.exception("step %d: could not send the metrics", step)


def clean_up() -> None:
    """The rank at fault is slow to end, so that torchrun sees one of its victims end first."""
    if IS_BAD:
        dist.destroy_process_group(groups.pop())
        time.sleep(600)
    sys.stderr.flush()
    os._exit(1)  # gloo's threads may abort, or wait, if Python takes a broken group apart


dist.init_process_group("gloo")
dist.barrier()  # only now that every rank has started is a short time limit safe
groups = [dist.new_group(timeout=timedelta(seconds=10))]
atexit.register(clean_up)
train()
