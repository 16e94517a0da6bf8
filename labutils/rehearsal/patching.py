"""Replace PyTorch's functions, as the plugins do."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
DeviceMap = Callable[[object], object]
"""Is given any argument, and changes those that name a device."""
_DEVICE_KEYWORDS = ("device", "device_type", "map_location", "device_id", "device_ids", "backend")


def patch(owner: object, name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Put the decorated function in place of `owner.name`, whose name and signature it takes."""

    def install(function: Callable[P, T]) -> Callable[P, T]:
        setattr(owner, name, functools.wraps(getattr(owner, name))(function))
        return function

    return install


def map_devices(function: Callable[..., T], convert: DeviceMap) -> Callable[..., T]:
    """Wrap `function` so that positional arguments, and keywords that name a device, are mapped."""

    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> T:
        named = {key: convert(v) if key in _DEVICE_KEYWORDS else v for key, v in kwargs.items()}
        return function(*map(convert, args), **named)

    return wrapper


def map_devices_in(owner: object, names: str, convert: DeviceMap) -> None:
    """Apply `map_devices` to the attributes in `names`, which is split by spaces."""
    for name in names.split():
        setattr(owner, name, map_devices(getattr(owner, name), convert))
