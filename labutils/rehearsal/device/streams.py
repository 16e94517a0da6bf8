"""Streams, for both vendors. All work runs in program order, so every wait is already met."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from labutils.rehearsal.device.card import current, index_of
from labutils.rehearsal.device.common import Event

__all__ = ["Stream", "current_stream", "default_stream", "set_stream", "stream"]
_chosen: "list[Stream]" = []


class Stream(torch.Stream):
    def __new__(cls, device: Any = None, priority: int = 0, **kwargs: Any) -> "Stream":
        current().init()
        kind = torch._C._autograd.DeviceType.PrivateUse1.value
        create: Any = super().__new__
        return create(cls, stream_id=0, device_index=index_of(device), device_type=kind)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        current().wait()

    def wait_event(self, event: Any) -> None:
        event.wait(self)

    def wait_stream(self, stream: Any) -> None:
        self.wait_event(stream.record_event())

    def record_event(self, event: Any = None) -> Any:
        event = event or Event()
        event.record(self)
        return event


_default = cache(Stream)


def default_stream(device: Any = None) -> Stream:
    return _default(index_of(device))


def current_stream(device: Any = None) -> Stream:
    return _chosen[0] if _chosen else default_stream(device)


def set_stream(stream: Stream) -> None:
    _chosen[:] = [stream]


@contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    before = list(_chosen)
    if stream is not None:
        set_stream(stream)
    try:
        yield
    finally:
        _chosen[:] = before
