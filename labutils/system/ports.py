"""Ports that nobody is using, so that a class can share a machine."""

import contextlib
import random
import socket

from labutils.errors import Unusable

# Below the range that Linux hands to outgoing connections, any of which could take ours meanwhile.
_CHOICE = range(20_000, 32_000, 32)
_given: set[int] = set()


def find_free(count: int = 1) -> int:
    """The first of up to 32 free ports in a row, which this process has not given out lately."""
    if len(_given) > len(_CHOICE) // 2:
        _given.clear()
    for first in random.SystemRandom().sample(_CHOICE, len(_CHOICE)):
        if first in _given:
            continue
        with contextlib.suppress(OSError):
            for port in range(first, first + count):
                with socket.socket() as trial:
                    trial.bind(("127.0.0.1", port))
            _given.add(first)
            return first
    raise Unusable(f"No {count} port(s) in a row are free on 127.0.0.1 between 20000 and 32000.")
