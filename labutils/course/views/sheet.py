"""The go or no-go sheet: is this script worth an hour on a card yet?"""

import re
from html import escape
from pathlib import Path
from typing import Any

from labutils import porting, targets
from labutils.course.views import display, links
from labutils.porting import document, walk
from labutils.porting.finding import place
from labutils.porting.module import NEWLINE
from labutils.rehearsal import verdict
from labutils.rehearsal.report import joining
from labutils.system.text import shorten

# For each verdict: its name, its tint, and the title of its reasons.
_LOOKS = {
    verdict.GO: ("Go", display.TINTS["+"], "The evidence"),
    verdict.NO_GO: ("No-go", display.TINTS["-"], "To do by hand first"),
    verdict.UNKNOWN: ("Unknown", display.GREY, "To settle first"),
}
_ONLY_A_RUN_SEES = ("host-sync", "changing-shapes", "cpu-fallback", "other-formula")
_PLACE = r"(?P<path>[^:]+?)(:cell (?P<cell>\d+))?:(?P<line>\d+)"
_STARTS_WITH_A_PLACE = re.compile(rf"{_PLACE}: ")
_ENDS_WITH_A_PLACE = re.compile(rf"\(at {_PLACE}\)$")
_MOST_ITEMS = 30


def _first_hour(target: targets.Target) -> list[str]:
    return [
        f"Rent or borrow one {target.title} card, with the vendor's own PyTorch image (lesson 01).",
        f"Before anything else, run: labutils doctor --require {target.name}",
        "Train 100 steps in float32, with weights and data drawn on the CPU and no dropout. "
        "Compare each loss with your CUDA run's (lesson 06).",
        "Turn mixed precision on, and raise the batch size until memory runs out.",
        "Profile 15 steps, and look for CPU fallback and recompilation (lesson 08).",
    ]


def tip(reason: str, ranks: int, is_whole_project: bool) -> str | None:
    """For a run that failed because of how the lesson started it."""
    if ranks == 1 and re.search(r"\b(LOCAL_RANK|RANK|WORLD_SIZE|MASTER_ADDR)\b", reason):
        return "This script expects a launcher. Set ranks = 2 in the first cell."
    if "FileNotFoundError" in reason and not is_whole_project:
        return "Only Python modules were copied. Set `project` to bring settings and data too."
    if "exit status 2" in reason:
        return "If the script asks for arguments above, set `arguments` in the first cell."
    return None


def _worth_a_look(now: porting.Result, run: dict[str, Any]) -> list[str]:
    """What did not decide the verdict. A line that both the run and the scan found comes once."""
    items, seen = [], set()
    for found in joining.advice(run):
        at = place(found["path"], found["line"], found["cell"])
        items.append(f"{at}: {found['message']}")
        if found["kind"] not in _ONLY_A_RUN_SEES:
            seen.add(at)
    for left in now.findings:
        is_a_reason = any(reason.startswith(f"{left.place}: ") for reason in run["reasons"])
        if left.place not in seen and not is_a_reason:
            items.append(f"{left.place}: {left.message} {left.remedy}")
    return list(dict.fromkeys([*items, *map(str, now.problems)]))


def _code_at(folder: Path, item: str) -> tuple[str, str] | None:
    """The file of the copy that an item names, and the code on that line."""
    at = _STARTS_WITH_A_PLACE.match(item) or _ENDS_WITH_A_PLACE.search(item)
    if not at:
        return None
    path = folder / at["path"]
    try:
        cells = document.read(path, str(walk.kind(path))).sources
        lines = NEWLINE.split(cells[int(at["cell"]) if at["cell"] else None])
        return str(path.relative_to(folder)), shorten(lines[int(at["line"]) - 1].strip(), 200)
    except (*document.UNREADABLE, LookupError):
        return None


def _section(folder: Path, title: str, items: list[str]) -> tuple[str, list[str]]:
    """As HTML, and as lines of text."""
    listed, lines = [], [f"{title}:"]
    for item in items[:_MOST_ITEMS]:
        _, code = _code_at(folder, item) or ("", "")
        listed.append(f"<li>{escape(item)}{display.block(code) if code else ''}</li>")
        lines += [f"- {item}", f"    {code}"] if code else [f"- {item}"]
    if more := items[_MOST_ITEMS:]:
        lines.append(f"And {len(more)} more: see `labutils scan`.")
        listed.append(f"<li>{display.inline(lines[-1])}</li>")
    return f'<p style="margin:12px 0 4px"><b>{title}</b></p><ul>{"".join(listed)}</ul>', lines


def show(folder: Path, script: str, now: porting.Result, run: dict[str, Any]) -> None:
    """`now` is a scan of the copy in `folder`, and `run` the report that holds the verdict."""
    name, tint, title_of_reasons = _LOOKS[run["verdict"]]
    unanswered = run["cannot_tell"] if run["mode"] == "rehearsal" else []
    is_go = run["verdict"] == verdict.GO
    sections = {
        title_of_reasons: run["reasons"],
        "Worth a look": _worth_a_look(now, run),
        "Only the card can answer": [f"{text[0].upper()}{text[1:]}." for text in unanswered],
        "Your first hour on a card": _first_hour(targets.get(run["target"])) if is_go else [],
    }
    heading = f"{name}: {script} on {run['target']} ({run['mode']})"
    html, lines = display.panel(f"<b>{escape(heading)}</b>", tint), [heading]
    for title, items in sections.items():
        if items:
            section, text = _section(folder, title, items)
            html += section
            lines += text
        if title == title_of_reasons and not is_go:
            named = [found[0] for item in items if (found := _code_at(folder, item))]
            for file in dict.fromkeys(named):
                html += f"<p>{links.editor(folder.parent, f'{folder.name}/{file}')}</p>"
    wrapped = f'<div class="{display.NO_MATH}" style="overflow-wrap:anywhere">{html}</div>'
    display.show(wrapped, "\n".join(lines))
