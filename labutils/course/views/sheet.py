"""The go or no-go sheet: is this script worth an hour on a card yet?"""

import re
from html import escape
from pathlib import Path
from typing import NamedTuple

from labutils import porting, targets
from labutils.course.views import display, widgets
from labutils.porting import document, walk
from labutils.porting.spans import NEWLINE
from labutils.run.reach import Reach, locate
from labutils.run.reasons import ReasonKind, Verdict
from labutils.run.record import Location
from labutils.run.report import CANNOT_TELL
from labutils.run.verdict import Judgement
from labutils.run.wording import describe_reason
from labutils.system.text import shorten
from labutils.targets import Mode

# For each verdict: its name, its tint, and the title of its reasons.
_STYLES = {
    Verdict.GO: ("Go", display.GREEN, "The evidence"),
    Verdict.NO_GO: ("No-go", display.RED, "To do by hand first"),
    Verdict.UNKNOWN: ("Unknown", display.GREY, "To settle first"),
}
_SCAN_TITLES = {
    Reach.RAN: "Ran, and may be the cause",
    Reach.NOT_REACHED: "Not reached by this run",
    Reach.CLEARED: "Cleared: it ran, and did no harm",
}
_LAUNCHER_VARIABLE = re.compile(r"\b(LOCAL_RANK|RANK|WORLD_SIZE|MASTER_ADDR)\b")
_USAGE_ERROR_STATUS = 2
_MOST_ITEMS = 30


class _Item(NamedTuple):
    text: str
    location: Location | None = None


def _plan_first_hour(target: targets.Target) -> list[str]:
    return [
        f"Rent or borrow one {target.title} card, with the vendor's own PyTorch image (lesson 01).",
        f"Before anything else, run: labutils doctor --require {target.name}",
        "Record 20 steps of the original on your GPU, in float32 and with no dropout: "
        "labutils record --steps 20 --report before.json SCRIPT",
        "Compare the port with it on the card: "
        "labutils record --steps 20 --against before.json SCRIPT",
        "Turn mixed precision on, and raise the batch size until memory runs out.",
        "Profile 15 steps, and look for CPU fallback and recompilation (lesson 08).",
    ]


def suggest_setting(judged: Judgement, ranks: int, is_whole_project: bool) -> str | None:
    """Return a tip for a run that failed because of how the lesson started it."""
    reason = judged.reasons[0]
    if reason.error and ranks == 1 and _LAUNCHER_VARIABLE.search(reason.error.message):
        return "This script expects a launcher. Set ranks = 2 in the first cell."
    if reason.error and reason.error.type_name == "FileNotFoundError" and not is_whole_project:
        return "Only Python modules were copied. Set `project` to bring settings and data too."
    if judged.record.status == _USAGE_ERROR_STATUS and reason.kind is ReasonKind.BAD_STATUS:
        return "If the script asks for arguments above, set `arguments` in the first cell."
    return None


def _list_advice(scanned: porting.ScanResult, judged: Judgement) -> list[_Item]:
    """List what the run found that did not decide the verdict, and what the scan could not read."""
    items = [_Item(f"{f.location}: {f.message}", f.location) for f in judged.advice]
    for problem in scanned.problems:
        location = Location(problem.path, problem.line or 0, problem.cell)
        items.append(_Item(str(problem), location if problem.line else None))
    return items


def _sort_scan_findings(scanned: porting.ScanResult, judged: Judgement) -> dict[str, list[_Item]]:
    """Sort those that are no reason for the verdict by what the run showed about them."""
    reaches = {one.location: one.reach for one in judged.scanned}
    decisive = {locate(reason.scan_finding) for reason in judged.reasons if reason.scan_finding}
    sections: dict[str, list[_Item]] = {title: [] for title in _SCAN_TITLES.values()}
    for found in scanned.findings:
        location = locate(found)
        reach = reaches.get(location, Reach.NOT_REACHED)  # its file may not have run at all
        if location not in decisive and reach in _SCAN_TITLES:
            remedy = "" if reach is Reach.CLEARED else f" {found.remedy}"
            item = _Item(f"{location}: {found.message}{remedy}", location)
            sections[_SCAN_TITLES[reach]].append(item)
    return sections


def _read_line(folder: Path, location: Location | None) -> str:
    """Return the code at a location in the copy, or nothing."""
    if location is None or not (folder / location.path).is_relative_to(folder):
        return ""
    path = folder / location.path
    try:
        cells = document.read(path, str(walk.detect_kind(path))).sources
        return shorten(NEWLINE.split(cells[location.cell])[location.line - 1].strip(), 200)
    except (*document.UNREADABLE, LookupError):
        return ""


def _format_section(folder: Path, title: str, items: list[_Item]) -> tuple[str, list[str]]:
    """Return it as HTML, and as lines of text."""
    listed, lines = [], [f"{title}:"]
    items = list(dict.fromkeys(items))
    for text, location in items[:_MOST_ITEMS]:
        code = _read_line(folder, location)
        listed.append(f"<li>{escape(text)}{display.render_block(code) if code else ''}</li>")
        lines += [f"- {text}", f"    {code}"] if code else [f"- {text}"]
    if more := items[_MOST_ITEMS:]:
        lines.append(f"And {len(more)} more: see `labutils scan`.")
        listed.append(f"<li>{display.render_sentence(lines[-1])}</li>")
    return f'<p style="margin:12px 0 4px"><b>{title}</b></p><ul>{"".join(listed)}</ul>', lines


def _link_to_files(folder: Path, script: str, judged: Judgement) -> str:
    """Return a link to the editor for each file that a reason names, or else for the script."""
    locations = [reason.location for reason in judged.reasons if reason.location]
    paths = list(dict.fromkeys(at.path for at in locations if _read_line(folder, at)))
    if not paths and judged.verdict is Verdict.NO_GO:
        paths = [script]
    links = (widgets.render_editor_link(folder.parent, f"{folder.name}/{path}") for path in paths)
    return "".join(f"<p>{link}</p>" for link in links)


def show(folder: Path, script: str, scanned: porting.ScanResult, judged: Judgement) -> None:
    """`scanned` is a scan of the copy in `folder`, as it is now."""
    record = judged.record
    name, tint, title_of_reasons = _STYLES[judged.verdict]
    sections = {
        title_of_reasons: [_Item(describe_reason(r, judged), r.location) for r in judged.reasons],
        "Worth a look": _list_advice(scanned, judged),
        **_sort_scan_findings(scanned, judged),
    }
    if record.mode is Mode.REHEARSAL:
        questions = [f"{text[0].upper()}{text[1:]}." for text in CANNOT_TELL]
        sections["Only the card can answer"] = list(map(_Item, questions))
    if judged.verdict is Verdict.GO:
        steps = _plan_first_hour(targets.get(record.target))
        sections["Your first hour on a card"] = list(map(_Item, steps))

    heading = f"{name}: {script} on {record.target} ({record.mode})"
    html, lines = display.render_panel(f"<b>{escape(heading)}</b>", tint), [heading]
    for title, items in sections.items():
        if items:
            section, text = _format_section(folder, title, items)
            html += section
            lines += text
        if title == title_of_reasons:
            html += _link_to_files(folder, script, judged)
    wrapped = f'<div class="{display.NO_MATH}" style="overflow-wrap:anywhere">{html}</div>'
    display.show(wrapped, "\n".join(lines))
