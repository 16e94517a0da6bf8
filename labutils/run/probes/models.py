"""Watch the calls of models and the backward passes. This works on a card too.

A model is an outermost module that has weights.
"""

import functools
import sys
import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.modules import module as module_hooks

from labutils.run.probes import hooks, nans, stack, summaries
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.tracing import Tracer

_probes: list["_ModelProbe"] = []


def is_in_model() -> bool:
    return any(probe.model is not None for probe in _probes)


def add_work(device: str, multiplications: int) -> None:
    record = get_recorder().record
    record.work[device] = record.work.get(device, 0) + multiplications
    if device == "cpu" and multiplications > record.largest_cpu_work:
        record.largest_cpu_work, record.cpu_work_location = multiplications, stack.locate_caller()


def _find_arguments() -> object:
    """A global hook is not given the keywords, so read both kinds from PyTorch's call of it."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_name != stack.MODULE_CALL:
        frame = frame.f_back
    return frame.f_locals.get("args"), frame.f_locals.get("kwargs")


class _ModelProbe:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self.model: nn.Module | None = None
        self._has_counted_layer = self._is_in_backward = False

    def begin_call(self, module: nn.Module) -> None:
        if self._is_in_backward:  # recomputation calls layers again
            return
        weight = next(module.parameters(), None)
        if weight is None or (weight.is_cpu and stack.is_loading_data()):  # such as a blur
            return
        if not hooks.is_capturing_graph(weight.device):
            self.model, self._has_counted_layer = module, False
            self._tracer.begin_call(list(summaries.find_tensors(_find_arguments())))

    def end_call(self, module: nn.Module, result: object) -> None:
        outputs = list(summaries.find_tensors(result))
        if outputs:
            self._count_layer(module, outputs[0])
        if module is not self.model:
            return
        self.model = None
        if result is None:  # it raised an error
            return
        if not self._has_counted_layer:  # hooks do not see into compiled code
            for weight in module.parameters():
                add_work(weight.device.type, weight.numel())
        if module.training and next(module.buffers(), None) is not None:
            nans.trained_models.add(module)
        nans.check_outputs(outputs)
        self._tracer.end_call(module, outputs)
        get_recorder().note_work()

    def _count_layer(self, layer: nn.Module, output: Tensor) -> None:
        """Each number of a layer's output takes one multiplication for each weight in a row."""
        weight = next(layer.parameters(recurse=False), None)
        if weight is not None and weight.numel() and not output.is_meta:
            is_matrix = weight.dim() > 1 and next(layer.children(), None) is None
            row = weight.numel() // weight.shape[0] if is_matrix else 1
            add_work(output.device.type, output.numel() * row)
            self._has_counted_layer = True
            self._tracer.note_dtype(output.dtype)

    def watch_backward(self) -> None:
        original: Callable[..., None] = torch.autograd.backward
        begin = hooks.make_hook(self._begin_backward)

        @functools.wraps(original)
        def backward(tensors: object, *args: object, **kwargs: object) -> None:
            if self._is_in_backward:
                return original(tensors, *args, **kwargs)
            begin(tensors)
            self._is_in_backward = True
            try:
                return original(tensors, *args, **kwargs)
            finally:
                self._is_in_backward = False

        torch.autograd.backward = backward  # type: ignore[assignment]

    def _begin_backward(self, tensors: object) -> None:
        losses = list(summaries.find_tensors(tensors))
        if losses and not hooks.is_capturing_graph(losses[0].device):
            get_recorder().record.backward_passes += 1
            nans.check_outputs(losses)
            self._tracer.begin_backward(losses)
            get_recorder().note_work()


def _note_model(*_: object) -> None:
    get_recorder().record.made_model = True


def install(tracer: Tracer) -> None:
    probe = _ModelProbe(tracer)
    _probes.append(probe)
    warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")
    module_hooks.register_module_parameter_registration_hook(hooks.make_hook(_note_model))
    begin, end = hooks.make_hook(probe.begin_call), hooks.make_hook(probe.end_call)

    # Most calls are of a model's inner modules, so pass over those quickly.
    def before_forward(module: nn.Module, args: object) -> None:
        if not torch.compiler.is_compiling() and probe.model is None:
            begin(module)

    def after_forward(module: nn.Module, args: object, result: object) -> None:
        if not torch.compiler.is_compiling() and probe.model is not None:
            if module is probe.model or vars(module)["_parameters"]:
                end(module, result)

    module_hooks.register_module_forward_pre_hook(before_forward)
    module_hooks.register_module_forward_hook(after_forward, always_call=True)
    probe.watch_backward()
