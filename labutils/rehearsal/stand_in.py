"""Build a vendor's module from its list of real names and our model of some of them.

A name outside the list cannot be offered, and a listed name that we do not model raises when it
is used. The list is the vendor's api.json, and its `stand_in` package supplies:

- `MODELS`: for each of the vendor's modules, our modules in which its names are sought, in order;
- `on_import(module)`: what importing each module does;
- `autoloads()`: whether `import torch` loads the plugin.
"""

import importlib
import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import NoReturn

from labutils.rehearsal import errors, events
from labutils.rehearsal.schemas import ApiFacts
from labutils.targets import Target

_NOT_MODELLED = (
    "{} exists on the real stack, but the rehearsal does not model it. Only the card can run this."
)
# The cache keeps a function one object under all its names.
_announce_errors = cache(events.announce_errors)


def raise_not_modelled(name: str) -> NoReturn:
    error = errors.NotImplementedError(_NOT_MODELLED.format(name))
    if events.listener:
        events.listener.on_error(error)
    raise error


def reject_unmodelled_arguments(function: str, is_given: Mapping[str, object]) -> None:
    for argument in is_given:
        if is_given[argument]:
            raise_not_modelled(f"{function} with {argument}")


class Placeholder(type):
    """A real name with no model. As a class, it can stand in an annotation or `isinstance`."""

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise_not_modelled(cls.__qualname__)

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise_not_modelled(f"{cls.__qualname__}.{name}")

    def __setattr__(cls, name: str, value: object) -> NoReturn:
        raise_not_modelled(f"{cls.__qualname__}.{name}")

    def __bool__(cls) -> NoReturn:
        raise_not_modelled(cls.__qualname__)


def make_placeholder(name: str) -> Placeholder:
    return Placeholder(name.rpartition(".")[2], (), {"__qualname__": name})


def _find_model(models: list[ModuleType], module: str, attribute: str) -> object:
    for model in models:
        value = getattr(model, attribute, None)
        if value is not None and not inspect.ismodule(value):
            return (
                _announce_errors(value) if events.listener and inspect.isfunction(value) else value
            )
    return make_placeholder(f"{module}.{attribute}")


class _StandInLoader(Loader):
    def __init__(self, vendor: ModuleType, api: ApiFacts) -> None:
        self.vendor, self.api = vendor, api

    def exec_module(self, module: ModuleType) -> None:
        importlib.import_module("torch")  # first, as the real plugins do
        name, vendor = module.__name__, self.vendor
        if name not in vendor.MODELS:
            raise errors.ImportError(_NOT_MODELLED.format(name), name=name)
        models = [importlib.import_module(model, vendor.__name__) for model in vendor.MODELS[name]]
        module.__doc__ = f"A rehearsal's stand-in for {name}. No card is involved."
        module.__file__ = vendor.__file__  # libraries look for the plugin's folder
        names = list(self.api["names"].get(name, ()))
        names += [m.rpartition(".")[2] for m in self.api["modules"] if m.rpartition(".")[0] == name]
        for attribute in names:
            if f"{name}.{attribute}" not in vendor.MODELS:
                setattr(module, attribute, _find_model(models, name, attribute))

        def get_for_torch(attribute: str) -> object:
            # PyTorch asks a device's module for a few things that the vendor's does not have.
            if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "torch":
                for model in models:
                    if attribute in getattr(model, "FOR_TORCH", ()):
                        return getattr(model, attribute)
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

        module.__getattr__ = get_for_torch  # type: ignore[method-assign,assignment]
        vendor.on_import(module)


def find_spec(target: Target, name: str) -> ModuleSpec | None:
    api = target.load_unchecked_facts("api", ApiFacts)
    if name not in api["modules"]:
        return None
    loader = _StandInLoader(importlib.import_module(str(target.stand_in)), api)
    return ModuleSpec(name, loader, origin="rehearsal", is_package=True)
