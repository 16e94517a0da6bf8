"""Running a MindSpore Cell, and reading it in PyTorch's terms."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import mindspore as ms
import torch

from labutils.parity import values
from labutils.parity.records import CUSTOM, Layer, Weight, group_of, joined, trained
from labutils.vendors.mindspore import TARGET

_FACTS = TARGET.facts("layers")


def _settings(cell: Any, group: str) -> dict[str, Any]:
    own = vars(cell)
    found = {key: own[key] for key in ("kernel_size", "stride", "dilation") if key in own}
    renamed = {"epsilon": "eps", "eps": "eps", "group": "groups", "reduction": "reduction"}
    found |= {ours: own[theirs] for theirs, ours in renamed.items() if theirs in own}
    if isinstance(own.get("dropout"), float):  # inside attention, or between recurrent layers
        found["dropout"] = cell.dropout
    padded = str(own.get("pad_mode", "")).lower()
    if padded in ("same", "valid") and not own.get("use_pad"):
        found["padding"] = "same" if padded == "same" else 0
    elif "padding" in own:
        found["padding"] = own["padding"]
    if group == "BatchNorm" and hasattr(cell, "moving_mean"):
        found["momentum"] = cell.momentum  # the layer keeps one minus its argument
    elif group == "GELU" and "approximate" in own:
        found["approximate"] = "tanh" if cell.approximate in (True, "tanh") else "none"
    elif group == "LeakyReLU" and "alpha" in own:
        found["negative_slope"] = cell.alpha
    elif group == "Dropout":
        found["p"] = 1 - cell.keep_prob if own.get("p") is None else cell.p
    return found


def _layer(name: str, cell: Any, parent: Layer | None) -> Layer:
    stock: Any = next(c for c in type(cell).__mro__ if c.__module__.startswith("mindspore."))
    family = stock.__name__.removesuffix("Ext")
    family = CUSTOM if family in ("Cell", "LossBase") else _FACTS["classes"].get(family, family)
    alias = name
    if parent:
        last = name.rpartition(".")[2]
        alias = joined(parent.alias, _FACTS["names"].get(parent.group, {}).get(last, last))
    layer = Layer(name, alias, type(cell).__name__, family, bool(cell.training))
    if family != CUSTOM and type(cell).construct is stock.construct:
        layer.settings = _settings(cell, group_of(family))
    for own, parameter in cell.parameters_and_names(expand=False):
        role, shape = _FACTS["names"].get(layer.group, {}).get(own, own), tuple(parameter.shape)
        if family in ("Conv1d", "ConvTranspose1d") and len(shape) == 4:
            shape = (*shape[:2], shape[3])
        use = "trained" if parameter.requires_grad else "frozen"
        if role == "num_batches_tracked":
            use = "derived"
        layer.weights[role] = Weight(joined(name, own), name, parameter, shape, use)
    if dimensions := re.search(r"(\d)d$", family):
        count = int(dimensions[1])
        for key, setting in layer.settings.items():
            if isinstance(setting, tuple):  # for both ends of each axis, or with extra axes first
                both_ends = key == "padding" and len(setting) == 2 * count
                layer.settings[key] = setting[::2] if both_ends else setting[-count:]
    return layer


MODEL = ms.nn.Cell


class Side:
    framework = TARGET.title

    def __init__(self, model: Any) -> None:
        self.model = model
        self.modules = dict(model.cells_and_names())
        layers: dict[str, Layer] = {}
        for name, cell in self.modules.items():
            layers[name] = _layer(name, cell, layers.get(name.rpartition(".")[0]))
        self.layers = list(layers.values())
        self.target = {"Ascend": "npu", "GPU": "cuda"}.get(ms.get_context("device_target"), "cpu")
        self.mode = "rehearsal" if self.target == "cpu" else "hardware"
        self.notes = []
        if ms.get_context("mode") == ms.GRAPH_MODE or any(
            hasattr(cell.construct, "__wrapped_by_jit__") for cell in self.modules.values()
        ):
            self.notes.append("A compiled Cell ran in PyNative, so its graph was not tested.")
        floats = {p.dtype for p in model.trainable_params()}
        self._dtype = floats.pop() if len(floats) == 1 else None

    def tensor(self, host: torch.Tensor) -> Any:
        if host.dtype is torch.bfloat16:
            host = host.float()
        return ms.Tensor(host.numpy().copy())  # on the CPU it would share the array

    def input(self, given: Any) -> Any:
        host = values.on_host(given)
        if host.dtype is torch.int64 and torch.equal(host, host.int().long()):
            host = host.int()  # some of MindSpore's losses refuse int64 labels
        elif host.dtype is torch.float64 and not isinstance(given, torch.Tensor):
            host = host.float()  # NumPy's default, which no one chose
        tensor = self.tensor(host)
        return tensor.astype(self._dtype) if host.is_floating_point() and self._dtype else tensor

    def write(self, weight: Weight, host: torch.Tensor) -> None:
        weight.tensor.set_data(self.tensor(host.reshape(weight.tensor.shape)))

    def overwrite(self, tensor: Any, host: torch.Tensor) -> None:
        if isinstance(tensor, ms.Tensor):
            with contextlib.suppress(RuntimeError):  # it is expanded
                tensor.data.copy_(self.tensor(host).astype(tensor.dtype))

    def hookable(self, module: Any) -> bool:
        return not module.has_bprop  # it would take the first hook and ignore the second

    def watch(self, tensor: Any, keep: Callable[[Any], Any]) -> None:
        if isinstance(tensor, ms.Tensor) and not isinstance(tensor, ms.Parameter):
            with contextlib.suppress(RuntimeError):  # no gradient will come to this one
                tensor.register_hook(keep)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Run in PyNative, since a graph skips hooks, and then put the parameters back."""
        kept = [(p, values.on_host(p).clone()) for p in self.model.get_parameters()]
        before, os.environ["MS_JIT"] = os.environ.get("MS_JIT"), "0"
        mode = ms.get_context("mode")
        if mode != ms.PYNATIVE_MODE:
            ms.set_context(mode=ms.PYNATIVE_MODE)
        try:
            yield
        finally:
            if before is None:
                del os.environ["MS_JIT"]
            else:
                os.environ["MS_JIT"] = before
            if mode != ms.PYNATIVE_MODE:
                ms.set_context(mode=mode)
            for parameter, copy in kept:
                if not torch.equal(values.on_host(parameter), copy):
                    parameter.set_data(self.tensor(copy))

    def run(self, forward: Callable[[], Any]) -> None:
        forward()

    def loss(self, function: Callable[[Any], Any], output: Any) -> Any:
        return function(output)

    def gradients(self, loss_of: Callable[[], Any]) -> list[Any]:
        tensors = [weight.tensor for weight in trained(self.layers)]
        if not tensors:
            loss_of()
            return []
        return list(ms.value_and_grad(loss_of, None, tensors)()[1])

    def step(self, optimizer: Any, gradients: list[torch.Tensor | None]) -> None:
        given = {
            id(weight.tensor): host
            for weight, host in zip(trained(self.layers), gradients, strict=True)
        }

        def gradient(parameter: Any) -> Any:
            host = given.get(id(parameter))
            host = torch.zeros(parameter.shape) if host is None else host.reshape(parameter.shape)
            return self.tensor(host).astype(parameter.dtype)

        # In the optimizer's order, which groups of parameters change.
        optimizer(tuple(gradient(parameter) for parameter in optimizer.parameters))
