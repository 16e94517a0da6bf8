"""Run a kernel in Triton's interpreter, and measure its tiles and its accesses to memory."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from torch import Tensor, UntypedStorage
from triton.runtime import interpreter
from triton.runtime.errors import InterpreterError

from labutils.rehearsal import errors
from labutils.rehearsal.device.card import current
from labutils.rehearsal.patching import patch

_builder = interpreter.interpreter_builder


class _StopLaunch(Exception):
    """Ends a launch after its first program."""


class Meter:
    def __init__(self, tensors: Sequence[Tensor], goes_on: Callable[["Meter"], bool]) -> None:
        """The launch stops after a program if `goes_on` is then false."""
        self.tile_bytes = self.multiplications = 0
        self.written: set[int] = set()
        """The address of each storage that was written to."""
        self.goes_on = goes_on
        self.patched_modules: set[int] = set()
        self._storages = [tensor.untyped_storage() for tensor in tensors]

    def add_tile(self, values: np.ndarray) -> None:
        if values.nbytes > self.tile_bytes and 0 not in values.strides:  # a broadcast is no copy
            self.tile_bytes = values.nbytes

    def find_outside(self, addresses: np.ndarray, mask: np.ndarray, writes: bool) -> np.ndarray:
        """Return the mask of the addresses that are used, and belong to no device tensor."""
        outside = mask.astype(bool)
        for storage in self._list_storages():
            start = storage.data_ptr()
            inside = outside & (addresses - np.uint64(start) < storage.nbytes())
            if inside.any():
                self.written |= {start} if writes else set()
                outside = outside & ~inside
            if not outside.any():
                break
        return outside

    def _list_storages(self) -> Iterator[UntypedStorage]:
        """A kernel may also load the address of a tensor that is not among its arguments."""
        yield from self._storages
        yield from current().memory_counters[current().index].list_storages()


_meter: ContextVar[Meter] = ContextVar("meter")


def _watch_tiles() -> None:
    """Integers that are not loaded are mostly addresses, which a compiler does not keep."""
    validate, dot = interpreter.TensorHandle.__post_init__, _builder.create_dot

    @patch(interpreter.TensorHandle, "__post_init__")
    def measure(self: Any) -> None:
        validate(self)
        if self.dtype.scalar.is_floating():
            _meter.get().add_tile(self.data)

    @patch(_builder, "create_dot")
    def count(left: Any, right: Any, *args: object) -> object:
        _meter.get().multiplications += left.data.size * right.data.shape[-1]
        return dot(left, right, *args)


def _require_inside(pointers: Any, mask: np.ndarray) -> None:
    if _meter.get().find_outside(pointers.data, mask, writes=True).any():
        raise errors.RuntimeError(
            "The kernel writes outside its tensors. Check the offsets and the mask of this store. "
            "On a card, this may do no harm, or it may silently overwrite another tensor."
        )


def _watch_memory() -> None:
    """The interpreter uses any address that it is given, and would damage this process."""
    load, store = _builder.create_masked_load, _builder.create_masked_store
    update = _builder.create_atomic_rmw

    @patch(_builder, "create_masked_load")
    def load_inside(pointers: Any, mask: Any, *args: object, **kwargs: object) -> object:
        # Many kernels read past the end of a tensor, and then ignore those values.
        used = mask if isinstance(mask, np.ndarray) else mask.data
        inside = used & ~_meter.get().find_outside(pointers.data, used, writes=False)
        tile = load(
            pointers, interpreter.TensorHandle(inside, interpreter.tl.int1), *args, **kwargs
        )
        _meter.get().add_tile(tile.data)
        return tile

    @patch(_builder, "create_masked_store")
    def store_inside(pointers: Any, tile: Any, mask: Any, *args: object) -> object:
        _require_inside(pointers, np.asarray(mask.data))
        return store(pointers, tile, mask, *args)

    @patch(_builder, "create_atomic_rmw")
    def update_inside(kind: object, pointers: Any, tile: Any, mask: Any, *args: object) -> object:
        _require_inside(pointers, mask.data)
        return update(kind, pointers, tile, mask, *args)


def _watch_programs() -> None:
    begin_program = _builder.set_grid_idx

    @patch(_builder, "set_grid_idx")
    def begin_if_wanted(*index: int) -> None:
        meter = _meter.get()
        if any(index) and not meter.goes_on(meter):
            raise _StopLaunch
        begin_program(*index)


def _patch_each_module_once() -> None:
    patch_language = interpreter._patch_lang

    @patch(interpreter, "_patch_lang")
    def patch_once(function: Any) -> object:
        """The interpreter would do it again at each call of a function such as `tl.sum`."""
        done, module = _meter.get().patched_modules, id(function.__globals__)
        if module in done:
            return None
        done.add(module)
        for name, value in list(function.__globals__.items()):
            # It misses a function that was imported by name, as in `from ... import rsqrt`.
            if inspect.isfunction(value) and interpreter.tl.core.is_builtin(value):
                semantic = interpreter.interpreter_semantic
                function.__globals__[name] = partial(value, _semantic=semantic)
        return patch_language(function)


def _explain(error: BaseException, kernel: str) -> BaseException:
    """The interpreter is not the card's compiler, so its errors say nothing about the card."""
    while isinstance(error, InterpreterError) and error.__cause__:
        error = error.__cause__
    if isinstance(error, errors.NotModelled):
        return error
    return errors.RuntimeError(
        f"Triton's interpreter stopped in {kernel} with {type(error).__name__}: {error} (The "
        "kernel may be wrong, or it may use something that only a compiler supports.)"
    ).with_traceback(error.__traceback__)


def measure(meter: Meter, kernel: str, launch: Callable[[], object]) -> None:
    token = _meter.set(meter)
    try:
        with np.errstate(all="ignore"):
            launch()
    except InterpreterError as error:
        if not isinstance(error.__cause__, _StopLaunch):
            raise _explain(error, kernel) from None
    finally:
        _meter.reset(token)


def install() -> None:
    _watch_tiles()
    _watch_memory()
    _watch_programs()
    _patch_each_module_once()
    _builder.options = dataclasses.replace(_builder.options, sanitize_overflow=False)  # it is slow
