"""Start the profiler of any device, in the same way."""

from typing import Any

import torch


def start_profiler(name: str, folder: str) -> Any:
    profiler: Any = torch.profiler
    extra = {}
    if name == "npu":
        import torch_npu

        profiler = torch_npu.profiler
        # The default level does not record which of the chip's cores ran each kernel.
        level = profiler.ProfilerLevel.Level1
        extra["experimental_config"] = profiler._ExperimentalConfig(profiler_level=level)
    running = profiler.profile(
        activities=[getattr(profiler.ProfilerActivity, kind) for kind in {"CPU", name.upper()}],
        schedule=profiler.schedule(wait=2, warmup=3, active=15, repeat=1),
        on_trace_ready=profiler.tensorboard_trace_handler(folder),
        record_shapes=True,
        **extra,
    )
    running.start()
    return running
