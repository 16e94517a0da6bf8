"""The one table of what differs by target. Sources are in docs/sources.md."""

from dataclasses import dataclass

from labutils.errors import one_of

MODES = ("auto", "hardware", "rehearsal")
AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
"""PyTorch's switch for loading a vendor's plugin during `import torch`."""


@dataclass(frozen=True)
class Target:
    name: str
    title: str
    backend: str
    """The `torch.distributed` back end."""
    script: str
    """The course's training script for this target."""
    plugin: str | None = None
    """The module that adds the device to PyTorch."""
    stand_in: str | None = None
    """Our package that plays the plugin in a rehearsal."""
    pci_vendor: str | None = None
    pci_devices: tuple[str, ...] = ()
    """Empty where the vendor id is enough."""
    device_nodes: str | None = None
    """A glob, from the file system's root."""
    status_tool: str | None = None
    busy_signs: tuple[str, ...] = ()
    """Words in an error that mean another process has the card."""
    stack: tuple[str, ...] = ()
    """The layers under a script, named by `LAYERS`."""


LAYERS = ("PyTorch", "Plugin", "Collectives", "Runtime", "Driver", "Card")

# In the order to probe them: both vendors' shims make `torch.cuda` answer for their own card.
TARGETS = {
    target.name: target
    for target in (
        Target(
            "hpu",
            "Intel Gaudi",
            backend="hccl",
            script="train_hpu.py",
            plugin="habana_frameworks.torch",
            stand_in="labutils.rehearsal.gaudi",
            pci_vendor="0x1da3",
            pci_devices=("0x1000", "0x1001", "0x1010", "0x1011", "0x1020", "0x1060", "0x1063"),
            device_nodes="sys/bus/pci/drivers/habanalabs/*:*",
            status_tool="hl-smi",
            busy_signs=("synStatus=8 ", "synStatus=20 "),
            stack=(
                "torch: Intel's or CPU build",
                "habana_frameworks",
                "HCCL (Intel's)",
                "Gaudi software",
                "habanalabs",
                "Gaudi",
            ),
        ),
        Target(
            "npu",
            "Huawei Ascend",
            backend="hccl",
            script="train_npu.py",
            plugin="torch_npu",
            stand_in="labutils.rehearsal.ascend",
            pci_vendor="0x19e5",
            pci_devices=("0xd100", "0xd500", "0xd801", "0xd802", "0xd803"),
            device_nodes="dev/davinci[0-9]*",
            status_tool="npu-smi",
            busy_signs=("ret is -8020", "ret is -8005", "NPU out of memory"),
            stack=(
                "torch: CPU build",
                "torch_npu",
                "HCCL (Huawei's)",
                "CANN",
                "Ascend driver",
                "Ascend",
            ),
        ),
        Target(
            "cuda",
            "NVIDIA",
            backend="nccl",
            script="train_cuda.py",
            pci_vendor="0x10de",
            device_nodes="dev/nvidia[0-9]*",
            status_tool="nvidia-smi",
            busy_signs=("busy or unavailable", "out of memory"),
            stack=(
                "torch: CUDA build",
                "none: built in",
                "NCCL",
                "CUDA, cuDNN",
                "nvidia",
                "GPU",
            ),
        ),
        Target("cpu", "CPU", backend="gloo", script="train_cpu.py"),
    )
}
REHEARSABLE = tuple(name for name, target in TARGETS.items() if target.stand_in)

# How far a step's loss may be from the float32 CPU reference, by dtype. docs/figures.md has
# the measurements behind the CPU's row. The cards' row is an estimate: no card has checked it.
_ON_CPU = {"float32": 1e-5, "bfloat16": 2e-2, "float16": 2e-2}
_ON_CARD = {"float32": 1e-2, "bfloat16": 0.1, "float16": 0.1}


def get(name: object) -> Target:
    return TARGETS[one_of("target", name, TARGETS)]


def tolerance(target: str, mode: str, dtype: str) -> float:
    """The largest gap allowed between two loss curves of the course's model."""
    row = _ON_CPU if target == "cpu" or mode == "rehearsal" else _ON_CARD
    return row[one_of("dtype", dtype, row)]
