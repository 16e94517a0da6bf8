"""Watch the rehearsal device's operators: how each is served, its waits, and changing shapes."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from types import FrameType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch

from labutils.rehearsal.device import graphs, memory, private
from labutils.rehearsal.device.card import Card, TritonLaunch
from labutils.rehearsal.operator_table import Support
from labutils.rehearsal.schemas import FindingKind, SupportStatus
from labutils.run.probes import models, nans, products, stack, summaries
from labutils.run.probes.float64 import Float64Probe
from labutils.run.probes.recorder import get_recorder, guard
from labutils.run.record import Detail, Location, OperatorCalls

_FEWEST_REPEATS = 3
"""How many waits make a loop, and how many shapes are more than a short last batch."""
_OWN_FRAMES = 4
"""Between an operator's caller and `_inspect_callers` there are at least this many."""
_MOST_SHAPES = 1000
_MOVES = {"_to_copy", "copy_", "empty", "empty_strided", "empty_like", "clone"}
_READS = {"_to_copy", "copy_", "_local_scalar_dense"}
_TORCH_FLOAT64_USERS = ("grad_scaler.py", "_tensor_str.py")


class _Callers(NamedTuple):
    """Who is on the stack when an operator runs."""

    location: Location | None
    """The reader's innermost line."""
    instruction: int
    model_call: FrameType | None
    """The call of the outermost module."""
    via_torch_float64: bool
    """Code of PyTorch's that uses float64 for itself came between that line and the operator."""
    via_library: bool


@cache
def _spell(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _inspect_callers() -> _Callers:
    frame: FrameType | None = sys._getframe(_OWN_FRAMES)
    location = model_call = None
    instruction, via_torch_float64, via_library = 0, False, False
    while frame:
        code = frame.f_code
        if code.co_name == stack.MODULE_CALL:
            model_call = frame
        elif location is None and stack.find_readers_file(code.co_filename):
            location = stack.locate_line(code.co_filename, frame.f_lineno)
            instruction = frame.f_lasti
        elif location is None:
            via_torch_float64 = via_torch_float64 or code.co_filename.endswith(_TORCH_FLOAT64_USERS)
            is_replay = code is graphs.Graph.replay.__code__  # its shapes are fixed
            via_library = via_library or is_replay or stack.is_library_file(code.co_filename)
        frame = frame.f_back
    return _Callers(location, instruction, model_call, via_torch_float64, via_library)


class OperatorProbe:
    def __init__(self, card: Card) -> None:
        self._card, self._recorder = card, get_recorder()
        self._waits: Counter[Location] = Counter()
        self._computations_at_wait: dict[Location, int] = {}
        self._shapes: dict[tuple[Location, Hashable], dict[str, None]] = defaultdict(dict)
        self._weight_shapes: set[torch.Size] = {torch.Size()}
        self._models: WeakKeyDictionary[torch.nn.Module, set[torch.Size]] = WeakKeyDictionary()
        self._last_reads: dict[tuple[Location, int], int] = {}
        self._checked_work = -1
        self._float64 = Float64Probe(card)
        self._recorder.before_save += [self._note_peak_memory, self._note_waits_in_loops]
        products.watch_cpu()

    def on_finding(self, kind: FindingKind, message: str) -> None:
        self._recorder.add(kind, message, key=message)

    def on_support_checked(
        self,
        name: str,
        support: Support,
        tensors: Sequence[torch.Tensor],
        dtype: torch.dtype | None,
    ) -> None:
        """`dtype` is the one that the call asked for, if any."""
        key, operators = f"{name} {support.status}", self._recorder.record.operators
        if key not in operators:
            operators[key] = OperatorCalls(name, [], 0, support.status)
        calls = operators[key]
        calls.count += 1
        for used in {dtype, *[t.dtype for t in tensors]} - {None} or {torch.get_default_dtype()}:
            if (spelt := _spell(used)) not in calls.dtypes:
                calls.dtypes.append(spelt)
        if support.kind:
            detail = Detail.OUTSIDE_LIMITS if support.status == SupportStatus.UNDOCUMENTED else None
            self._recorder.add(FindingKind(support.kind), support.reason, key=key, detail=detail)

    @guard
    def on_triton_launch(
        self, launch: TritonLaunch, tensors: Sequence[torch.Tensor], results: list[torch.Tensor]
    ) -> None:
        name, record = launch.kernel, self._recorder.record
        record.largest_tile_bytes = max(record.largest_tile_bytes, launch.tile_bytes)
        if launch.multiplications and not private.is_in_backward():
            products.add(self._card.name, launch.multiplications, tensors)
        self.on_operator(name, tensors, None, False, results)
        self.on_support_checked(name, Support(SupportStatus.UNKNOWN, "", name, ""), tensors, None)
        message = f"{name} ran in Triton's interpreter. Only the card's compiler can confirm it."
        self._recorder.add(FindingKind.TRITON_KERNEL, message, key=name)
        if launch.may_overflow:
            message = (
                f"A tile of {name} takes {launch.tile_bytes // 1024} KB of the card's buffer of "
                f"{launch.buffer_bytes // 1024} KB, which must hold the kernel's other tiles too. "
                "Use smaller tiles, or try the kernel on a card."
            )
            detail = Detail.OUTSIDE_LIMITS
            self._recorder.add(FindingKind.UNSUPPORTED, message, key=name, detail=detail)

    def before_operator(
        self,
        call: Callable[..., object],
        args: object,
        kwargs: dict[str, object],
        tensors: list[torch.Tensor],
    ) -> None:
        if self._float64.is_needed(tensors, kwargs.get("dtype")):
            guard(self._float64.compute)(call, args, kwargs)

    @guard
    def on_operator(
        self,
        name: str,
        tensors: Sequence[torch.Tensor],
        dtype: torch.dtype | None,
        waits: bool,
        results: list[torch.Tensor],
    ) -> None:
        record, in_backward = self._recorder.record, private.is_in_backward()
        record.device_ops += 1
        # The size of a masked result is a value that the host must wait for.
        waits = waits or (name == "index" and any(t.dtype is torch.bool for t in tensors[1:]))
        computes = bool(tensors) and not waits and name not in _MOVES
        record.computations += computes
        if computes and record.computations == 1:
            self._recorder.note_stack()
        if record.device_ops == 1:
            self._recorder.save()
        self._recorder.save_if_due()
        nans.check_operator(
            name,
            tensors,
            results,
            is_read=waits and name in _READS,
            in_backward=in_backward,
            get_storage=memory.get_host_storage,
        )
        self._float64.check(results)
        if name in products.OPERATORS and not in_backward:
            products.count(name, self._card.name, tensors, results[0])
        # A backward pass only mirrors the forward one, and `_foreach` is an optimizer's.
        if (in_backward and not waits) or name.startswith("_foreach"):
            return

        if torch.float64 in (dtype, *[tensor.dtype for tensor in tensors]):
            self._note_float64(_inspect_callers())
        # Within a model, only its inputs and its waits count. To walk the stack takes time.
        if waits or not (self._checked_work == record.work_count and models.is_in_model()):
            self._check_speed(name, tensors, _inspect_callers(), waits, computes)

    def _note_float64(self, callers: _Callers) -> None:
        if callers.location and not callers.via_torch_float64:
            whose = ", in a library that this line calls" if callers.via_library else ""
            message = f"float64 on {self._card.name}{whose}. {self._card.float64_hint}"
            self._recorder.add(FindingKind.FLOAT64, message, callers.location, key=whose)

    def _check_speed(
        self,
        name: str,
        tensors: Sequence[torch.Tensor],
        callers: _Callers,
        waits: bool,
        computes: bool,
    ) -> None:
        if callers.location is None:
            return
        if waits and not callers.via_library:
            is_number = name in _READS and tensors[-1].numel() == 1 and not callers.model_call
            if not (is_number and self._is_first_read(callers.location, callers.instruction)):
                self._count_wait(callers.location)
        elif computes and callers.model_call:
            self._check_model_inputs(callers.model_call)
        elif computes and not (callers.via_torch_float64 or callers.via_library):
            self._check_plain_code(callers.location, (callers.instruction, name), tensors)
        self._weight_shapes.update(t.shape for t in tensors if isinstance(t, torch.nn.Parameter))

    def _is_first_read(self, location: Location, instruction: int) -> bool:
        """To read one number for each batch, such as the loss, is only logging."""
        work_count = self._recorder.record.work_count
        is_first = self._last_reads.get((location, instruction)) != work_count
        self._last_reads[location, instruction] = work_count
        return is_first

    def _count_wait(self, location: Location) -> None:
        """Copying out a state dict waits many times with no work between: that is one wait."""
        computations = self._recorder.record.computations
        if self._computations_at_wait.get(location) != computations:
            self._waits[location] += 1
        self._computations_at_wait[location] = computations

    def _check_model_inputs(self, call: FrameType) -> None:
        """Shapes differ from layer to layer by design, so only the model's inputs count."""
        self._checked_work = self._recorder.record.work_count
        given, location = call.f_locals, stack.locate_caller(call)
        model = given["self"]
        if model not in self._models:
            self._models[model] = {weight.shape for weight in model.parameters()}
            self._weight_shapes |= self._models[model]
        if location and self._models[model]:
            inputs = summaries.find_tensors((given["args"], given["kwargs"]))
            self._count_shapes(location, id(model), list(inputs))

    def _check_plain_code(
        self, location: Location, key: Hashable, tensors: Sequence[torch.Tensor]
    ) -> None:
        # A loop over the weights or their gradients meets many shapes, and the same ones each step.
        # A rank's shards have shapes of their own, so learn those on the way to the first step.
        record = self._recorder.record
        if record.made_optimizer and record.backward_passes and self._card.name not in record.steps:
            self._weight_shapes.update(t.shape for t in tensors)
        elif not any(isinstance(tensor, torch.nn.Parameter) for tensor in tensors[:1]):
            data = [tensor for tensor in tensors if tensor.shape not in self._weight_shapes]
            self._count_shapes(location, key, data)

    def _count_shapes(
        self, location: Location, key: Hashable, tensors: Sequence[torch.Tensor]
    ) -> None:
        seen = self._shapes[location, key]
        shapes = " and ".join(dict.fromkeys(str(tuple(tensor.shape)) for tensor in tensors[:4]))
        if shapes and shapes not in seen and len(seen) < _MOST_SHAPES:
            seen[shapes] = None
            if len(seen) >= _FEWEST_REPEATS:
                examples = ", then ".join(list(seen)[:2])
                message = (
                    f"{len(seen)} different shapes, such as {examples}. Each may be compiled anew."
                )
                self._recorder.add(FindingKind.CHANGING_SHAPES, message, location)

    def _note_peak_memory(self) -> None:
        peaks = [one.lifetime_peak_bytes for one in list(self._card.memory_counters.values())]
        self._recorder.record.peak_bytes = max(peaks, default=0)

    def _note_waits_in_loops(self) -> None:
        steps = self._recorder.record.steps.get(self._card.name, 0)
        during = f" in {steps} optimizer steps" if steps else ""
        for location, count in list(self._waits.items()):
            if count >= max(_FEWEST_REPEATS, steps / 2):  # now and then is fine
                message = f"The host waited for the device {count} times{during}."
                self._recorder.add(
                    FindingKind.HOST_SYNC, f"{message} Read values less often.", location
                )
            else:
                self._recorder.withdraw(FindingKind.HOST_SYNC, location)
