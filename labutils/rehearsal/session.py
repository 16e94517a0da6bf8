"""Begin and end a rehearsal in this process."""

import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial

from labutils import targets
from labutils.errors import Unusable
from labutils.rehearsal import events, settings, triton
from labutils.rehearsal.stand_in import StandIn
from labutils.system import import_hooks

_undo = contextlib.ExitStack()
"""Holds what `leave` must do to end the rehearsal."""


def _restore_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _import_torch(target: targets.Target, load: Callable[[], None]) -> None:
    collecting = gc.isenabled()
    gc.disable()
    autoload = os.environ.get(targets.AUTOLOAD)
    os.environ[targets.AUTOLOAD] = "0"  # the real plugin must not load
    try:
        load()
        # Lessons start many children. Never scanning torch's own objects saves each a second.
        gc.freeze()
    finally:
        _restore_variable(targets.AUTOLOAD, autoload)
        if collecting:
            gc.enable()

    from labutils.rehearsal import machine

    machine.hide_cuda()
    if os.environ.get(settings.GROWS):
        machine.add_cards_on_spawn(target.name)
    if events.listener:
        events.listener.on_torch_imported()
    import_hooks.after_import("triton", triton.install)
    vendor = importlib.import_module(str(target.stand_in))
    for module, action in vendor.AFTER_IMPORT.items():
        import_hooks.after_import(module, action)
    if autoload in (None, "1") and vendor.autoloads():
        importlib.import_module(str(target.plugin))


def get_target() -> str | None:
    """Return the target that this process rehearses, if any."""
    finders = (finder for finder in sys.meta_path if isinstance(finder, StandIn))
    return next((finder.target.name for finder in finders), None)


def enter(variables: Mapping[str, str]) -> None:
    """Make this process and its children rehearse. `variables` are a `RehearsedMachine`'s."""
    target = targets.get(variables[settings.TARGET])
    if get_target() != target.name:
        leave()
        if "torch" in sys.modules:
            raise Unusable(
                "torch was imported before the rehearsal began. Restart the kernel, and call "
                "course.start() before `import torch`."
            )
        finder = StandIn(target)
        sys.meta_path.insert(0, finder)
        _undo.callback(sys.meta_path.remove, finder)
        _undo.callback(import_hooks.around_import("torch", partial(_import_torch, target)))
        _undo.callback(import_hooks.around_import("triton", triton.import_for_interpreter))
    for name, value in variables.items():
        _undo.callback(_restore_variable, name, os.environ.get(name))
        os.environ[name] = value


def leave() -> None:
    """End a rehearsal, which is possible only until torch is imported."""
    if get_target() and "torch" in sys.modules:
        raise Unusable(
            f"This process rehearses {get_target()}, and PyTorch cannot unload that device. "
            "Restart the kernel to change the target or the mode."
        )
    _undo.close()
