"""Pass a run's results and notebooks through the scrubber, and leave their structure whole."""

import html
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from labutils.course import lessons
from labutils.doctor.privacy import Scrubber
from labutils.system import files

_BETWEEN_TAGS = re.compile(r"(?:^|(?<=>))[^<>]+")
_FIXED_WORDS = ("name", "target", "mode", "status", "dtype", "verdict")
"""Keys of `results.json` whose text is ours, and which programs compare."""


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, (list, dict)):
        for item in content.values() if isinstance(content, dict) else content:
            yield from _texts(item)


def make_scrubber(parameters: Mapping[str, Any], lesson_name: str | None = None) -> Scrubber:
    """It knows the secrets among the parameters, and spares the lesson's own text."""
    shipped = [lesson.path for lesson in lessons.LESSONS.values() if lesson.name == lesson_name]
    published = "".join(_texts([files.read_json(path)["cells"] for path in shipped]))
    return Scrubber(os.environ, _texts(dict(parameters)), published + html.unescape(published))


def scrub_json(content: Any, scrubber: Scrubber) -> Any:
    if isinstance(content, str):
        return scrubber.scrub(content)
    if isinstance(content, list):
        return [scrub_json(item, scrubber) for item in content]
    if isinstance(content, dict):
        return {
            key: item
            if key in _FIXED_WORDS and isinstance(item, str)
            else scrub_json(item, scrubber)
            for key, item in content.items()
        }
    return content


def _scrub_html(page: str, scrubber: Scrubber) -> str:
    def replace(match: re.Match[str]) -> str:
        text = html.unescape(match[0])
        scrubbed = scrubber.scrub(text)
        return match[0] if scrubbed == text else html.escape(scrubbed)

    return _BETWEEN_TAGS.sub(replace, page)


def _join_streams(outputs: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A stream is cut into outputs at any character, even inside a secret."""
    for stream, group in itertools.groupby(outputs, lambda output: output.get("name")):
        if stream:
            text = "".join("".join(output["text"]) for output in group)
            yield {"output_type": "stream", "name": stream, "text": text}
        else:
            yield from group


def _scrub_output(output: dict[str, Any], scrubber: Scrubber) -> None:
    for key in output.keys() & {"text", "evalue", "traceback"}:
        output[key] = scrub_json(output[key], scrubber)
    data = output.get("data", {})
    for kind, lines in data.items():
        if kind == "text/html":
            data[kind] = _scrub_html("".join(lines), scrubber)
        elif kind.startswith("text/"):
            data[kind] = scrubber.scrub("".join(lines))


def scrub_notebook(notebook: dict[str, Any], scrubber: Scrubber) -> None:
    for cell in notebook["cells"]:
        cell["source"] = scrubber.scrub("".join(cell["source"]))
        if "outputs" in cell:
            cell["outputs"] = list(_join_streams(cell["outputs"]))
            for output in cell["outputs"]:
                _scrub_output(output, scrubber)
    metadata = notebook.get("metadata", {})
    if "papermill" in metadata:
        metadata["papermill"] = scrub_json(metadata["papermill"], scrubber)
    for widgets in metadata.get("widgets", {}).values():
        for state in (widget["state"] for widget in widgets["state"].values()):
            if isinstance(state.get("value"), str):
                state["value"] = _scrub_html(state["value"], scrubber)
