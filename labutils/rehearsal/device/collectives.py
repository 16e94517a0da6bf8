"""The `hccl` backend: real ranks, whose tensors travel by gloo."""

import atexit
import time
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from labutils import targets
from labutils.rehearsal import errors, events, placeholders
from labutils.rehearsal.device import graphs, memory, private
from labutils.rehearsal.device.card import Card, current

_POINT_TO_POINT = ("send", "recv_", "recv_any_source_")
# On a card only the number of elements matters to these. Gloo minds the shape too.
_ANY_SHAPE = ("_allgather_base_", "_reduce_scatter_base_")
# For each backend, a group that will take the same collective with CPU tensors.
_host_groups: "dict[object, dist.ProcessGroup]" = {}


def _let_gloo_finish() -> None:
    """A thread of gloo's frees each finished collective, and needs the GIL for its Python objects.

    If it gets the GIL only once Python is exiting, the process aborts. On a card the script would
    not use gloo, so it must not fail here for lack of a barrier. Sleeping gives up the GIL.
    """
    time.sleep(0.1)


def _create_backend(store: dist.Store, rank: int, size: int, timeout: timedelta) -> object:
    if not _host_groups:
        atexit.register(_let_gloo_finish)
        memory.allow_pinning_from_cpp()
    methods = {
        name: placeholders.make_placeholder(name) for name in current().backend_methods.split()
    }
    backend = type("Backend", (dist.ProcessGroupGloo,), methods)(store, rank, size, timeout)
    host_group = dist.ProcessGroup(store, rank, size)
    host_group._register_backend(torch.device("cpu"), dist.ProcessGroup.BackendType.GLOO, backend)
    _host_groups[backend] = host_group
    return backend


def _make_kernel(card: Card, operator: str, schema: torch.FunctionSchema) -> private.Kernel:
    name = operator.partition("::")[2]
    backend = targets.get(card.name).backend
    keys = [argument.name for argument in schema.arguments]

    @private.hide_from_dynamo
    def kernel(*args: object) -> object:
        return graphs.run(run, *args)

    @events.announce_errors
    def run(*args: Any) -> object:
        given = dict(zip(keys, args, strict=False))
        tensors: list[torch.Tensor] = []

        def to_host(tensor: torch.Tensor) -> torch.Tensor:
            if tensor.is_cpu:
                raise RuntimeError(f"Tensors must be {card.name.upper()} and dense")
            tensors.append(tensor)
            host = memory.view_on_host(tensor)
            return host.view(-1) if name in _ANY_SHAPE else host

        group = dist.ProcessGroup.unbox(given["process_group"])
        host_group = _host_groups.get(group._get_backend(torch.device(card.name)))
        if host_group is None:
            raise errors.RuntimeError(
                f"In a rehearsal, only {backend} can send {card.name} tensors."
            )
        on_host = {key: memory.map_tensors(to_host, value) for key, value in given.items()}
        on_host["process_group"] = host_group.boxed()
        reduction = None
        if "reduce_op" in given:
            reduction = dist.ReduceOp.RedOpType(given["reduce_op"].op()).name
        if reduction == "PREMUL_SUM":  # gloo lacks it, and its factor cannot be read here
            placeholders.raise_not_modelled("ReduceOp.PREMUL_SUM")
        card.check_collective(name.strip("_"), tensors, reduction)
        if card.capture:
            card.capture.before_write(map(memory.view_on_host, tensors))
        else:
            card.synchronize()

        result = private.get_overload(operator)(*on_host.values())
        if result is None or name in _POINT_TO_POINT:  # waiting here would deadlock an exchange
            return result
        dist.Work.unbox(result[1] if isinstance(result, tuple) else result).wait()
        future: torch.futures.Future[object] = torch.futures.Future()
        future.set_result(args[0] if isinstance(args[0], list) else [args[0]])
        work = private.make_finished_work(future)
        return (args[0], work) if isinstance(result, tuple) else work

    return kernel


def install(card: Card) -> None:
    backend = targets.get(card.name).backend
    dist.Backend.register_backend(backend, _create_backend, devices=[card.name])
    # DDP's timers exist for the CPU and CUDA alone, and every rank would warn of that.
    dist.Logger.set_runtime_stats_and_log = lambda self: None  # type: ignore[method-assign]
    for operator, schema in private.list_schemas("c10d"):
        if any(argument.name == "process_group" for argument in schema.arguments):
            private.register(operator, _make_kernel(card, operator, schema))
