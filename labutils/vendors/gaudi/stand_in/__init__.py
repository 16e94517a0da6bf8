"""The stand-in for `habana_frameworks`: the 1.19 API, with the defaults of 1.21 and later."""

import importlib
import os
import sys
from types import ModuleType

_TOP = "habana_frameworks.torch"
_HPU = [".hpu", ".profiling", ".fused", "labutils.rehearsal.device.device_module"]
MODELS: dict[str, list[str]] = {
    "habana_frameworks": [],
    _TOP: [],
    f"{_TOP}.core": [".core"],
    f"{_TOP}.core.step_closure": [".core"],
    f"{_TOP}.hpu": _HPU,
    **{f"{_TOP}.hpu.{name}": _HPU for name in ("events", "memory", "metrics", "random", "streams")},
    f"{_TOP}.distributed": [],
    f"{_TOP}.distributed.hccl": [".hccl"],
    f"{_TOP}.hpex": [],
    f"{_TOP}.hpex.optimizers": [".optimizers"],
    f"{_TOP}.hpex.normalization": [".core", ".fused"],
    f"{_TOP}.hpex.kernels": [".fused"],
    f"{_TOP}.utils": [],
    **{f"{_TOP}.utils.{name}": [".core"] for name in ("experimental", "internal")},
}


def _is_lazy_mode() -> bool:
    return os.environ.get("PT_HPU_LAZY_MODE", "0") != "0"


def autoloads() -> bool:
    return {"0": False, "1": True}.get(os.environ.get("PT_HPU_AUTOLOAD", ""), not _is_lazy_mode())


def on_import(module: ModuleType) -> None:
    if module.__name__ != _TOP:
        return
    import torch

    from labutils.rehearsal import plugin
    from labutils.vendors.gaudi.stand_in import card, hccl, optimizers, profiling

    plugin.install(card.Gaudi(_is_lazy_mode()), importlib.import_module(f"{_TOP}.hpu"))
    for name in MODELS:
        if name.startswith(f"{_TOP}.") and ".hpex" not in name:
            importlib.import_module(name)
    sys.modules[f"{_TOP}.core"].hpu = module.hpu  # type: ignore[attr-defined]
    hccl.install()
    torch.ops.hpu.optimizer_adamw = optimizers.optimizer_adamw  # type: ignore[attr-defined]
    torch.profiler.profile = profiling.profile  # type: ignore[misc]
    if card.is_switched_on("PT_HPU_GPU_MIGRATION"):
        importlib.import_module(f"{__name__}.toolkit").install()
