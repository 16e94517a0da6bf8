"""Python runs this at start-up when its folder is on PYTHONPATH: it begins the rehearsal."""

import io
import os
import sys
from importlib import machinery, util


def _begin() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    # Python loads only the first sitecustomize, so run the one that this file hides.
    hidden = machinery.PathFinder.find_spec(
        "sitecustomize", [path for path in sys.path if os.path.abspath(path) != here]
    )
    if hidden and hidden.loader:
        hidden.loader.exec_module(util.module_from_spec(hidden))

    # A script may start some other Python, which has no labutils and is none of our business.
    requests = ("LABUTILS_REHEARSAL", "LABUTILS_WATCH_NOTES", "LABUTILS_PROTECTION")
    if not any(map(os.environ.get, requests)) or not util.find_spec("labutils"):
        return
    from labutils.rehearsal import protection, report, session, settings

    if target := os.environ.get(settings.TARGET):
        session.enter({settings.TARGET: target})
    if report.wanted():
        session.watch()
    if os.environ.get(protection.VARIABLE):
        from labutils.rehearsal.protection import hooks

        hooks.install()
    if "TORCHELASTIC_RUN_ID" in os.environ:
        # torchrun's ranks are unbuffered, so two that fail together would mix their words.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(line_buffering=True, write_through=False)


_begin()
