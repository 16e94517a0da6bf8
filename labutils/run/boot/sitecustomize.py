"""The start-up hook. Python runs this file first when its folder is on PYTHONPATH."""

import io
import os
import sys
from importlib import machinery, util


def _run_hidden_sitecustomize() -> None:
    """Python loads only the first sitecustomize, so run the one that this file hides."""
    here = os.path.dirname(os.path.abspath(__file__))
    others = [path for path in sys.path if os.path.abspath(path) != here]
    hidden = machinery.PathFinder.find_spec("sitecustomize", others)
    if hidden and hidden.loader:
        hidden.loader.exec_module(util.module_from_spec(hidden))


def _install() -> None:
    if target := os.environ.get("LABUTILS_REHEARSAL"):
        from labutils.rehearsal import session, settings

        session.enter({settings.TARGET: target})
    if os.environ.get("LABUTILS_PROBES"):
        from labutils.run.probes import startup

        startup.install()
    if os.environ.get("LABUTILS_PROTECTION"):
        from labutils.run.protection import hooks

        hooks.install()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        # torchrun's ranks are unbuffered, so two that fail together would mix their words.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(line_buffering=True, write_through=False)


_run_hidden_sitecustomize()
if util.find_spec("labutils"):  # a script may start some other Python, which we leave alone
    _install()
