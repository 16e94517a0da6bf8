"""Build a vendor's module from its list of real names and our model of some of them.

A name outside the list cannot be offered, and a listed name that we do not model raises when it
is used. The list is the vendor's api.json, and its `stand_in` package supplies:

- `MODELS`: for each of the vendor's modules, our modules that model its names;
- `on_import(module)`: what importing each module does;
- `autoloads()`: whether `import torch` loads the plugin.
"""

import importlib
import inspect
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from labutils.rehearsal import errors, report
from labutils.rehearsal.report import notes
from labutils.targets import Target

_watched = cache(notes.noting_errors)  # so that a function stays one object under all its names


def not_modelled(name: str) -> str:
    return (
        f"{name} exists on the real stack, but the rehearsal does not model it. "
        "Only the card can run this."
    )


def refuse(name: str) -> NoReturn:
    """Say that something real is not modelled."""
    error = errors.NotImplementedError(not_modelled(name))
    if report.wanted():
        notes.current().raised(error)
    raise error


class _NotModelled(type):
    """A class, so that it can stand in an annotation or an `isinstance` test until it is used."""

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        refuse(cls.__qualname__)

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        refuse(f"{cls.__qualname__}.{name}")

    def __setattr__(cls, name: str, value: object) -> NoReturn:
        refuse(f"{cls.__qualname__}.{name}")

    def __bool__(cls) -> NoReturn:
        refuse(cls.__qualname__)


def placeholder(name: str) -> Any:
    return _NotModelled(name.rpartition(".")[2], (), {"__qualname__": name})


class _Loader:
    def __init__(self, vendor: ModuleType, api: dict[str, Any]) -> None:
        self.vendor, self.api = vendor, api

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module("torch")  # first, as the real plugins do
        name = module.__name__
        if name not in self.vendor.MODELS:
            raise errors.ImportError(not_modelled(name), name=name)
        models = [importlib.import_module(model) for model in self.vendor.MODELS[name]]
        module.__doc__ = f"A rehearsal's stand-in for {name}. No card is involved."
        module.__file__ = self.vendor.__file__  # libraries look for the plugin's folder
        names = list(self.api["names"].get(name, ()))
        names += [m.rpartition(".")[2] for m in self.api["modules"] if m.rpartition(".")[0] == name]
        for attribute in names:
            if f"{name}.{attribute}" not in self.vendor.MODELS:
                model = next((m for m in models if attribute in m.__all__), None)
                value = getattr(model, attribute) if model else placeholder(f"{name}.{attribute}")
                if report.wanted() and inspect.isfunction(value):
                    value = _watched(value)
                setattr(module, attribute, value)

        def for_torch_only(attribute: str) -> Any:
            # PyTorch asks a device's module for a few things that the vendor's does not have.
            if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch":
                for model in models:
                    if attribute in getattr(model, "FOR_TORCH", ()):
                        return getattr(model, attribute)
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

        module.__getattr__ = for_torch_only  # type: ignore[method-assign]
        self.vendor.on_import(module)


def find_spec(target: Target, name: str) -> ModuleSpec | None:
    vendor = importlib.import_module(str(target.stand_in))
    api = target.facts("api")
    if name not in api["modules"]:
        return None
    loader: Any = _Loader(vendor, api)
    return ModuleSpec(name, loader, origin="rehearsal", is_package=True)
