"""The one table of stacks, and how closely a run on each must follow the CPU."""

from labutils.errors import require_choice
from labutils.system.enums import StrEnum
from labutils.vendors import LAYERS, Target, ascend, cuda, gaudi, mindspore

__all__ = ["LAYERS", "Target"]


class Mode(StrEnum):
    """Where a result came from."""

    HARDWARE = "hardware"
    REHEARSAL = "rehearsal"


MODES = ("auto", *Mode)
"""What a user may ask for."""
AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
"""PyTorch's switch for loading a vendor's plugin during `import torch`."""

_CPU = Target("cpu", "CPU", backend="gloo", script="train_cpu.py")
# In the order to probe them: the vendors' shims make `torch.cuda` answer for their own card.
STACKS = {s.name: s for s in (gaudi.TARGET, ascend.TARGET, mindspore.TARGET, cuda.TARGET, _CPU)}
TARGETS = {name: stack for name, stack in STACKS.items() if stack.framework == "torch"}
"""The stacks that are a device of PyTorch's."""
REWRITES = tuple(name for name in STACKS if name not in TARGETS)
REHEARSABLE = tuple(name for name, target in TARGETS.items() if target.stand_in)
DESTINATIONS = (*REHEARSABLE, *REWRITES)
"""Where CUDA code can go."""

# How far a step's loss may be from the float32 CPU reference, by dtype. docs/figures.md has
# the measurements behind the CPU's row. The cards' row is an estimate: no card has checked it.
_ON_CPU = {"float32": 1e-5, "bfloat16": 2e-2, "float16": 2e-2}
_ON_CARD = {"float32": 1e-2, "bfloat16": 0.1, "float16": 0.1}


def get(name: object) -> Target:
    return TARGETS[require_choice("target", name, TARGETS)]


def get_tolerance(target: str, mode: str, dtype: str) -> float:
    """The largest gap allowed between two loss curves of the course's model."""
    row = _ON_CPU if target == "cpu" or mode == "rehearsal" else _ON_CARD
    return row[require_choice("dtype", dtype, row)]
