"""`torch.npu.amp`."""

import warnings
from collections.abc import Callable

import torch


def custom_fwd(fwd: Callable | None = None, *, cast_inputs: torch.dtype | None = None) -> Callable:
    return torch.amp.custom_fwd(fwd, device_type="npu", cast_inputs=cast_inputs)


def custom_bwd(bwd: Callable) -> Callable:
    return torch.amp.custom_bwd(bwd, device_type="npu")


class autocast(torch.autocast):
    def __init__(
        self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("npu", enabled=enabled, dtype=dtype, cache_enabled=cache_enabled)


class GradScaler(torch.amp.GradScaler):
    """The fifth argument is `dynamic`, where CUDA's scaler has `enabled`."""

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        dynamic: bool = True,
        enabled: bool = True,
    ) -> None:
        super().__init__("npu", init_scale, growth_factor, backoff_factor, growth_interval, enabled)
        self._dynamic = dynamic

    def unscale_(self, optimizer: torch.optim.Optimizer) -> None:
        # PyTorch's scaler inverts the scale in float64, which warns. Huawei's does not.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Device do not support double")
            super().unscale_(optimizer)

    def update(self, new_scale: float | torch.Tensor | None = None) -> None:
        super().update(self.get_scale() if new_scale is None and not self._dynamic else new_scale)
