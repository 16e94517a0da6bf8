"""Seed a process as it starts, and tell later which random numbers it has drawn.

A seed that the script sets comes afterwards, and so replaces ours.
"""

import multiprocessing
import os
import random
import sys
import zlib
from functools import partial

from labutils.run.trace import RandomState
from labutils.system import import_hooks


def _choose_seed() -> int:
    """Ranks that set no seed must still differ from each other, as they would without us."""
    name = f"{os.environ.get('RANK', '0')} {multiprocessing.current_process().name}"
    return zlib.crc32(name.encode())


def _seed_numpy() -> None:
    sys.modules["numpy.random"].seed(_choose_seed())
    # `default_rng()` gets its seed from this function.
    entropy = random.Random(_choose_seed()).getrandbits
    vars(sys.modules["numpy.random.bit_generator"])["randbits"] = entropy


def _seed_torch(first_state: object) -> None:
    import torch

    if random.getstate() == first_state:  # a spawned process has its name only by now
        random.seed(_choose_seed())
    # `torch.manual_seed` would also call a vendor's plugin, in a launcher that needs no card.
    torch.default_generator.manual_seed(_choose_seed())
    torch.cuda.manual_seed_all(_choose_seed())


def install() -> None:
    random.seed(_choose_seed())
    import_hooks.after_import("numpy.random", _seed_numpy)
    import_hooks.after_import("torch", partial(_seed_torch, random.getstate()))


def _hash_device_state(device: str) -> int | None:
    import torch

    module = getattr(torch, device)
    state = module.get_rng_state()
    module.manual_seed(module.initial_seed())
    is_fresh = torch.equal(state, module.get_rng_state())
    module.set_rng_state(state)
    return None if is_fresh else zlib.crc32(bytes(state.tolist()))


def read_state(device: str) -> RandomState:
    """`device` is the type of a real device that the model is on, or "cpu"."""
    import torch

    copy = torch.Generator().set_state(torch.default_generator.get_state())
    marks = [int(torch.randint(2**31, (), generator=copy, device="cpu"))]
    words = random.getstate()[1]
    marks += [words[0], words[-1]]
    if numpy_random := sys.modules.get("numpy.random"):
        _, words, position, *_ = numpy_random.get_state()
        marks += [int(words[0]), position]
    host = zlib.crc32(repr(marks).encode())
    return RandomState(host, None if device == "cpu" else _hash_device_state(device))
