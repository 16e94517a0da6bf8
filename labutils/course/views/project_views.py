"""Lesson 09's views of the reader's code: its findings, its port, and its operators."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

from labutils import porting
from labutils.course.reader.ported import CopyUpdate
from labutils.course.views import display, widgets
from labutils.porting.finding import Finding, Level, place
from labutils.rehearsal.operator_table import STATUS_MEANINGS
from labutils.rehearsal.schemas import SupportStatus
from labutils.run import report, wording
from labutils.run.record import OperatorCalls
from labutils.run.verdict import Judgement
from labutils.targets import Mode

_REOPEN = (
    "If a changed file is open in the editor, close it and open it again. The editor still shows "
    "the old version, and saving that would undo the change."
)
_CONTEXT_LINES = 2
_MAX_DIFF_LINES = 600
# The paths of the reader's own files have been made relative.
_OUTSIDE_FRAME = re.compile(r'(\[rank\d+\]: )?  File "(/|<frozen )')
_CODE_OF_FRAME = re.compile(r"(\[rank\d+\]: )?    ")
_ON_CARD_STATUSES = (SupportStatus.KERNEL, SupportStatus.COMPOSITE)


class ManualEdit(NamedTuple):
    title: str
    before: str
    after: str


class ListItem(NamedTuple):
    text: str
    code: str = ""
    """A line of code or a command, to show under the text."""


class TracebackFilter:
    """Passes lines on, without the frames of a traceback that are outside the reader's project."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write, self._is_hiding = write, False

    def __call__(self, line: str) -> None:
        is_same_frame = self._is_hiding and _CODE_OF_FRAME.match(line)
        self._is_hiding = bool(is_same_frame or _OUTSIDE_FRAME.match(line))
        if not self._is_hiding:
            self._write(line)


def render_section(title: str, items: Sequence[ListItem], fold: bool = False) -> display.Rendered:
    """Render a list under a title. Unlike a table, it fits a narrow pane."""
    html, lines = "", [f"{title}:"]
    for text, code in items:
        block = display.render_block(code) if code else ""
        html += f'<li style="margin-bottom:6px">{display.render_sentence(text)}{block}</li>'
        lines += [f"- {text}", f"    {code}"] if code else [f"- {text}"]
    html = f'<ul style="padding-left:20px;margin-bottom:0">{html}</ul>'
    html = display.render_folded(title, html) if fold else f"<b>{escape(title)}</b>{html}"
    html = f'<div class="{display.NO_MATH}" style="margin:10px 0">{html}</div>'
    return display.Rendered(html, "\n".join(lines))


def show_findings(result: porting.ScanResult) -> None:
    """Show one item for each kind of finding, since a project repeats the same code."""
    kinds: dict[tuple[bool, str, str], list[Finding]] = defaultdict(list)
    for found in result.findings:
        kinds[found.silent, found.rule, found.level].append(found)
    sections: dict[bool, list[ListItem]] = {True: [], False: []}
    for first, *others in kinds.values():
        where = f"{first.place} and {len(others)} more" if others else first.place
        item = ListItem(f"{where} ({first.level} fix): {first.message}", first.code)
        sections[first.silent].append(item)
    for is_silent, title in ((True, "These raise no error"), (False, "These raise an error")):
        if sections[is_silent]:
            display.show(*render_section(title, sections[is_silent]))
    for problem in result.problems:
        print(problem)
    print(f"Files read: {result.files}. Findings: {len(result.findings)}.")
    if result.unread:
        print("Not read:", ", ".join(f"{count} {kind}" for kind, count in result.unread.items()))


def show_port(result: porting.ScanResult) -> None:
    to_review = [found for found in result.findings if found.level is Level.REVIEW]
    rows: list[display.TintedLine] = []
    for changed in result.changed:
        for cell, old, new in changed.changes:
            name = place(str(changed.path), None, cell)
            if changed.original is None:
                rows.append((display.BLUE, f"{name}: a new file of {len(new.splitlines())} lines"))
                continue
            notes = [
                (found.line, f"Review (was line {found.line}): {found.message} {found.remedy}")
                for found in to_review
                if (found.path, found.cell) == (str(changed.path), cell)
            ]
            rows.append((display.BLUE, name))
            rows += display.diff_lines(old, new, _CONTEXT_LINES, numbered=True, notes=notes)
    if more := rows[_MAX_DIFF_LINES:]:
        rows[_MAX_DIFF_LINES:] = [(display.GREY, f"{len(more)} more lines: see `labutils port`")]
    rows += [(display.AMBER, str(problem)) for problem in result.problems]
    manual = len(result.manual)
    fixed = f"Fixed: {len(result.findings) - manual} ({len(to_review)} to review)"
    title = f"For {result.to}. {fixed}. Left for you to fix: {manual}."
    if manual:
        title += ' The scan marks those as "manual fix".'
    display.show(*display.render_listing(title, rows))


def show_manual_edit(edit: ManualEdit) -> None:
    rows = list(display.diff_lines(edit.before, edit.after, _CONTEXT_LINES, numbered=True))
    display.show(*display.render_listing(edit.title, rows[:_MAX_DIFF_LINES]))


def _describe_conflicts(update: CopyUpdate, workspace: Path) -> list[str]:
    return [
        f"Your edits to {name} conflict with its new port, so the copy now has the new port "
        f"without them. Your edited file is saved as {kept.relative_to(workspace)}."
        for name, kept in update.set_aside.items()
    ]


def show_update(update: CopyUpdate, workspace: Path) -> None:
    """Say what changed in a copy that was out of date."""
    if update.changed:
        print(f"The copy was out of date, so these were ported again: {', '.join(update.changed)}.")
        print(_REOPEN)
    if merged := [name for name in update.edited if name in update.changed]:
        print(f"Your edits are kept in {', '.join(merged)}.")
    for sentence in _describe_conflicts(update, workspace):
        print(sentence)


def show_copy(update: CopyUpdate, folder: Path, script: str) -> None:
    """Link to the ported script, and say what happened to the reader's edits."""
    remarks, name = _describe_conflicts(update, folder.parent), f"{folder.name}/{script}"
    if update.edited:
        remarks.append(
            f"Your edits are kept in {', '.join(update.edited)}. To start a file again, delete it "
            "and run this cell."
        )
    if set(update.edited) & set(update.changed):
        remarks.append(_REOPEN)
    link = widgets.render_editor_link(folder.parent, name)
    html = f"<p>The ported copy: {link}</p>{display.render_paragraphs(remarks)}"
    display.show(html, "\n".join([f"The ported copy: {name}", *remarks]))


def _render_operators(operators: list[OperatorCalls]) -> display.Rendered:
    rows: list[display.TableRow] = [
        [
            (display.Code(calls.name), ", ".join(calls.dtypes)),
            f"{calls.count:,}",
            f"{calls.status}: {STATUS_MEANINGS[calls.status]}",
        ]
        for calls in sorted(operators, key=lambda calls: -calls.count)
    ]
    return display.render_table(["Operator and dtypes", "Calls", "Status"], rows)


def show_operators(judged: Judgement) -> None:
    record, operators = judged.record, report.list_operators(judged.record)
    if record.mode is not Mode.REHEARSAL:
        print('Only a rehearsal lists operators. To get this list, set mode to "rehearsal".')
        return
    if not operators:
        why = wording.describe_reasons(judged)[0]
        print(f"No operator was recorded on {record.target}. {why}")
        return
    fine = [calls for calls in operators if calls.status in _ON_CARD_STATUSES]
    others = [calls for calls in operators if calls.status not in _ON_CARD_STATUSES]
    print(
        f"According to the lists of {report.name_operator_lists(record)}, {len(fine)} of these "
        f"{len(operators)} operators run on the card."
    )
    if others:
        display.show(*_render_operators(others))
    if fine:
        display.show_folded(f"The {len(fine)} that run on the card", _render_operators(fine).html)
