"""Make any build of torch fail on CUDA calls as the CPU build does, which both vendors use."""

from typing import NoReturn

import torch
import torch.distributed


def _refuse(*_: object) -> NoReturn:
    raise AssertionError("Torch not compiled with CUDA enabled")


def install() -> None:
    if not torch.backends.cuda.is_built():
        return
    torch.cuda._lazy_init = _refuse
    for name, module in list(vars(torch.cuda).items()):
        if name in ("memory", "random"):
            module._lazy_init = _refuse
    del torch._C._cuda_setDevice
    if torch.distributed.is_available():
        torch.distributed.distributed_c10d._NCCL_AVAILABLE = False
