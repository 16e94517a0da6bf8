"""What stands for a real name that has no model. Nothing here imports torch."""

from collections.abc import Mapping
from functools import cache
from typing import NoReturn

from labutils.rehearsal import errors, events


def raise_not_modelled(name: str) -> NoReturn:
    error = errors.NotImplementedError(
        f"{name} exists in the vendor's software, but the rehearsal does not model it. Only a real "
        "card can run this."
    )
    if events.listener:
        events.listener.on_error(error)
    raise error


def reject_unmodelled_arguments(function: str, is_given: Mapping[str, object]) -> None:
    for argument in is_given:
        if is_given[argument]:
            raise_not_modelled(f"{function} with {argument}")


class Placeholder(type):
    """Can be read, passed on, subclassed and put in an annotation. Any other use of it raises."""

    _path: str

    def __getattr__(cls, name: str) -> "Placeholder":
        if name.startswith("_"):
            raise AttributeError(name)
        return make_placeholder(f"{cls._path}.{name}")

    def __setattr__(cls, name: str, value: object) -> NoReturn:
        raise_not_modelled(f"{cls._path}.{name}")

    def _refuse(cls, *args: object, **kwargs: object) -> NoReturn:
        raise_not_modelled(cls._path)

    __call__ = __bool__ = __index__ = __iter__ = __getitem__ = __setitem__ = _refuse
    __enter__ = __exit__ = __float__ = __abs__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse


@cache
def make_placeholder(name: str) -> Placeholder:
    return Placeholder(name.rpartition(".")[2], (), {"_path": name})
