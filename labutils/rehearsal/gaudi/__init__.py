"""The stand-in for `habana_frameworks`: the 1.19 API, with the defaults of 1.21 and later."""

import importlib
import os
from types import ModuleType

API = "api_gaudi"
_TOP = "habana_frameworks.torch"
_HPU = [f"{__name__}.hpu", f"{__name__}.metrics"] + [
    f"labutils.rehearsal.device.{name}" for name in ("common", "streams")
]
MODELS: dict[str, list[str]] = {
    "habana_frameworks": [],
    _TOP: [],
    f"{_TOP}.core": [f"{__name__}.core"],
    f"{_TOP}.hpu": _HPU,
    **{f"{_TOP}.hpu.{name}": _HPU for name in ("events", "memory", "metrics", "random", "streams")},
    f"{_TOP}.distributed": [],
    f"{_TOP}.distributed.hccl": [f"{__name__}.hccl"],
    f"{_TOP}.hpex": [],
    f"{_TOP}.hpex.optimizers": ["labutils.rehearsal.optimizers"],
    f"{_TOP}.hpex.normalization": [f"{__name__}.core"],
}


def flag(name: str) -> bool:
    return os.environ.get(name, "0").lower() in ("1", "true")


def lazy_mode() -> bool:
    return os.environ.get("PT_HPU_LAZY_MODE", "0") != "0"


def autoloads() -> bool:
    return {"0": False, "1": True}.get(os.environ.get("PT_HPU_AUTOLOAD", ""), not lazy_mode())


def on_import(module: ModuleType) -> None:
    if module.__name__ != _TOP:
        return
    from labutils.rehearsal import device
    from labutils.rehearsal.gaudi import card, hccl, profiler

    device.install(card.Gaudi(), importlib.import_module(f"{_TOP}.hpu"))
    for name in MODELS:
        if name.startswith(f"{_TOP}.") and ".hpex" not in name:
            importlib.import_module(name)
    hccl.install()
    profiler.install()
    if flag("PT_HPU_GPU_MIGRATION"):
        importlib.import_module(f"{__name__}.toolkit").install()
