"""A pretend GPU: CUDA code runs on the CPU, and every request that it makes of CUDA is noted.

It gives the right result of a program that has not been ported. It also shows whether a port to
`any` asks of CUDA what the original asked. It is no GPU, and proves nothing about one.
"""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "is_initialized": True,
    "is_bf16_supported": True,
    "get_device_name": "pretend",
    "get_device_capability": (8, 0),
    "get_device_properties": SimpleNamespace(name="pretend", total_memory=2**30, major=8, minor=0),
    "mem_get_info": (2**29, 2**30),
    "memory_summary": "",
    **dict.fromkeys(["memory_allocated", "max_memory_allocated", "memory_reserved"], 1),
}
ACTIONS = (
    "synchronize empty_cache set_device manual_seed manual_seed_all reset_peak_memory_stats "
    "set_rng_state set_rng_state_all ipc_collect nvtx.range_push nvtx.range_pop"
).split()
OBJECTS = "Event Stream stream current_stream device nvtx.range".split()
REAL_LOAD, REAL_SAVE = torch.load, torch.save


def is_gpu(value):
    return isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda"


def is_cpu(value):
    return isinstance(value, str) and value == "cpu"


def where(tensor):
    return getattr(tensor, "pretends", None)


def as_move(function, args, kwargs):
    """Write `cuda()`, `type(a CUDA type)` and a card's bare number as calls that name a device."""
    name = function.__name__
    if name == "type" and "cuda" in str(args[1:]):
        return torch.Tensor.to, [args[0], "cuda"], {}
    if name == "cuda":
        given = args[1] if args[1:] else kwargs.get("device")
        function, name, args, kwargs = torch.Tensor.to, "to", [args[0], given or "cuda"], {}
    if name == "to" and args[1:] and type(args[1]) is int:
        args = [args[0], f"cuda:{args[1]}", *args[2:]]
    if type(kwargs.get("device")) is int:
        kwargs["device"] = f"cuda:{kwargs['device']}"
    return function, args, kwargs


class Placement(TorchFunctionMode):
    def __init__(self, notes):
        super().__init__()
        self.notes = notes

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if function is torch.device:
            kind = "cuda" if args and isinstance(args[0], int) else None
            return function(kind, *args) if kind else function(*args, **kwargs)
        if name == "_parse_to":
            args = [f"cuda:{a}" if i == 0 and type(a) is int else a for i, a in enumerate(args)]
            return function(*args, **kwargs)
        if name == "__get__" and function.__self__.__name__ in ("device", "is_cuda"):
            device = where(args[0]) or torch.device("cpu")
            return device if function.__self__.__name__ == "device" else device.type == "cuda"
        if name == "__set__" and function.__self__.__name__ == "data":
            args[0].pretends = where(args[1])
        if name == "get_device" and where(args[0]):
            return where(args[0]).index
        if name == "pin_memory":
            self.notes.append("pin_memory")
            return args[0]
        return self.compute(*as_move(function, args, kwargs))

    def compute(self, function, args, kwargs):
        """Run it on the CPU, and mark the results with the device that they would be on."""
        name, leaves = function.__name__, tree_leaves((args, kwargs))
        named = [v for v in leaves if is_gpu(v) or isinstance(v, torch.device) or is_cpu(v)]
        places = [where(v) for v in leaves if isinstance(v, torch.Tensor) and where(v)]
        place = places[0] if places and name != "cpu" else None
        if named:
            place = torch.device("cuda", torch.device(named[0]).index or 0)
            place = place if is_gpu(named[0]) else None
        if name in ("to", "cpu") and place != where(args[0]):
            args = [args[0].clone(), *args[1:]]
            self.notes.append(f"move to {place}")
        args, kwargs = tree_map(lambda v: "cpu" if is_gpu(v) else v, (list(args), kwargs))
        result = function(*args, **kwargs)
        if name.startswith("__") or not name.endswith("_"):  # one in place moves nothing
            for tensor in filter(torch.is_tensor, tree_leaves(result)):
                tensor.pretends = place
        return result


def load(*args, map_location=None, **kwargs):
    if len(args) > 1:
        args, map_location = args[:1], args[1]
    loaded = REAL_LOAD(*args, **kwargs)
    device = "cuda" if callable(map_location) else map_location
    moves = is_gpu(device)
    return tree_map(lambda v: v.to(device) if moves and torch.is_tensor(v) else v, loaded)


def save(content, *args, **kwargs):
    plain = tree_map(lambda v: v.detach().cpu().clone() if torch.is_tensor(v) else v, content)
    for tensor in filter(torch.is_tensor, tree_leaves(plain)):
        vars(tensor).pop("pretends", None)
    REAL_SAVE(plain, *args, **kwargs)


@contextlib.contextmanager
def pretending():
    """Gives the list of what the program asks of CUDA."""
    notes = []

    def noting(name, answer):
        def call(*args, **kwargs):
            given = [str(a) for a in (*args, *kwargs.values()) if a is not None]
            if name not in ("is_available", "device_count", "is_bf16_supported"):
                notes.append(f"{name}({', '.join(a for a in given if 'Mock' not in a)[:40]})")
            return answer() if callable(answer) else answer

        return call

    def scaler(self, device="cuda", *args, enabled=True, **kwargs):
        notes.append(f"GradScaler({device}, {enabled})")
        real_scaler(self, "cpu", enabled=False)

    def autocast(self, device_type, dtype=None, enabled=True, cache_enabled=None):
        notes.append(f"autocast({device_type}, {dtype or torch.float16}, {enabled})")
        real_autocast(self, "cpu", enabled=False)

    def compile_(model=None, **options):
        notes.append(f"compile({options})")
        return model or (lambda function: function)

    real_scaler, real_autocast = torch.amp.GradScaler.__init__, torch.autocast.__init__
    answers = {**ANSWERS, **dict.fromkeys(ACTIONS), **dict.fromkeys(OBJECTS, mock.MagicMock)}
    answers |= {"get_rng_state": torch.get_rng_state, "get_rng_state_all": lambda: []}
    patches = {f"torch.cuda.{name}": noting(name, answer) for name, answer in answers.items()}
    patches |= {
        "torch.amp.GradScaler.__init__": scaler,
        "torch.autocast.__init__": autocast,
        "torch.compile": compile_,
        "torch.load": load,
        "torch.save": save,
        "torch.backends.cuda.is_built": lambda: True,
    }
    with contextlib.ExitStack() as stack:
        for target, replacement in patches.items():
            stack.enter_context(mock.patch(target, replacement))
        stack.enter_context(Placement(notes))
        yield notes
