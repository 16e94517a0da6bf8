"""The stand-in for `torch_npu`, held against the 2.13.0 wheel."""

import importlib
import os
from types import ModuleType

API = "api_ascend"
_NPU = [f"{__name__}.npu"] + [f"labutils.rehearsal.device.{name}" for name in ("common", "streams")]
MODELS: dict[str, list[str]] = {
    "torch_npu": [],
    "torch_npu.npu": _NPU,
    **{f"torch_npu.npu.{name}": _NPU for name in ("memory", "random", "streams", "utils")},
    "torch_npu.npu.amp": [f"{__name__}.amp"],
    "torch_npu.optim": ["labutils.rehearsal.optimizers"],
    "torch_npu.profiler": [f"{__name__}.profiler"],
    "torch_npu.contrib": [],
    "torch_npu.contrib.transfer_to_npu": [],
}
_TRANSFER = "torch_npu.contrib.transfer_to_npu"


def autoloads() -> bool:
    return True


def on_import(module: ModuleType) -> None:
    if module.__name__ == _TRANSFER:
        importlib.import_module(f"{__name__}.transfer").install()
    elif module.__name__ == "torch_npu":
        import torch.distributed

        from labutils import data
        from labutils.rehearsal import device
        from labutils.rehearsal.ascend import card

        module.__version__ = f"{data.load(API)['release']}+rehearsal"  # type: ignore[attr-defined]
        device.install(card.Ascend(), importlib.import_module("torch_npu.npu"))
        torch.distributed.is_hccl_available = lambda: True  # type: ignore[attr-defined]
        for name in MODELS:
            if name != _TRANSFER or os.environ.get("TORCH_TRANSFER_TO_NPU") == "1":
                importlib.import_module(name)
