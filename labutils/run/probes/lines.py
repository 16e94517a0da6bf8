"""Measure which of the reader's lines ran, with coverage.py."""

import sys
from collections import defaultdict
from collections.abc import Callable

from coverage import Coverage

from labutils.run.probes import stack
from labutils.run.probes.recorder import Recorder
from labutils.run.record import LinesRun
from labutils.system import import_hooks

_LIBRARIES = ["*/site-packages/*", "*/dist-packages/*", f"{stack.OUR_FOLDER}*"]


def _import_untraced(load: Callable[[], None]) -> None:
    """A traced import of torch takes half as long again, and runs no line of the reader's."""
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        load()
    finally:
        sys.settrace(tracer)


def install(recorder: Recorder) -> None:
    coverage = Coverage(data_file=None, config_file=False, omit=_LIBRARIES)
    coverage.set_option("run:disable_warnings", ["no-data-collected", "trace-changed"])
    seen: dict[tuple[str, int | None], set[int]] = defaultdict(set)

    def update_record() -> None:
        data = coverage.get_data()
        for name in data.measured_files():
            if found := stack.find_readers_file(name):
                seen[found].update(data.lines(name) or ())
        recorder.record.lines = [LinesRun(*unit, sorted(lines)) for unit, lines in seen.items()]

    recorder.before_save.append(update_record)
    import_hooks.around_import("torch", _import_untraced)
    coverage.start()
