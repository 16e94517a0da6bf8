"""Make PyTorch see the imagined machine: no GPU, and a card for each process that it spawns."""

import os
import sys
from collections.abc import Callable

import torch

from labutils import variables
from labutils.rehearsal import settings
from labutils.rehearsal.device import private
from labutils.rehearsal.patching import patch


def hide_cuda() -> None:
    """Make any build of torch fail on CUDA calls as the CPU build does, which both vendors use."""
    if not torch.backends.cuda.is_built():
        return
    # The driver reads the variable once, so the script can still find it as it was.
    before = os.environ.get(variables.VISIBLE)
    os.environ[variables.VISIBLE] = ""
    private.disable_cuda()
    if before is None:
        del os.environ[variables.VISIBLE]
    else:
        os.environ[variables.VISIBLE] = before


def add_cards_on_spawn(target: str) -> None:
    module = sys.modules["torch.multiprocessing.spawn"]
    original: Callable[..., object] = module.start_processes

    @patch(torch.multiprocessing, "start_processes")
    @patch(module, "start_processes")
    def start(
        fn: object, args: object = (), nprocs: int = 1, *rest: object, **kw: object
    ) -> object:
        holds_a_card = hasattr(torch, target) and getattr(torch, target).is_initialized()
        needed = nprocs + 1 if holds_a_card else nprocs
        os.environ[settings.CARDS] = str(max(int(os.environ[settings.CARDS]), needed))
        return original(fn, args, nprocs, *rest, **kw)
