"""A Lightning Trainer that also runs on Intel Gaudi and Huawei Ascend.

Copy this file into your project, and write `lightning_card.Trainer(...)` with the arguments that
you gave to Lightning's Trainer. On a machine with neither card, it passes them on unchanged.
To choose the device yourself, set the variable ANYDEVICE to cuda, hpu, npu or cpu.
"""

import copy
import glob
import importlib.util
import os
from typing import Any

import lightning.pytorch as pl  # If your project uses pytorch_lightning, import that as pl.
import torch
import torch.distributed as dist

PLUGINS = {"hpu": "habana_frameworks.torch.core", "npu": "torch_npu"}
DEVICE_FILES = {"hpu": "/dev/accel/accel_controlD*", "npu": "/dev/davinci[0-9]*"}
MIXED = {"16": "16-mixed", "16-mixed": "16-mixed", "bf16": "bf16-mixed", "bf16-mixed": "bf16-mixed"}
DDP_NAMES = ("auto", "ddp", "ddp_find_unused_parameters_false", "ddp_find_unused_parameters_true")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(f"lightning_card: {message}")


def _detect() -> str:
    for card, name in PLUGINS.items():
        if importlib.util.find_spec(name.partition(".")[0]) or glob.glob(DEVICE_FILES[card]):
            return card
    return ""


CARD = os.environ.get("ANYDEVICE") or _detect()
plugin: Any = importlib.import_module(PLUGINS[CARD]) if CARD in PLUGINS else None
_require(not CARD or hasattr(torch, CARD), "Set ANYDEVICE to cuda, hpu, npu or cpu.")


class CardAccelerator(pl.accelerators.Accelerator):
    @staticmethod
    def name() -> str:
        return CARD

    @staticmethod
    def is_available() -> bool:
        return getattr(torch, CARD).is_available()

    @staticmethod
    def auto_device_count() -> int:
        return getattr(torch, CARD).device_count()

    @staticmethod
    def parse_devices(devices: Any) -> list[int]:
        """Take a count, "auto", -1, or the cards' numbers as a list or as "0,1"."""
        count = CardAccelerator.auto_device_count()
        if isinstance(devices, str) and "," in devices:
            devices = devices.strip(",").split(",")
        if isinstance(devices, (int, str)):
            devices = range(count if devices in ("auto", "-1", -1) else int(devices))
        ids = [int(each) for each in devices]
        is_valid = ids and len(set(ids) & set(range(count))) == len(ids)
        message = f"You asked for the cards {ids}, and this machine has {count}."
        _require(is_valid, f"{message} For a rehearsal, give --cards.")
        is_in_order = ids == list(range(len(ids)))
        _require(CARD != "hpu" or is_in_order, "Choose Gaudi cards with HABANA_VISIBLE_MODULES.")
        return ids

    @staticmethod
    def get_parallel_devices(devices: list[int]) -> list[torch.device]:
        if CARD == "hpu":  # A Gaudi process has one card, which it knows as number 0.
            return [torch.device("hpu", 0)] * len(devices)
        return [torch.device("npu", each) for each in devices]

    def setup_device(self, device: torch.device) -> None:
        if CARD == "npu":
            plugin.npu.set_device(device)

    def setup(self, trainer: pl.Trainer) -> None:
        """Refuse each precision that would become float32 with no error."""
        is_here = getattr(trainer.precision_plugin, "device", CARD) == CARD
        _require(is_here, "The precision plugin is for another device. Pass precision= instead.")
        _require(trainer.precision != "64-true", "This card would use float32 for float64.")
        if CARD == "npu" and "bf16" in trainer.precision:
            _require(plugin.npu.is_bf16_supported(), 'This chip has no bfloat16. Use "16-mixed".')

    def get_device_stats(self, device: torch.device) -> dict[str, Any]:
        return getattr(torch, CARD).memory_stats(device)

    def teardown(self) -> None:
        pass


class DDPStrategy(pl.strategies.DDPStrategy):
    """It takes the arguments of Lightning's class, and differs from it only on the two cards."""

    def setup_distributed(self) -> None:
        if self.root_device.type in PLUGINS and not dist.is_initialized():
            cluster, ranks = self.cluster_environment, (self.world_size, self.global_rank)
            os.environ.update(MASTER_ADDR=cluster.main_address, MASTER_PORT=str(cluster.main_port))
            if CARD == "hpu":  # This chooses the rank's card.
                hccl = importlib.import_module("habana_frameworks.torch.distributed.hccl")
                hccl.initialize_distributed_hpu(*ranks, self.local_rank)
            # Lightning would pass device_id, which older Gaudi releases refuse.
            dist.init_process_group("hccl", None, self._timeout, *ranks)
        super().setup_distributed()

    def determine_ddp_device_ids(self) -> list[int] | None:
        """Given any ids, Lightning makes a CUDA stream."""
        return None if self.root_device.type in PLUGINS else super().determine_ddp_device_ids()

    def reduce(self, tensor: Any, group: Any = None, reduce_op: Any = "mean") -> Any:
        """Make a mean from a sum, as Intel's own strategy does. Lightning averages integers too."""
        is_mean = isinstance(tensor, torch.Tensor) and reduce_op in ("mean", "avg")
        if is_mean and self.root_device.type in PLUGINS and dist.is_initialized():
            return tensor.copy_(super().reduce(tensor, group, "sum") / dist.get_world_size(group))
        return super().reduce(tensor, group, reduce_op)


def _copy_to_cpu(value: Any) -> Any:
    if isinstance(value, dict):
        value = copy.copy(value)  # This keeps the version numbers that a state_dict carries.
        value.update({key: _copy_to_cpu(each) for key, each in value.items()})
    if type(value) in (list, tuple):
        return type(value)(map(_copy_to_cpu, value))
    return value.cpu() if isinstance(value, torch.Tensor) else value


class CpuCheckpointIO(pl.plugins.TorchCheckpointIO):
    """Save CPU tensors, so that the file opens on a machine without the vendor's plugin."""

    def save_checkpoint(self, checkpoint: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        super().save_checkpoint(_copy_to_cpu(checkpoint), *args, **kwargs)


def _make_scaler() -> Any:
    _require(CARD == "npu", 'Gaudi has no gradient scaler. Use precision="bf16-mixed".')

    class Scaler(plugin.npu.amp.GradScaler):
        def load_state_dict(self, state: dict[str, Any]) -> None:
            """Huawei's scaler needs a key that a GPU's checkpoint lacks."""
            super().load_state_dict({"dynamic": True, **state})

    return Scaler()


def _choose_strategy(given: dict[str, Any]) -> Any:
    strategy = given.get("strategy", "auto")
    if isinstance(strategy, DDPStrategy):
        return strategy
    _require(strategy in DDP_NAMES, f"Use lightning_card.DDPStrategy(...) or one of {DDP_NAMES}.")
    ids = CardAccelerator.parse_devices(given.get("devices", "auto"))
    if strategy == "auto" and len(ids) == given.get("num_nodes", 1) == 1:
        return pl.strategies.SingleDeviceStrategy(CardAccelerator.get_parallel_devices(ids)[0])
    return DDPStrategy(find_unused_parameters=strategy.endswith("true"))


def _adapt(given: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that must change for the card."""
    _require(isinstance(given.get("accelerator", ""), str), 'Pass accelerator="auto".')
    _require(CardAccelerator.is_available(), f'No {CARD} card works. Pass accelerator="cpu".')
    _require(CARD != "hpu" or not plugin.is_lazy(), "Use eager mode: set PT_HPU_LAZY_MODE=0.")
    plugins = given.get("plugins") or []
    plugins = [*plugins] if hasattr(plugins, "__iter__") else [plugins]
    changes = {"accelerator": CardAccelerator(), "strategy": _choose_strategy(given)}
    if not any(isinstance(each, pl.plugins.CheckpointIO) for each in plugins):
        plugins.append(CpuCheckpointIO())
    if mixed := MIXED.get(str(given.get("precision"))):  # Lightning would autocast for CUDA.
        scaler = _make_scaler() if mixed == "16-mixed" else None
        plugins.append(pl.plugins.MixedPrecision(mixed, CARD, scaler))
        changes["precision"] = None
    return {**changes, "plugins": plugins}


class Trainer(pl.Trainer):
    def __init__(self, **kwargs: Any) -> None:
        if CARD == "cpu":
            kwargs["accelerator"] = "cpu"
        elif CARD in PLUGINS and kwargs.get("accelerator") != "cpu":
            kwargs.update(_adapt(kwargs))
        super().__init__(**kwargs)
