"""Watch for calls that are no operators: CUDA's, `numpy()`, and those listed as unsupported."""

import functools
import sys
from collections.abc import Callable, Collection
from types import ModuleType

import torch

from labutils import targets
from labutils.rehearsal.device import private
from labutils.rehearsal.events import announce_errors
from labutils.rehearsal.schemas import FindingKind, UnsupportedFacts
from labutils.run.probes import stack
from labutils.run.probes.recorder import get_recorder
from labutils.run.record import Detail
from labutils.system import import_hooks

# Between a script and `torch.autocast`, when it uses `torch.cuda.amp.autocast`.
_WRAPPERS = ("torch.cuda.amp.", "typing_extensions", "warnings", "_py_warnings")


def _watch_names(name: str, kind: FindingKind, message: str, only: Collection[str] = ()) -> None:
    """Note the reader's own look-ups in a module. Its functions stay the objects that they were."""

    class WatchedModule(type(sys.modules[name])):  # type: ignore[misc]
        def __getattribute__(self, attribute: str) -> object:
            if attribute in only if only else not attribute.startswith("_"):
                caller, recorder = sys._getframe(1), get_recorder()
                is_answered = kind is FindingKind.CUDA_CALL and recorder.record.uses_vendor_shim
                location = stack.locate_line(caller.f_code.co_filename, caller.f_lineno)
                if location and not is_answered:
                    recorder.add(kind, f"{name}.{attribute} {message}", location)
            return ModuleType.__getattribute__(self, attribute)

    private.hide_from_dynamo(WatchedModule.__getattribute__)
    sys.modules[name].__class__ = WatchedModule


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


def _watch_cuda(target: targets.Target) -> None:
    message = f"is CUDA's, and knows nothing of {target.name}."
    _watch_names("torch.cuda", FindingKind.CUDA_CALL, message)
    _watch_cuda_call(torch.cuda, "_lazy_init", lambda: True, "This asks for a CUDA device.")
    message = 'autocast("cuda") turns itself off: this runs in float32.'
    _watch_cuda_call(torch.autocast, "__init__", _is_cuda_autocast, message, Detail.AUTOCAST_OFF)
    message = "CUDA's gradient scaler turns itself off."
    _watch_cuda_call(torch.amp.GradScaler, "__init__", _is_cuda_scaler, message, Detail.SCALER_OFF)
    message = f'There is no NCCL: name "{target.backend}".'
    _watch_cuda_call(torch.distributed, "init_process_group", _is_nccl, message)


def _watch_numpy() -> None:
    """PyTorch refuses a device's tensor before any operator runs."""
    original: Callable[..., object] = torch.Tensor.numpy

    @functools.wraps(original)
    def numpy(tensor: torch.Tensor, *args: object, **kwargs: object) -> object:
        convert = original if tensor.is_cpu else announce_errors(original)
        return convert(tensor, *args, **kwargs)

    torch.Tensor.numpy = numpy  # type: ignore[assignment]


def _watch_layer(name: str, arguments: list[str], message: str) -> None:
    layer = getattr(torch.nn, name)
    original = layer.__init__

    @functools.wraps(original)
    def create(self: torch.nn.Module, *args: object, **kwargs: object) -> None:
        original(self, *args, **kwargs)
        given = [argument for argument in arguments if getattr(self, argument)]
        if given or not arguments:
            what = f"nn.{name} with {' and '.join(given)}" if given else f"nn.{name}"
            get_recorder().add(FindingKind.UNSUPPORTED, f"{what} {message}", key=name)

    layer.__init__ = create


def install(target: str) -> None:
    _watch_cuda(targets.get(target))
    _watch_numpy()
    listed = targets.get(target).load_unchecked_facts("unsupported", UnsupportedFacts)
    message = f"is listed as unsupported on {target} ({listed['source']})."
    for name, arguments in listed["layers"].items():
        _watch_layer(name, arguments, message)
    for module, names in listed["names"].items():
        watch = functools.partial(_watch_names, module, FindingKind.UNSUPPORTED, message, names)
        import_hooks.after_import(module, watch)
