"""Count the reads: each time that the host must wait for a value that is on the device."""

import atexit
import functools
import os
import re
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode  # PyTorch's documented name for it

from labutils.run.probes import stack
from labutils.run.probes.steps import AfterStep
from labutils.run.record import ProcessRecord

_NEEDS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
_METHODS = ("tolist", "numpy", "cpu", "__repr__")
"""They run no operator on a CPU tensor, or they hide their operators."""
_NOT_THE_SCRIPT = re.compile(r"/torch/utils/data/|/torch\w*/profiler/")
"""On the plain CPU, a data loader's tensors are on "the device" too."""


def _list_masks(indices: Sequence[Tensor | None]) -> list[Tensor]:
    return [index for index in indices if index is not None and index.dtype is torch.bool]


def _find_inputs_read(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Tensor]:
    """Return the arguments whose values the host needs before the operator can return."""
    name = operator.overloadpacket.__name__
    if name == "index":  # the number of rows that a mask selects is a value
        return _list_masks(args[1])
    if name in ("index_put", "index_put_"):  # one number can fill the rows without counting them
        return _list_masks(args[1]) if args[2].numel() > 1 else []
    if name == "_to_copy":
        goes_to_host = str(kwargs.get("device")) == "cpu" and not args[0].is_cpu
        return [args[0]] if goes_to_host and not kwargs.get("non_blocking") else []
    if name == "copy_":
        goes_to_host = args[0].is_cpu and isinstance(args[1], Tensor) and not args[1].is_cpu
        return [args[1]] if goes_to_host and not any(args[2:]) else []
    if _NEEDS_VALUES.intersection(operator.tags) and kwargs.get("output_size") is None:
        return [argument for argument in args if isinstance(argument, Tensor)]
    return []


def _is_the_scripts_read() -> bool:
    probes = os.path.dirname(__file__)
    paths = {frame.f_code.co_filename for frame, _ in traceback.walk_stack(None)} - {__file__}
    return not any(probes in path or _NOT_THE_SCRIPT.search(path) for path in paths)


class _ReadCounter(TorchDispatchMode):
    def __init__(self, device: str) -> None:
        super().__init__()
        self.device, self.is_in_read = device, False
        self.by_line: Counter[str] = Counter()

    def __torch_dispatch__(
        self, func: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        return self.call(func, args, kwargs or {}, _find_inputs_read(func, args, kwargs or {}))

    def call(
        self, function: Callable[..., object], args: Any, kwargs: Any, read: Sequence[Tensor] | None
    ) -> object:
        """Call the function. It reads those tensors or, if `read` is None, waits for all work."""
        waits = read is None or any(tensor.device.type == self.device for tensor in read)
        if self.is_in_read or not waits or not _is_the_scripts_read():
            return function(*args, **kwargs)
        self.by_line[str(stack.locate_caller_or_script())] += 1
        self.is_in_read = True
        try:
            return function(*args, **kwargs)
        finally:
            self.is_in_read = False

    def watch(self, owner: object, name: str) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def call(*args: Any, **kwargs: Any) -> object:
            return self.call(original, args, kwargs, args[:1] if owner is Tensor else None)

        setattr(owner, name, call)


@functools.cache
def _start_counting(device: str) -> _ReadCounter:
    counter = _ReadCounter(device)
    for name in _METHODS:
        counter.watch(Tensor, name)
    counter.watch(getattr(torch, device), "synchronize")
    counter.__enter__()
    atexit.register(counter.__exit__, None, None, None)
    return counter


def watch_reads() -> AfterStep:
    """Reads before the first step and after the last one are not part of training."""

    def update(record: ProcessRecord, weights: list[Tensor]) -> None:
        record.reads = dict(_start_counting(weights[0].device.type).by_line.most_common())

    return update
