"""The stand-in for `torch_npu`, checked against the 2.13.0 wheel."""

import importlib
import os
import sys
from types import ModuleType
from typing import Any

from labutils.rehearsal.schemas import ApiFacts
from labutils.vendors.ascend import TARGET

_TRANSFER = "torch_npu.contrib.transfer_to_npu"
_FLEX_ATTENTION = "torch.nn.attention.flex_attention"
_OPERATORS = [".attention", ".fused", ".formats"]
_NPU = [
    ".npu",
    ".graphs",
    "labutils.rehearsal.device.device_module",
    "labutils.rehearsal.device.streams",
]
MODELS: dict[str, list[str]] = {
    "torch.ops.npu": _OPERATORS,
    "torch_npu": _OPERATORS,
    "torch_npu.npu": _NPU,
    "torch_npu.npu.amp": [".amp"],
    "torch_npu.npu.utils": _NPU,
    "torch_npu.optim": [".optimizers"],
    "torch_npu.profiler": [".profiler"],
    "torch_npu.utils.profiler": [".profiler"],
    _TRANSFER: [],
}
NO_EFFECT = {
    "torch_npu.npu": "empty_cache finalize_dump host_empty_cache init_dump ipc_collect "
    "reset_accumulated_memory_stats set_aoe set_dump set_mm_bmm_format_nd set_op_timeout_ms "
    "set_option",
    "torch_npu.npu.memory": "_dump_snapshot _record_memory_history",
    "torch_npu.profiler.dynamic_profile": "init start step",
    "torch_npu.profiler.profiler": "analyse",
}


def autoloads() -> bool:
    return True


def _module_to_npu(self: Any, device: int | None = None) -> object:
    """Huawei's version takes an index, and not a name or a device."""
    import torch

    return self.to(torch.device("npu") if device is None else torch.device("npu", device))


def _set_cann_home() -> None:
    """DeepSpeed needs the variable, and copes with a folder that holds no CANN.

    It is set for DeepSpeed alone, so that nothing else takes CANN to be installed.
    """
    os.environ.setdefault("ASCEND_HOME_PATH", os.path.dirname(__file__))


def _add_inductors_options() -> None:
    from labutils.rehearsal.device import private

    options = "enable_shape_handling npu_backend shape_handling_configs shape_handling_dict"
    for name in options.split():
        private.add_inductor_option(name)


def _allow_flex_attention() -> None:
    """As utils/patch_flexattention.py does."""
    vars(sys.modules[_FLEX_ATTENTION])["_validate_device"] = lambda *tensors: None


def _become_triton_ascend() -> None:
    importlib.import_module(f"{__name__}.triton_ascend").install()


AFTER_IMPORT = {
    _FLEX_ATTENTION: _allow_flex_attention,
    "deepspeed.ops.op_builder.npu.builder": _set_cann_home,
    "torch._inductor.config": _add_inductors_options,
    "triton": _become_triton_ascend,
}


def on_import(module: ModuleType) -> None:
    if module.__name__ == _TRANSFER:
        importlib.import_module(f"{__name__}.transfer").install()
    elif module.__name__ == "torch_npu":
        import torch.distributed

        from labutils.rehearsal import plugin
        from labutils.vendors.ascend.stand_in import attention, card

        release = TARGET.load_unchecked_facts("api", ApiFacts)["release"]
        module.__version__ = f"{release}+rehearsal"  # type: ignore[attr-defined]
        plugin.install(card.Ascend(), importlib.import_module("torch_npu.npu"))
        torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
        attention.install()
        torch.distributed.is_hccl_available = lambda: True  # type: ignore[attr-defined]
        torch.nn.Module.npu = _module_to_npu  # type: ignore[attr-defined]
        for name in MODELS:
            if name.startswith("torch_npu.") and name != _TRANSFER:
                importlib.import_module(name)
        if os.environ.get("TORCH_TRANSFER_TO_NPU") == "1":
            importlib.import_module(_TRANSFER)
