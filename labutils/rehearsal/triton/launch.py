"""Launch a Triton kernel as one operator of the device, within the card's limits."""

import inspect
import math
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from triton.runtime import autotuner, interpreter
from triton.runtime.errors import OutOfResources

from labutils.rehearsal import events, placeholders
from labutils.rehearsal.device import graphs, memory, private
from labutils.rehearsal.device.card import TritonLaunch, current
from labutils.rehearsal.patching import patch
from labutils.rehearsal.triton import arithmetic, meter, syntax

_interpret = interpreter.InterpretedFunction.run
_is_tuning = ContextVar("is_tuning", default=False)


class MLIRCompilationError(OutOfResources):
    """It has the name of the compiler's error. The autotuner skips a config that raises it."""

    __init__, __str__ = Exception.__init__, Exception.__str__
    __reduce__ = Exception.__reduce__


def _bind(kernel: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> dict[str, object]:
    """The other keywords, such as `num_warps`, are options for a compiler."""
    own = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
    bound = inspect.signature(kernel.fn).bind(*args, **own)
    bound.apply_defaults()
    return bound.arguments


def _require_on_device(arguments: dict[str, object]) -> None:
    for position, (name, value) in enumerate(arguments.items()):
        for tensor in graphs.list_tensors(value):
            if tensor.is_cpu and tensor.numel() and not tensor.is_pinned():
                raise ValueError(
                    f"Pointer argument (at {position}) cannot be accessed from Triton (cpu "
                    f"tensor?) (Rehearsal: {name} is on the CPU.)"
                )


@cache
def _say_what_is_untested() -> None:
    note = "Triton's interpreter runs the kernels. Only the card's compiler can confirm them."
    sys.stdout.flush()
    print(f"[rehearsal] {note}", file=sys.stderr)


@cache
def _prepare_interpreter() -> None:
    """This waits for a launch, so that a change in Triton cannot stop a script that has none."""
    arithmetic.install()
    syntax.install()
    meter.install()


def _run(kernel: Any, grid: tuple[int, ...], arguments: dict[str, object]) -> TritonLaunch:
    card, name, tensors = current(), kernel.fn.__name__, graphs.list_tensors(arguments)
    _prepare_interpreter()
    on_host = private.map_leaves(Tensor, memory.view_on_host, arguments)
    hosts = graphs.list_tensors(on_host)
    if card.capture:
        card.capture.before_write(hosts)

    def summarize(seen: meter.Meter) -> TritonLaunch:
        return TritonLaunch(name, seen.tile_bytes, card.tile_buffer_bytes, seen.multiplications)

    seen = meter.Meter(hosts, lambda seen: not (_is_tuning.get() or summarize(seen).overflows))
    meter.measure(seen, name, lambda: _interpret(kernel, grid=grid, warmup=False, **on_host))
    launch = summarize(seen)
    if launch.overflows:
        raise MLIRCompilationError(card.describe_tile_overflow(launch))
    if _is_tuning.get():
        return launch
    card.on_operator(name, tensors)
    if card.observer:
        written = [one for one in hosts if one.untyped_storage().data_ptr() in seen.written]
        card.observer.on_triton_launch(launch, tensors, written)
    else:
        _say_what_is_untested()
    return launch


def _launch(kernel: Any, grid: Any, arguments: dict[str, object]) -> TritonLaunch | None:
    _require_on_device(arguments)
    grid = tuple(map(int, grid(arguments) if callable(grid) else grid))
    current().check_triton_launch(kernel.fn.__name__, math.prod(grid))
    if private.is_recording_graph():
        placeholders.raise_not_modelled("Tracing into a Triton kernel")
    if any(map(private.is_fake, graphs.list_tensors(arguments))):  # only shapes are wanted
        return None
    with torch.profiler.record_function(kernel.fn.__name__), private.hide_from_profiler():
        return graphs.run(_run, kernel, grid, arguments)


def install() -> None:
    arithmetic.fill_libdevice()
    last_trial: list[TritonLaunch | None] = [None]

    @patch(interpreter.InterpretedFunction, "run")
    @private.hide_from_dynamo
    def run(self: Any, *args: object, grid: object, warmup: bool, **kwargs: object) -> object:
        if _is_tuning.get():
            last_trial[0] = _launch(self, grid, _bind(self, args, kwargs))
        elif not warmup:
            events.announce_errors(_launch)(self, grid, _bind(self, args, kwargs))
        return placeholders.make_placeholder("CompiledKernel")

    def try_config(launch: Callable[[], None], quantiles: tuple[float, ...]) -> list[float]:
        """Run one program, and time nothing. So the first config that surely fits is chosen."""
        token = _is_tuning.set(True)
        try:
            launch()
        finally:
            _is_tuning.reset(token)
        return [float(bool(last_trial[0] and last_trial[0].may_overflow))] * len(quantiles)

    autotuner.Autotuner.do_bench = staticmethod(try_config)
    private.hide_from_dynamo(autotuner.Autotuner.run)
