"""Watch the rehearsal device's operators: how each is served, float64, waits, changing shapes."""

import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from types import FrameType
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.utils._pytree import tree_leaves

from labutils.rehearsal.device import memory
from labutils.rehearsal.device.card import Card
from labutils.rehearsal.operator_table import Support
from labutils.rehearsal.schemas import FindingKind, SupportStatus
from labutils.run.probes import stack
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import Detail, Location, Observation, OperatorCalls

_FEWEST_REPEATS = 3
"""How many waits make a loop, and how many shapes are more than a short last batch."""
_MOST_SHAPES = 1000
_MODULE_CALL = torch.nn.Module._call_impl.__code__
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


def _inspect_callers() -> _Callers:
    frame: FrameType | None = sys._getframe(2)
    location = model_call = None
    instruction, via_torch_float64, via_library = 0, False, False
    while frame:
        code = frame.f_code
        if code is _MODULE_CALL:
            model_call = frame
        elif location is None and stack.find_readers_file(code.co_filename):
            location = stack.locate_line(code.co_filename, frame.f_lineno)
            instruction = frame.f_lasti
        elif location is None:
            via_torch_float64 = via_torch_float64 or code.co_filename.endswith(_TORCH_FLOAT64_USERS)
            via_library = via_library or stack.is_library_file(code.co_filename)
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
        self._recorder.list_provisional = self._list_waits_in_loops
        register_module_parameter_registration_hook(self._note_model)

    def _note_model(self, *_: object) -> None:
        self._recorder.record.made_model = True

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
        dtypes = {tensor.dtype for tensor in tensors} | ({dtype} if dtype else set())
        for used in dtypes or {torch.get_default_dtype()}:
            if (spelt := str(used).removeprefix("torch.")) not in calls.dtypes:
                calls.dtypes.append(spelt)
        if support.kind:
            detail = Detail.OUTSIDE_LIMITS if support.status == SupportStatus.UNDOCUMENTED else None
            self._recorder.add(FindingKind(support.kind), support.reason, key=key, detail=detail)

    def on_operator(
        self, name: str, tensors: Sequence[torch.Tensor], dtype: torch.dtype | None, waits: bool
    ) -> None:
        record, callers = self._recorder.record, _inspect_callers()
        record.device_ops += 1
        # The size of a masked result is a value that the host must wait for.
        waits = waits or (name == "index" and any(t.dtype is torch.bool for t in tensors[1:]))
        computes = bool(tensors) and not waits and name not in _MOVES
        in_backward = torch._C._current_graph_task_id() >= 0
        if computes:
            record.computations += 1
            record.ran_backward |= in_backward
        if not record.ran_model and not waits and not name.endswith("_"):
            has_weight = any(isinstance(tensor, torch.nn.Parameter) for tensor in tensors)
            record.ran_model = has_weight or (computes and callers.model_call is not None)
        if record.device_ops == 1:
            self._recorder.save()
        self._recorder.save_if_due()
        if waits and name in _READS and tensors and not record.made_optimizer:
            self._check_read_values(name, tensors[0])
        if callers.location is None:
            return

        if torch.float64 in (dtype, *(tensor.dtype for tensor in tensors)):
            self._note_float64(callers)
        if waits and not callers.via_library:
            self._count_wait(callers.location)
        elif computes and callers.model_call:
            self._check_model_inputs(callers.model_call)
        elif computes and not (callers.via_torch_float64 or callers.via_library or in_backward):
            self._check_plain_code(callers.location, (callers.instruction, name), tensors)
        self._weight_shapes.update(t.shape for t in tensors if t.requires_grad and t.is_leaf)

    def _note_float64(self, callers: _Callers) -> None:
        if callers.via_torch_float64:
            return
        detail = Detail.IN_LIBRARY if callers.via_library else None
        whose = ", in a library that this line calls" if callers.via_library else ""
        message = f"float64 on {self._card.name}{whose}. {self._card.float64_hint}"
        self._recorder.add(FindingKind.FLOAT64, message, callers.location, key=whose, detail=detail)

    def _count_wait(self, location: Location) -> None:
        """Copying out a state dict waits many times with no work between: that is one wait."""
        computations = self._recorder.record.computations
        if self._computations_at_wait.get(location) != computations:
            self._waits[location] += 1
        self._computations_at_wait[location] = computations

    def _check_read_values(self, name: str, tensor: torch.Tensor) -> None:
        """With no optimizer, what the script reads is the only sign of numbers gone wrong."""
        if tensor.is_floating_point() and tensor.element_size() > 1:
            values = memory.view_on_host(tensor)
            # A mask may well hold Inf. A single number should not.
            if values.isnan().any() or (name == "_local_scalar_dense" and values.isinf().any()):
                message = "This reads NaN or Inf from the device."
                self._recorder.add(FindingKind.NOT_FINITE, message, detail=Detail.READ_BACK)

    def _check_model_inputs(self, call: FrameType) -> None:
        """Shapes differ from layer to layer by design, so only the model's inputs count."""
        given, location = call.f_locals, stack.locate_caller(call)
        model = given["self"]
        if model not in self._models:
            self._models[model] = {weight.shape for weight in model.parameters()}
            self._weight_shapes |= self._models[model]
        if location and self._models[model]:
            inputs = tree_leaves((given["args"], given["kwargs"]))
            self._count_shapes(location, id(model), [t for t in inputs if torch.is_tensor(t)])

    def _check_plain_code(
        self, location: Location, key: Hashable, tensors: Sequence[torch.Tensor]
    ) -> None:
        # A loop over the weights or their gradients meets many shapes, and the same ones each step.
        # A rank's shards have shapes of their own, so learn those on the way to the first step.
        record = self._recorder.record
        if record.made_optimizer and record.ran_backward and self._card.name not in record.steps:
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

    def _list_waits_in_loops(self) -> Iterator[Observation]:
        """This runs at each save, so it also brings the peak of memory up to date."""
        record = self._recorder.record
        peaks = [one.lifetime_peak_bytes for one in list(self._card.memory_counters.values())]
        record.peak_bytes = max(peaks, default=0)
        steps = record.steps.get(self._card.name, 0)
        during = f" in {steps} optimizer steps" if steps else ""
        for location, count in list(self._waits.items()):
            if count >= max(_FEWEST_REPEATS, steps / 2):  # logging now and then is fine
                message = f"The host waited for the device {count} times{during}."
                yield Observation(
                    FindingKind.HOST_SYNC, location, f"{message} Read values less often."
                )
