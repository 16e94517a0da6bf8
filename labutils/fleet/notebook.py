"""Read an executed notebook: scrub it, and find the cell that failed."""

import html
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from labutils.doctor.privacy import Scrubber
from labutils.fleet.scrubbing import scrub_value
from labutils.system import files
from labutils.system.text import strip_colours
from labutils.targets import Mode

_MAX_OUTPUT_CHARACTERS = 8000
"""Counted from the end of a cell's output."""
_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<>]+")


@dataclass(frozen=True)
class ExecutedCell:
    number: int
    """The number that Jupyter shows beside the cell, in square brackets."""
    source: str
    output: str
    error: str | None


def _scrub_html(page: str, scrubber: Scrubber) -> str:
    def replace(match: re.Match[str]) -> str:
        text = html.unescape(match[0])
        scrubbed = scrubber.scrub(text)
        return match[0] if scrubbed == text else html.escape(scrubbed)

    return _BETWEEN_TAGS.sub(replace, page)


def _scrub_outputs(outputs: list[NotebookNode], scrubber: Scrubber) -> Iterator[NotebookNode]:
    for stream, group in itertools.groupby(outputs, lambda output: output.get("name")):
        if stream:  # it is cut into outputs at any character, even inside a secret
            text = "".join("".join(output["text"]) for output in group)
            yield NotebookNode(output_type="stream", name=stream, text=scrubber.scrub(text))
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


def read_scrubbed(path: Path, scrubber: Scrubber) -> NotebookNode:
    notebook = nbformat.from_dict(files.read_json(path))
    for cell in notebook["cells"]:
        cell["source"] = scrubber.scrub("".join(cell["source"]))
        if "outputs" in cell:
            cell["outputs"] = list(_scrub_outputs(cell["outputs"], scrubber))
    metadata = notebook.get("metadata", {})
    if "papermill" in metadata:
        metadata["papermill"] = scrub_value(dict(metadata["papermill"]), scrubber)
    for widgets in metadata.get("widgets", {}).values():
        for state in (widget["state"] for widget in widgets["state"].values()):
            if isinstance(state.get("value"), str):
                state["value"] = _scrub_html(state["value"], scrubber)
    return notebook


def find_target_and_mode(notebook: NotebookNode) -> tuple[str, Mode] | None:
    """Return what the lesson's last banner stated, if the lesson got that far."""
    for cell in reversed(notebook["cells"]):
        for output in reversed(cell.get("outputs", [])):
            if stated := output.get("metadata", {}).get("labutils"):
                return stated["target"], Mode(stated["mode"])
    return None


def _get_text(output: NotebookNode) -> str:
    if output["output_type"] == "stream":
        return "".join(output["text"])
    if output["output_type"] == "error":
        return "\n".join(output["traceback"]) + "\n"
    return "".join(output.get("data", {}).get("text/plain", "")) + "\n"


def list_cells_to_failure(notebook: NotebookNode) -> list[ExecutedCell]:
    """List the code cells that started, and end with the first that raised an error, if any."""
    cells: list[ExecutedCell] = []
    for cell in notebook["cells"]:
        status = cell.get("metadata", {}).get("papermill", {}).get("status")
        if cell.get("cell_type", "code") != "code" or status == "pending":
            continue
        outputs = cell.get("outputs", [])
        number = cell.get("execution_count") or len(cells) + 1
        text = strip_colours("".join(map(_get_text, outputs)))[-_MAX_OUTPUT_CHARACTERS:].rstrip()
        errors = (f"{o['ename']}: {o['evalue']}" for o in outputs if o["output_type"] == "error")
        cells.append(ExecutedCell(number, cell["source"], text, next(errors, None)))
        if cells[-1].error:
            break
    return cells
