"""Find where a NaN was first made, and follow it to see whether it mattered.

On any device, the models' outputs, the losses and the weights are checked. A rehearsal also checks
each operator's result, and so knows the operator that made a NaN, and what became of it.
"""

import math
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor, UntypedStorage

from labutils.run.probes import stack, summaries
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import NanSource

_sources: WeakKeyDictionary[UntypedStorage, NanSource] = WeakKeyDictionary()
"""For the host's bytes of each tensor on the rehearsal's device that holds a NaN or an Inf."""
trained_models: WeakSet[torch.nn.Module] = WeakSet()
_WEIGHT_UPDATES = ("_foreach_addcdiv", "_foreach_add_")
_SCALERS_CHECK = "_amp_foreach_non_finite_check_and_unscale_"
_READS_NO_VALUES = ("_like", "fill_", "zero_", "copy_")


def _has_nan(values: Tensor) -> bool:
    return values.is_floating_point() and values.element_size() > 1 and bool(values.isnan().any())


def is_finite(values: Tensor) -> bool:
    if not values.is_floating_point() or values.element_size() == 1:
        return True
    # The sum is quicker, but may overflow by itself.
    return math.isfinite(values.sum().item()) or bool(values.isfinite().all())


def _make_source(operator: str, is_nan: bool) -> NanSource:
    record, location = get_recorder().record, stack.locate_caller_or_script()
    for known in record.nans:
        if (known.operator, known.location, known.is_nan) == (operator, location, is_nan):
            known.count += 1
            return known
    source = NanSource(operator, location, is_nan, max(record.steps.values(), default=0))
    record.nans.append(source)
    return source


def _find_source(values: Tensor) -> NanSource:
    return _sources.get(values.untyped_storage()) or _make_source("", _has_nan(values))


def _is_spoilt(output: Tensor) -> bool:
    """An Inf among several numbers may be a mask's."""
    return not is_finite(output) and (output.numel() == 1 or _has_nan(output))


def check_outputs(outputs: Sequence[Tensor]) -> None:
    """Check a model's outputs, or a loss."""
    for values in filter(_is_spoilt, summaries.read_all(outputs)):
        source = _find_source(values)
        source.reached_output = True
        source.is_in_training |= any(output.requires_grad for output in outputs)
        get_recorder().save_if_due()


def check_weights(weights: Sequence[Tensor]) -> NanSource | None:
    """Return what has spoilt the weights, if anything has."""
    spoilt = [values for values in summaries.read_all(weights) if not is_finite(values)]
    # A skipped batch still spoils BatchNorm's statistics. Another buffer may be a mask of Inf.
    buffers = (buffer for model in list(trained_models) for buffer in model.buffers())
    spoilt += filter(_has_nan, summaries.read_all(buffers))
    return _find_source(spoilt[0]) if spoilt else None


def _follow(name: str, source: NanSource, inputs: Sequence[Tensor], results: list[Tensor]) -> None:
    """Note what an operator has done with a value that is not finite."""
    source.is_in_training |= torch.is_grad_enabled() and any(t.requires_grad for t in inputs)
    source.met_scaler |= name == _SCALERS_CHECK
    # A result of type bool is a test, such as isnan().
    if results and all(r.dtype is not torch.bool and not r.is_floating_point() for r in results):
        source.was_used = True


def _is_infinite_result(source: NanSource, value: Tensor) -> bool:
    """An Inf that the host gave in 32 bits is a limit, such as the best loss before any epoch."""
    is_limit = source.operator in ("_to_copy", "copy_") and value.element_size() >= 4
    return value.numel() == 1 and not is_limit


def check_operator(
    name: str,
    inputs: Sequence[Tensor],
    results: list[Tensor],
    *,
    is_read: bool,
    in_backward: bool,
    get_storage: Callable[[Tensor], UntypedStorage],
) -> None:
    """`inputs` are on the rehearsal's device. `results` are the host's views of what it wrote."""
    if "empty" in name or name.startswith("resize"):
        return
    is_update = name.startswith(_WEIGHT_UPDATES) and inputs[0].requires_grad
    is_bookkeeping = name.startswith("_foreach") and not is_update
    if is_bookkeeping and not _sources:
        return  # an optimizer's own state, which shows in the weights if it goes wrong
    spoilt = [result for result in results if not is_finite(result)]
    marked = [(t, s) for t in inputs if (s := _sources.get(get_storage(t)))] if _sources else []
    if not spoilt and not marked:
        return
    # A slice may leave the bad values out. An operator in place has overwritten them by now.
    passed = [s for t, s in marked if name.endswith("_") or not is_finite(summaries.read_values(t))]
    for source in passed:
        _follow(name, source, inputs, results)
        source.was_used |= is_read and (source.is_nan or _is_infinite_result(source, inputs[0]))
    if spoilt:
        # BatchNorm writes its statistics, although its schema does not say so.
        statistics = [summaries.read_values(t) for t in inputs[1:] if "batch_norm" in name]
        spoilt += filter(_has_nan, statistics)
        _mark(name, spoilt, passed, in_backward)
    elif not (in_backward or is_read or name.endswith(_READS_NO_VALUES) or "new_" in name):
        for _, source in marked:
            source.was_removed |= any(result.is_floating_point() for result in results)


def _mark(name: str, spoilt: list[Tensor], passed: list[NanSource], in_backward: bool) -> None:
    is_nan = any(map(_has_nan, spoilt))
    source = next((one for one in passed if one.is_nan >= is_nan), None)
    if source is None:
        source = _make_source(name, is_nan)
        source.is_in_backward = in_backward or any(one.is_in_backward for one in passed)
        for overflow in passed[:1]:
            source.overflow = overflow.operator, overflow.location
    for result in spoilt:
        _sources[result.untyped_storage()] = source
