"""Watch for calls that ask for CUDA on another card. This works on a real one too."""

import functools
import sys
from collections.abc import Callable

import torch

from labutils import targets
from labutils.rehearsal.events import announce_errors
from labutils.rehearsal.schemas import FindingKind
from labutils.run.probes import stack
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import Detail

# Between a script and `torch.autocast`, when it uses `torch.cuda.amp.autocast`.
_WRAPPERS = ("torch.cuda.amp.", "typing_extensions", "warnings", "_py_warnings")


def _watch_cuda_call(
    owner: object,
    name: str,
    asks_for_cuda: Callable[..., bool],
    message: str,
    detail: Detail | None = None,
) -> None:
    """`asks_for_cuda` gets the call's arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def call(*args: object, **kwargs: object) -> object:
        if torch.compiler.is_compiling() or not asks_for_cuda(*args, **kwargs):
            return original(*args, **kwargs)
        recorder, location = get_recorder(), stack.locate_caller()
        recorder.record.uses_vendor_shim |= torch.cuda.is_available()  # on a real card
        if location and not recorder.record.uses_vendor_shim:
            recorder.add(FindingKind.CUDA_CALL, message, location, key=detail or "", detail=detail)
        return announce_errors(original)(*args, **kwargs)

    setattr(owner, name, call)


def _is_cuda_autocast(
    self: object,
    device_type: str = "",
    dtype: object = None,
    enabled: bool = True,
    *_: object,
    **__: object,
) -> bool:
    caller = sys._getframe(2)
    if caller.f_globals.get("__name__") == "torch.cuda.amp.autocast_mode":
        while caller.f_back and caller.f_globals.get("__name__", "").startswith(_WRAPPERS):
            caller = caller.f_back
    is_readers = stack.find_readers_file(caller.f_code.co_filename) is not None
    return device_type == "cuda" and enabled and is_readers


def _is_cuda_scaler(
    self: object, device: str = "cuda", *rest: object, enabled: bool = True, **_: object
) -> bool:
    return device == "cuda" and enabled and all(rest[4:])


def _is_nccl(backend: object = None, *_: object, **__: object) -> bool:
    return "nccl" in str(backend).lower()


def _places_tensor() -> bool:
    """A function of `torch.cuda` only asks about the machine, so a script may catch its error."""
    return not sys._getframe(2).f_globals.get("__name__", "").startswith("torch.cuda")


def install(target: str) -> None:
    _watch_cuda_call(torch.cuda, "_lazy_init", _places_tensor, "This asks for a CUDA device.")
    message = 'autocast("cuda") turns itself off: this runs in float32.'
    _watch_cuda_call(torch.autocast, "__init__", _is_cuda_autocast, message, Detail.AUTOCAST_OFF)
    message = "CUDA's gradient scaler turns itself off."
    _watch_cuda_call(torch.amp.GradScaler, "__init__", _is_cuda_scaler, message, Detail.SCALER_OFF)
    message = f'There is no NCCL: name "{targets.get(target).backend}".'
    _watch_cuda_call(torch.distributed, "init_process_group", _is_nccl, message)
