"""Install the requested probes in this process. Most of them wait until torch is imported."""

import atexit

from labutils.rehearsal import events
from labutils.run.probes import Probe, exits, get_request
from labutils.run.probes.recorder import get_recorder
from labutils.system import import_hooks


class _RehearsalListener(events.Listener):
    def on_torch_imported(self) -> None:
        from labutils.run.probes import calls

        calls.install(get_request().target)

    def on_device_added(self) -> None:
        from labutils.rehearsal.device import card, memory
        from labutils.run.probes import operators, steps

        card.current().observer = operators.OperatorProbe(card.current())
        steps.read_values = memory.peek

    def on_shim_enabled(self) -> None:
        get_recorder().record.uses_vendor_shim = True

    def on_error(self, error: BaseException) -> None:
        get_recorder().note_raised(error)


def _install_torch_probes() -> None:
    from labutils.run.probes import steps, training

    probes = get_request().probes
    steps.install([training.PROBES[name]() for name in probes if name in training.PROBES])


def install() -> None:
    """There is no undo."""
    atexit.register(get_recorder().save)
    if Probe.VERDICT in get_request().probes:
        exits.install(get_recorder())
        events.listener = _RehearsalListener()
    import_hooks.after_import("torch", _install_torch_probes)
