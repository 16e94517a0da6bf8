"""The optional probes of training. Each installs its hooks, and returns what to do after a step."""

import contextlib
import functools
import sys
from collections.abc import Callable

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from labutils.run.probes import Probe
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.steps import AfterStep
from labutils.run.probes.summaries import get_local_shard
from labutils.run.record import ProcessRecord

_READ_METHODS = "item tolist numpy cpu to __bool__ __float__ __int__ __format__ __repr__".split()


def _do_nothing(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
    pass


def _is_first_step(record: ProcessRecord) -> bool:
    return max(record.steps.values(), default=0) == 1


def _find_redirected_call(device: str) -> str | None:
    """Try CUDA's calls, so that a patch of the reader's own is found like a vendor's shim."""

    def move_module() -> torch.Tensor:
        module = torch.nn.Module()
        module.register_buffer("one", torch.ones(1))
        return module.cuda().get_buffer("one")

    calls: dict[str, Callable[[], torch.Tensor]] = {
        "tensor.cuda()": lambda: torch.ones(1).cuda(),
        'tensor.to("cuda")': lambda: torch.ones(1).to("cuda"),
        "model.cuda()": move_module,
    }
    for code, call in calls.items():
        with contextlib.suppress(Exception):  # as it should, where there is no GPU
            if call().device.type == device:
                return code
    if torch.cuda.is_available() and not torch.backends.cuda.is_built():
        return "torch.cuda.is_available()"
    return None


def _watch_redirected_call() -> AfterStep:
    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        if _is_first_step(record) and not weights[0].is_cpu:
            record.redirected_call = _find_redirected_call(weights[0].device.type)

    return update


def _watch_fast_float32() -> AfterStep:
    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        from labutils.parity.tf32 import list_tf32_switches

        if _is_first_step(record):
            switches = list_tf32_switches(weights[0].device)
            on = {name for owner, name, off in switches if getattr(owner, name) != off}
            record.fast_float32 = sorted(on)

    return update


def _watch_weight_sum() -> AfterStep:
    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        record.weight_sum = sum(weight.abs().sum().item() for weight in weights)

    return update


def _watch_rows() -> AfterStep:
    first_layer = None

    def count_rows(module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        nonlocal first_layer
        if first_layer is None and list(module.parameters(recurse=False)):
            first_layer = module
        if module is first_layer and inputs and torch.is_grad_enabled():
            get_recorder().record.rows += len(inputs[0])

    register_module_forward_pre_hook(count_rows)
    return _do_nothing


def _watch_reads() -> AfterStep:
    reads = 0

    def wrap(name: str) -> None:
        method = getattr(torch.Tensor, name)

        @functools.wraps(method)
        def call_and_count(tensor: torch.Tensor, *args: object, **kwargs: object) -> object:
            nonlocal reads
            result = method(tensor, *args, **kwargs)
            caller = sys._getframe(1)
            is_readers = caller.f_globals.get("__name__") == "__main__"
            # On the plain CPU a dataset's tensors are on "the device" too.
            if is_readers and caller.f_code.co_name != "__getitem__":
                was_on_device = str(tensor.device) in get_recorder().record.devices
                stays = name == "to" and (tensor.is_cpu or not result.is_cpu)
                if was_on_device and not stays:
                    reads += 1
            return result

        setattr(torch.Tensor, name, call_and_count)

    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        record.reads = reads  # those after the last step are not part of training

    for name in _READ_METHODS:
        wrap(name)
    return update


def _watch_float16_loss() -> AfterStep:
    dtypes = set()
    backward = torch.autograd.backward

    def note_dtype(module: torch.nn.Module, inputs: object, output: object) -> None:
        dtypes.add(getattr(output, "dtype", None))

    def run_first_backward(loss: object, *args: object, **kwargs: object) -> None:
        hook.remove()
        torch.autograd.backward = backward
        if torch.float16 in dtypes and isinstance(loss, torch.Tensor):
            get_recorder().record.float16_loss = loss.detach().sum().item()
        backward(loss, *args, **kwargs)  # type: ignore[arg-type]

    hook = register_module_forward_hook(note_dtype)
    torch.autograd.backward = run_first_backward  # type: ignore[assignment]
    return _do_nothing


def _watch_shards() -> AfterStep:
    model: torch.nn.Module | None = None

    def list_model_weights() -> list[torch.nn.Parameter]:
        return list(model.parameters()) if model is not None else []

    def count_held() -> int:
        return sum(get_local_shard(weight).numel() for weight in list_model_weights())

    def note_forward(module: torch.nn.Module, inputs: object) -> None:
        nonlocal model
        if model is None:  # the first module to be called is the outermost
            model = module
        if isinstance(module, torch.nn.Linear):
            shards = get_recorder().record.shards
            shards.most_in_forward = max(shards.most_in_forward, count_held())

    def update(record: ProcessRecord, weights: list[torch.Tensor]) -> None:
        own = set(map(id, list_model_weights()))
        record.shards.between_steps = count_held()
        record.shards.strays = sum(id(weight) not in own for weight in weights)

    register_module_forward_pre_hook(note_forward)
    return update


PROBES: dict[Probe, Callable[[], AfterStep]] = {
    Probe.REDIRECTED_CALL: _watch_redirected_call,
    Probe.FAST_FLOAT32: _watch_fast_float32,
    Probe.WEIGHT_SUM: _watch_weight_sum,
    Probe.ROWS: _watch_rows,
    Probe.READS: _watch_reads,
    Probe.FLOAT16_LOSS: _watch_float16_loss,
    Probe.SHARDS: _watch_shards,
}
