"""Does a port compute what the original did? docs/parity.md is the manual."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from labutils.parity.comparison import compare, save_reference
    from labutils.parity.weights import copy_weights

__all__ = ["compare", "copy_weights", "save_reference"]
_MODULES = {"compare": "comparison", "save_reference": "comparison", "copy_weights": "weights"}


def __getattr__(name: str) -> object:
    # Late, because they import torch, and a rehearsal has to begin before that.
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
