"""Running a PyTorch module, and leaving it as it was."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from labutils import targets
from labutils.errors import BadInput
from labutils.parity import values
from labutils.parity.records import CUSTOM, Layer, Weight, joined, trained
from labutils.rehearsal import session

_SETTINGS = (
    "kernel_size stride padding dilation groups eps momentum approximate negative_slope p dropout "
    "reduction"
).split()
_EPSILONS = ("variance_epsilon", "epsilon", "eps")
_WRAPPERS = (nn.parallel.DistributedDataParallel, nn.DataParallel)


def _layer(name: str, module: nn.Module) -> Layer:
    stock = next(c for c in type(module).__mro__ if c.__module__.startswith("torch.nn.modules."))
    if isinstance(module, nn.Linear):  # attention's projection is of a private subclass
        stock = nn.Linear
    family = CUSTOM if stock is nn.Module else stock.__name__
    layer = Layer(name, name, type(module).__name__, family, module.training)
    if family != CUSTOM and type(module).forward is getattr(stock, "forward", None):
        layer.settings = {key: vars(module)[key] for key in _SETTINGS if key in vars(module)}
    elif eps := [vars(module)[key] for key in _EPSILONS if type(vars(module).get(key)) is float]:
        layer.settings = {"eps": eps[0]}
    layer.code = getattr(module.forward, "__qualname__", "")
    for role, tensor in {**module._parameters, **module._buffers}.items():
        if tensor is None:
            continue
        if nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise BadInput(f"{joined(name, role)} has no values yet. Load or run the model first.")
        if role in module._parameters:
            use = "trained" if tensor.requires_grad else "frozen"
        elif role == "num_batches_tracked" or role in getattr(
            module, "_non_persistent_buffers_set", ()
        ):
            use = "derived"
        else:
            use = "buffer"
        layer.weights[role] = Weight(joined(name, role), name, tensor, tuple(tensor.shape), use)
    return layer


def fast_float32(device: torch.device) -> list[tuple[Any, str, Any]]:
    """The switches for TF32 and HF32, each with the value that turns it off."""
    backends: Any = torch.backends
    if device.type != "cuda":
        plugin = getattr(torch, device.type, None)
        owners = [getattr(plugin, name, None) for name in ("conv", "matmul")]
        return [(owner, "allow_hf32", False) for owner in owners if owner is not None]
    if hasattr(backends, "fp32_precision"):
        owners = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
        return [(owner, "fp32_precision", "ieee") for owner in owners]
    return [(owner, "allow_tf32", False) for owner in (backends.cuda.matmul, backends.cudnn)]


class _OnOneDevice(torch.overrides.TorchFunctionMode):
    """Lets one `loss` serve both models, wherever the labels that it holds are."""

    def __init__(self, device: Any) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = args, kwargs or {}
        devices = {leaf.device for _, leaf in values.leaves(given) if torch.is_tensor(leaf)}
        if len(devices) > 1 and func not in (torch.Tensor.copy_, torch.Tensor.__setitem__):
            given = values.converted(given, lambda x: torch.as_tensor(x, device=self.device))
        return func(*given[0], **given[1])


class _WithoutAutocast(torch.overrides.TorchFunctionMode):
    """Even where the model's own `forward` switches it on, as it does under accelerate."""

    def __init__(self, target: str) -> None:
        super().__init__()
        self.target = target

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch.autocast(self.target, enabled=False):
            return func(*args, **kwargs or {})


class TorchSide:
    framework = "PyTorch"

    def __init__(self, model: nn.Module, device: Any = None) -> None:
        self.notes = []
        if any("_orig_mod" in module._modules for module in model.modules()):
            self.notes.append("A compiled module ran eagerly, so its compiler was not tested.")
        while isinstance(model, _WRAPPERS) or "_orig_mod" in model._modules:
            model = next(model.children())
        self.model = model
        modules = dict(model.named_modules(remove_duplicate=False))
        self.layers = [_layer(name, module) for name, module in modules.items()]
        self.modules: dict[str, Any] = dict(model.named_modules())
        self._parameters = list(model.parameters())
        self._tensors = [*self._parameters, *model.buffers()]
        given = device or next((tensor.device for tensor in self._tensors), None)
        self.device = torch.device(given or "cpu")
        floats = {p.dtype for p in self._parameters if p.is_floating_point()}
        self._dtype = floats.pop() if len(floats) == 1 else None
        self.target = self.device.type
        rehearsing = session.active() and self.target in targets.REHEARSABLE
        self.mode = "rehearsal" if rehearsing else "hardware"

    def tensor(self, host: torch.Tensor) -> torch.Tensor:
        return host.to(self.device, copy=True)

    def input(self, given: Any) -> torch.Tensor:
        host = values.on_host(given)
        if host.is_floating_point() and self._dtype:
            host = host.to(self._dtype)
        elif host.dtype is torch.float64 and not isinstance(given, torch.Tensor):
            host = host.float()  # NumPy's default, which no one chose
        return self.tensor(host)

    def write(self, weight: Weight, host: torch.Tensor) -> None:
        weight.tensor.data.copy_(host.reshape(weight.tensor.shape))

    def overwrite(self, tensor: Any, host: torch.Tensor) -> None:
        """Change a tensor's numbers, unseen by autograd."""
        if isinstance(tensor, torch.Tensor):
            with contextlib.suppress(RuntimeError):  # it is expanded or sparse
                tensor.data.copy_(host)

    def hookable(self, module: nn.Module) -> bool:
        return not isinstance(module, torch.jit.ScriptModule)

    def watch(self, tensor: Any, keep: Callable[[Any], Any]) -> None:
        if isinstance(tensor, torch.Tensor) and tensor.requires_grad and not tensor.is_leaf:
            tensor.register_hook(keep)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Run in full float32, and then undo whatever the run did to the model.

        The copies are on the host, since a card may have no room for a second model.
        """
        kept = [(t, t.data, t.detach().to("cpu", copy=True)) for t in self._tensors]
        gradients = [(p, p.grad) for p in self._parameters]
        attributes = [
            (live, dict(live))
            for module in self.modules.values()
            if self.hookable(module)
            for live in (vars(module), module._buffers, module._parameters)
        ]
        with contextlib.ExitStack() as undo:
            cards = [] if self.target == "cpu" else [self.device]
            undo.enter_context(torch.random.fork_rng(cards, device_type=self.target))
            for owner, name, off in fast_float32(self.device):
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, off)
            # Both would step round the hooks.
            mha = torch.backends.mha
            undo.callback(mha.set_fastpath_enabled, mha.get_fastpath_enabled())
            mha.set_fastpath_enabled(False)
            if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
                undo.enter_context(torch.compiler.set_stance("force_eager"))
            torch.clear_autocast_cache()
            try:
                yield
            finally:
                torch.clear_autocast_cache()
                for live, before in attributes:
                    live.clear()
                    live.update(before)
                for tensor, data, copy in kept:
                    with torch.inference_mode(data.is_inference()):
                        if data.layout is not torch.strided:
                            data = copy.to(data.device)
                        elif not torch.equal(data.cpu(), copy):
                            data.copy_(copy)
                        tensor.data = data
                for parameter, gradient in gradients:
                    parameter.grad = gradient

    @contextlib.contextmanager
    def cast(self, dtype: torch.dtype) -> Iterator[None]:
        """For use inside `borrowed`, which restores weights and gradients."""
        for parameter in self._parameters:
            parameter.grad = None  # it must have its weight's dtype
        for tensor in self._tensors:
            if tensor.is_floating_point():
                tensor.data = tensor.data.to(dtype)
        before, self._dtype = self._dtype, dtype
        try:
            with _WithoutAutocast(self.target):
                yield
        finally:
            self._dtype = before

    def run(self, forward: Callable[[], Any]) -> None:
        with torch.no_grad():
            forward()

    def loss(self, function: Callable[[Any], Any], output: Any) -> Any:
        with _OnOneDevice(self.device):
            return function(output)

    def gradients(self, loss_of: Callable[[], Any]) -> list[Any]:
        tensors = [weight.tensor for weight in trained(self.layers)]
        for tensor in tensors:
            tensor.grad = None
        with torch.enable_grad():
            loss = loss_of()
            if loss.requires_grad and tensors:
                loss.backward()  # not autograd.grad, which reentrant checkpointing refuses
        return [tensor.grad for tensor in tensors]

    def step(self, optimizer: Any, gradients: list[torch.Tensor | None]) -> None:
        for weight, host in zip(trained(self.layers), gradients, strict=True):
            like = weight.tensor
            like.grad = None if host is None else host.reshape(like.shape).to(like, copy=True)
        optimizer.step()
