"""The optional probes of training. Each installs its hooks, and returns what to do after a step."""

import contextlib
import gc
from collections.abc import Callable

import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from labutils.run.probes import Probe, hooks, precision, ranks, reads
from labutils.run.probes.recorder import get_recorder
from labutils.run.probes.steps import AfterStep
from labutils.run.probes.summaries import get_local_shard
from labutils.run.record import ProcessRecord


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


def _count_live_bytes(device: torch.device) -> int:
    """Ask Python, because a card's own figure includes its working memory."""
    gc.collect()
    tensors = (one for one in gc.get_objects() if type(one) in (torch.Tensor, torch.nn.Parameter))
    dense = (one for one in tensors if one.layout is torch.strided)
    storages = {one.untyped_storage() for one in dense if one.device.type == device.type}
    return sum(storage.nbytes() for storage in storages)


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
        if max(record.steps.values(), default=0) == 2:
            record.shards.kept_bytes = _count_live_bytes(weights[0].device)

    register_module_forward_pre_hook(hooks.make_hook(note_forward))
    return update


PROBES: dict[Probe, Callable[[], AfterStep | None]] = {
    Probe.REDIRECTED_CALL: _watch_redirected_call,
    Probe.FAST_FLOAT32: _watch_fast_float32,
    Probe.WRITES: ranks.watch_writes,
    Probe.CARD_INDEX: ranks.watch_card_index,
    Probe.WEIGHT_SUM: ranks.watch_weight_sum,
    Probe.ROWS: ranks.watch_rows,
    Probe.READS: reads.watch_reads,
    Probe.SCALING: precision.watch_scaling,
    Probe.NO_BFLOAT16: precision.hide_bfloat16,
    Probe.SHARDS: _watch_shards,
}
"""Each installs a probe, and returns what to call after a step, if it needs that."""
