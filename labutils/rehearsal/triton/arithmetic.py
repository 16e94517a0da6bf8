"""Give Triton's interpreter the arithmetic that a compiled kernel has, and that it lacks."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import torch
import triton.language as tl
from triton import _utils
from triton.language import semantic
from triton.language.extra import libdevice
from triton.runtime import interpreter

from labutils.rehearsal.patching import patch
from labutils.rehearsal.placeholders import make_placeholder

_Handle = interpreter.TensorHandle
_Builder = interpreter.InterpreterBuilder
_FROM_TORCH = (
    "abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc erfinv exp exp2 "
    "expm1 floor fmod hypot isinf isnan lgamma log log10 log1p log2 pow rsqrt sin sinh sqrt tan "
    "tanh trunc"
)
"""The functions of libdevice that PyTorch has under the same name, with the same meaning."""


def _view_bits(values: np.ndarray) -> np.ndarray:
    return values.view(np.uint16) if values.dtype == ml_dtypes.bfloat16 else values


def _add_bfloat16() -> None:
    """The interpreter keeps its bits in an integer, and would add and multiply those integers."""
    get_dtype = interpreter._get_np_dtype

    @patch(interpreter, "_get_np_dtype")
    def get_dtype_or_bfloat16(dtype: Any) -> np.dtype:
        return np.dtype(ml_dtypes.bfloat16) if dtype.scalar.is_bf16() else get_dtype(dtype)

    @patch(_Builder, "cast_impl")
    def cast(self: object, source: Any, dtype: Any) -> object:
        return _Handle(source.data.astype(get_dtype_or_bfloat16(dtype)), dtype.scalar)

    memory = interpreter._interpreter
    load, store = memory.load, memory.store
    memory.store = lambda addresses, values, mask: store(addresses, _view_bits(values), mask)

    @patch(memory, "load")
    def load_bits(addresses: object, mask: object, other: np.ndarray, dtype: np.dtype) -> object:
        bits = _view_bits(other.astype(dtype, copy=False))
        return load(addresses, mask, bits, bits.dtype).view(dtype)

    _Builder.get_bf16 = lambda self, value: cast(self, self.get_fp32(value), tl.bfloat16)


def _reduce_in_float32() -> None:
    """NumPy would add from left to right, which loses far more than a card's tree does."""
    apply = interpreter.ReduceScanOpInterface.apply
    cast = interpreter.interpreter_semantic.cast

    @patch(interpreter.ReduceScanOpInterface, "apply")
    def apply_in_float32(self: object, tile: Any) -> object:
        if isinstance(tile, tuple) or tile.dtype not in (tl.float16, tl.bfloat16):
            return apply(self, tile)
        return cast(apply(self, cast(tile, tl.float32)), tile.dtype)


def _give_comparisons_their_dtype() -> None:
    """The interpreter gives a comparison's result the dtype of its operands, and later fails."""
    compute = _Builder.binary_op

    @patch(_Builder, "binary_op")
    def compute_and_label(self: object, *args: object) -> object:
        result = compute(self, *args)
        return _Handle(result.data, tl.int1) if result.data.dtype == bool else result


def _pass_numbers_as_scalars() -> None:
    """A compiled kernel gets each number that is not a constexpr as a tensor with no axes."""
    convert = interpreter._implicit_cvt

    @patch(interpreter, "_implicit_cvt")
    def convert_numbers_too(value: object) -> object:
        if isinstance(value, bool):
            return tl.tensor(_Handle(np.array([value]), tl.int1), tl.int1)
        if isinstance(value, float):
            return tl.tensor(_Handle(np.array([value], np.float32), tl.float32), tl.float32)
        return convert(value)


def _allow_any_size() -> None:
    """Triton-Ascend's tiles need not be powers of two: python/triton/_utils.py in its source."""
    _utils.is_power_of_two = lambda size: True

    @patch(semantic.TritonSemantic, "arange")
    def arange(self: Any, start: int, end: int, *, ret_ty: object = None) -> object:
        tile_type = tl.block_type(tl.int32, [end - start])
        return tl.tensor(self.builder.create_make_range(tile_type, start, end), tile_type)


def _make_function(name: str) -> Callable[..., object]:
    def compute(*values: object) -> object:
        tiles = [interpreter.interpreter_semantic.to_tensor(value) for value in values]
        wide = [torch.from_numpy(tile.handle.data.astype(np.float64)) for tile in tiles]
        result = getattr(torch, name)(*wide).numpy()
        dtype = tl.int1 if result.dtype == bool else tiles[0].dtype
        handle = _Handle(result.astype(interpreter._get_np_dtype(dtype)), dtype)
        has_axes = any(tile.type.is_block() for tile in tiles)
        return tl.tensor(handle, tl.block_type(dtype, list(result.shape)) if has_axes else dtype)

    return compute


def fill_libdevice() -> None:
    """Its functions are empty until a compiler replaces them."""
    for name in [name for name in vars(libdevice) if not name.startswith("_")]:
        setattr(libdevice, name, make_placeholder(f"libdevice.{name}"))
    for name in _FROM_TORCH.split():
        setattr(libdevice, name, _make_function(name))


def install() -> None:
    _add_bfloat16()
    _reduce_in_float32()
    _give_comparisons_their_dtype()
    _pass_numbers_as_scalars()
    _allow_any_size()
