"""Install the requested probes in this process. Most of them wait until torch is imported."""

import atexit
import os

from labutils.rehearsal import events, settings
from labutils.run.probes import Probe, exits, get_request
from labutils.run.probes.recorder import get_recorder
from labutils.system import import_hooks


class _RehearsalListener(events.Listener):
    def on_torch_imported(self) -> None:
        from labutils.run.probes import calls, names

        calls.install(get_request().target)
        names.install(get_request().target)

    def on_device_added(self) -> None:
        from labutils.rehearsal.device import card, memory
        from labutils.run.probes import operators, summaries

        card.current().observer = operators.OperatorProbe(card.current())
        summaries.read_values = memory.peek

    def on_shim_enabled(self) -> None:
        get_recorder().record.uses_vendor_shim = True

    def on_error(self, error: BaseException) -> None:
        get_recorder().note_raised(error)


def _install_torch_probes() -> None:
    from labutils.run.probes import steps, training

    request, tracer = get_request(), None
    if Probe.VERDICT in request.probes:
        from labutils.run.probes import calls, models, tracing

        tracer = tracing.make_tracer()
        models.install(tracer)
        if request.target not in ("cpu", "cuda") and not os.environ.get(settings.TARGET):
            calls.install(request.target)
    optional = [training.PROBES[name]() for name in request.probes if name in training.PROBES]
    steps.install([update for update in optional if update], tracer)


def install() -> None:
    """There is no undo."""
    recorder = get_recorder()
    import_hooks.after_import("torch", _install_torch_probes)
    if Probe.VERDICT in get_request().probes:
        from labutils.run.probes import caught, lines, seeding

        seeding.install()
        exits.install(recorder)
        caught.install()
        events.listener = _RehearsalListener()
        lines.install(recorder)
    atexit.register(recorder.finish)
