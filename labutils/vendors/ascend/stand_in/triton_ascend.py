"""What Triton-Ascend adds to Triton: third_party/ascend/ in triton-lang/triton-ascend."""

import sys
from functools import partial
from types import ModuleType, SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

from labutils.rehearsal.device.card import current
from labutils.rehearsal.placeholders import make_placeholder
from labutils.vendors.ascend.stand_in.card import CUBE_CORES, VECTOR_CORES

_CANN = "triton.language.extra.cann"


def _get_device_properties(device: object) -> dict[str, int]:
    return {"max_shared_mem": 1, "num_aicore": CUBE_CORES, "num_vectorcore": VECTOR_CORES}


class Driver:
    utils = SimpleNamespace(
        get_device_properties=_get_device_properties,
        get_aicore_num=lambda: CUBE_CORES,
        get_aivector_core_num=lambda: VECTOR_CORES,
        get_arch=lambda: torch.get_device_module("npu").get_device_name(),
    )

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("npu", self.utils.get_arch(), 0)

    def get_current_device(self) -> int:
        return current().index

    def get_active_torch_device(self) -> torch.device:
        return torch.device("npu", current().index)

    def get_device_interface(self) -> object:
        return torch.get_device_module("npu")

    def get_empty_cache_for_benchmark(self) -> torch.Tensor:
        return torch.empty(1, device="npu")

    def clear_cache(self, cache: torch.Tensor) -> None:
        """There is no cache."""

    def __getattr__(self, name: str) -> object:
        return getattr(make_placeholder("triton.runtime.driver.active"), name)


def _add_cann_modules() -> None:
    cann, extension = ModuleType(_CANN), ModuleType(f"{_CANN}.extension")
    vars(extension)["__getattr__"] = partial(getattr, make_placeholder(extension.__name__))
    vars(cann).update(libdevice=libdevice, extension=extension, __path__=[])
    sys.modules.update(
        {_CANN: cann, extension.__name__: extension, f"{_CANN}.libdevice": libdevice}
    )
    triton.language.extra.cann = cann
    triton.language.math.tanh = libdevice.tanh


def install() -> None:
    triton.runtime.driver.set_active(Driver())
    if _CANN not in sys.modules:  # Triton-Ascend itself may be installed
        _add_cann_modules()
