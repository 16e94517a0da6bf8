"""A card's faster, less precise float32. A probe in the reader's process imports this too."""

from typing import Any

import torch


def list_tf32_switches(device: torch.device) -> list[tuple[object, str, object]]:
    """List the switches for TF32 and HF32: the owner, the name and the value that turns it off."""
    backends: Any = torch.backends
    if device.type != "cuda":
        plugin = getattr(torch, device.type, None)
        owners = [getattr(plugin, name, None) for name in ("conv", "matmul")]
        return [(owner, "allow_hf32", False) for owner in owners if owner is not None]
    if hasattr(backends, "fp32_precision"):
        owners = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
        return [(owner, "fp32_precision", "ieee") for owner in owners]
    return [(owner, "allow_tf32", False) for owner in (backends.cuda.matmul, backends.cudnn)]
