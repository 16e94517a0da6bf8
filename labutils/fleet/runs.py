"""Read a folder that `labutils run` wrote, in this release or an earlier one.

Its text is scrubbed again here, since an earlier release wrote it as it was.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from labutils.doctor.privacy import Scrubber
from labutils.errors import BadInput
from labutils.fleet import executed, out_folder, sharing
from labutils.system import files

_NUMBER = (int, float, type(None))
_LEFT_UNFINISHED = "the run was killed, or was still going when this folder was copied"


@dataclass(frozen=True)
class Entry:
    name: str
    target: str
    mode: str | None
    status: str
    seconds: float | None
    reason: str | None
    runs: list[dict[str, Any]]
    parity: list[dict[str, Any]]
    skipped: list[dict[str, Any]]
    verdict: dict[str, Any] | None
    notebook: Path
    failure: executed.Failure | None


@dataclass(frozen=True)
class Folder:
    name: str
    target: str
    mode: str | None
    device: str | None
    versions: dict[str, Any]
    parameters: dict[str, Any]
    entries: dict[str, Entry]
    is_running: bool


def _get(content: dict[str, Any], key: str, *kinds: type) -> Any:
    value = content.get(key)
    if not isinstance(value, kinds) or isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{key!r} is {value!r:.40}")
    return value


def _failure(notebook: Path, scrubber: Scrubber) -> executed.Failure | None:
    try:
        content = files.read_json(notebook)
        sharing.scrub_notebook(content, scrubber)
        return executed.failure(content["cells"])
    except (BadInput, KeyError, TypeError, AttributeError):
        return None  # the entry's own reason still stands


def _entry(
    folder: Path, content: dict[str, Any], parameters: dict[str, Any], is_running: bool
) -> Entry:
    name, status = _get(content, "name", str), _get(content, "status", str)
    scrubber = sharing.make_scrubber(parameters, name)
    content = sharing.scrub_json(content, scrubber)
    reason = _get(content, "reason", str, type(None))
    runs, parity, skipped = (
        _get(content, key, list, type(None)) or [] for key in ("runs", "parity", "skipped")
    )
    for run in runs:
        _get(run, "name", str), _get(run, "accuracy", *_NUMBER)
        if not all(isinstance(loss, _NUMBER) for loss in _get(run, "losses", list)):
            raise ValueError("a loss is not a number")
    for check in parity:
        _get(check, "gap", *_NUMBER), _get(check, "allowed", int, float), _get(check, "dtype", str)
    for step in skipped:
        _get(step, "command", str), _get(step, "reason", str)
    if verdict := _get(content, "verdict", dict, type(None)):
        _get(verdict, "script", str), _get(verdict, "verdict", str), _get(verdict, "reasons", list)
    notebook = folder / f"{Path(name).name}.ipynb"
    failure = _failure(notebook, scrubber) if status == "failed" else None
    if failure and reason:  # the page names the cell itself, and the first release miscounted
        reason = re.sub(r"^cell \[?\d+\]?: ", "", reason)
    if reason == out_folder.UNFINISHED:
        status = "pending" if is_running else status
        reason = "the run is still going" if is_running else _LEFT_UNFINISHED
    return Entry(
        name,
        _get(content, "target", str),
        _get(content, "mode", str, type(None)),
        status,
        _get(content, "seconds", *_NUMBER),
        reason,
        runs,
        parity,
        skipped,
        verdict,
        notebook,
        failure,
    )


def read(folder: Path) -> Folder:
    is_running = out_folder.is_claimed(folder)  # first: a run may end while we read
    content = files.read(folder / out_folder.RESULTS, target=str, lessons=list)
    try:
        parameters = _get(content, "parameters", dict, type(None)) or {}
        entries = [_entry(folder, entry, parameters, is_running) for entry in content["lessons"]]
        return Folder(
            folder.resolve().name,
            content["target"],
            _get(content, "mode", str, type(None)),
            _get(content, "device", str, type(None)),
            _get(content, "versions", dict, type(None)) or {},
            sharing.scrub_json(parameters, sharing.make_scrubber(parameters)),
            {entry.name: entry for entry in entries},
            is_running,
        )
    except (ValueError, AttributeError) as error:
        raise BadInput(f"{folder / out_folder.RESULTS} is damaged: {error}.") from None
