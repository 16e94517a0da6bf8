"""Read an executed notebook: scrub it, and find the cell that failed."""

import html
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from labutils.doctor.privacy import Scrubber
from labutils.fleet.scrubbing import scrub_value
from labutils.system import files
from labutils.system.text import strip_colours
from labutils.targets import Mode

_MAX_OUTPUT_CHARACTERS = 8000
"""Counted from the end of a cell's output."""
_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<>]+")


class CellOutput(TypedDict, total=False):
    output_type: str
    name: str
    text: str | list[str]
    ename: str
    evalue: str
    traceback: list[str]
    data: dict[str, str | list[str]]
    metadata: dict[str, dict[str, str]]


class NotebookCell(TypedDict, total=False):
    cell_type: str
    execution_count: int | None
    source: str | list[str]
    metadata: dict[str, list[str]]
    outputs: list[CellOutput]


class Notebook(TypedDict):
    """The parts of the format that we read. The others pass through unchanged."""

    cells: list[NotebookCell]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class ExecutedCell:
    number: int
    """The number that Jupyter shows beside the cell, in square brackets."""
    source: str
    output: str


@dataclass(frozen=True)
class FailedCell(ExecutedCell):
    error: str
    before: list[ExecutedCell]


def _scrub_html(page: str, scrubber: Scrubber) -> str:
    def replace(match: re.Match[str]) -> str:
        text = html.unescape(match[0])
        scrubbed = scrubber.scrub(text)
        return match[0] if scrubbed == text else html.escape(scrubbed)

    return _BETWEEN_TAGS.sub(replace, page)


def _scrub_outputs(outputs: list[CellOutput], scrubber: Scrubber) -> Iterator[CellOutput]:
    for stream, group in itertools.groupby(outputs, lambda output: output.get("name")):
        if stream:  # it is cut into outputs at any character, even inside a secret
            text = "".join("".join(output["text"]) for output in group)
            yield {"output_type": "stream", "name": stream, "text": scrubber.scrub(text)}
            continue
        for output in group:
            if output["output_type"] == "error":
                output["evalue"] = scrubber.scrub(output["evalue"])
                output["traceback"] = [scrubber.scrub(line) for line in output["traceback"]]
            for kind, lines in output.get("data", {}).items():
                if kind == "text/html":
                    output["data"][kind] = _scrub_html("".join(lines), scrubber)
                elif kind.startswith("text/"):
                    output["data"][kind] = scrubber.scrub("".join(lines))
            yield output


def read_scrubbed(path: Path, scrubber: Scrubber) -> Notebook:
    notebook: Notebook = files.read_json(path)
    for cell in notebook["cells"]:
        cell["source"] = scrubber.scrub("".join(cell["source"]))
        if "outputs" in cell:
            cell["outputs"] = list(_scrub_outputs(cell["outputs"], scrubber))
    metadata = notebook.get("metadata", {})
    if "papermill" in metadata:
        metadata["papermill"] = scrub_value(metadata["papermill"], scrubber)
    for widgets in metadata.get("widgets", {}).values():
        for state in (widget["state"] for widget in widgets["state"].values()):
            if isinstance(state.get("value"), str):
                state["value"] = _scrub_html(state["value"], scrubber)
    return notebook


def find_target_and_mode(notebook: Notebook) -> tuple[str, Mode] | None:
    """Return what the lesson's last banner stated, if the lesson got that far."""
    for cell in reversed(notebook["cells"]):
        for output in reversed(cell.get("outputs", [])):
            if stated := output.get("metadata", {}).get("labutils"):
                return stated["target"], Mode(stated["mode"])
    return None


def _get_text(output: CellOutput) -> str:
    if output["output_type"] == "stream":
        return "".join(output["text"])
    if output["output_type"] == "error":
        return "\n".join(output["traceback"]) + "\n"
    return "".join(output.get("data", {}).get("text/plain", "")) + "\n"


def find_failed_cell(notebook: Notebook) -> FailedCell | None:
    """Return the first cell that raised."""
    before: list[ExecutedCell] = []
    for cell in notebook["cells"]:
        if cell.get("cell_type", "code") != "code":
            continue
        outputs = cell.get("outputs", [])
        number = cell.get("execution_count") or len(before) + 1
        source = "".join(cell["source"])
        text = strip_colours("".join(map(_get_text, outputs)))[-_MAX_OUTPUT_CHARACTERS:].rstrip()
        for output in outputs:
            if output["output_type"] == "error":
                error = f"{output['ename']}: {output['evalue']}"
                return FailedCell(number, source, text, error, before)
        before.append(ExecutedCell(number, source, text))
    return None
