"""Lesson 09's views of the reader's code: its findings, its port, and its operators."""

from collections import defaultdict

from labutils import porting
from labutils.course.views import display
from labutils.porting.finding import Finding, Level, place
from labutils.rehearsal.operator_table import STATUS_MEANINGS
from labutils.rehearsal.schemas import SupportStatus
from labutils.run import report, wording
from labutils.run.record import OperatorCalls
from labutils.run.verdict import Judgement
from labutils.targets import Mode

_CONTEXT_LINES = 2
_MAX_DIFF_LINES = 600
_ON_CARD_STATUSES = (SupportStatus.KERNEL, SupportStatus.COMPOSITE)


def show_findings(result: porting.ScanResult) -> None:
    """Show one row for each kind of finding, since a project repeats its habits."""
    kinds: dict[tuple[bool, str, str], list[Finding]] = defaultdict(list)
    for found in result.findings:
        kinds[found.silent, found.rule, found.level].append(found)
    rows: list[display.TableRow] = []
    for first, *others in sorted(kinds.values(), key=lambda kind: not kind[0].silent):
        where = f"{first.place} and {len(others)} more" if others else first.place
        is_error = "no" if first.silent else "yes"
        rows.append([(where, display.Code(first.code)), first.message, is_error, first.level])
    if rows:
        display.show(*display.render_table(["Where", "Left as it is", "Error?", "Fix"], rows))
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
    counts = f"Fixed: {len(result.findings) - manual}, with {len(to_review)} to review"
    display.show(*display.render_listing(f"For {result.to}. {counts}. Manual: {manual}.", rows))


def show_manual_edits(name: str, as_ported: str, now: str) -> None:
    rows = list(display.diff_lines(as_ported, now, _CONTEXT_LINES, numbered=True))[:_MAX_DIFF_LINES]
    display.show(*display.render_listing(f"{name}: the changes by hand", rows))


def _render_operators(operators: list[OperatorCalls]) -> display.Rendered:
    rows: list[display.TableRow] = [
        [
            display.Code(calls.name),
            ", ".join(calls.dtypes),
            f"{calls.count:,}",
            f"{calls.status}: {STATUS_MEANINGS[calls.status]}",
        ]
        for calls in sorted(operators, key=lambda calls: -calls.count)
    ]
    return display.render_table(["Operator", "Dtypes", "Calls", "Status"], rows)


def show_operators(judged: Judgement) -> None:
    record, operators = judged.record, report.list_operators(judged.record)
    if record.mode is not Mode.REHEARSAL:
        print('Only a rehearsal lists operators. For one, set mode to "rehearsal".')
        return
    if not operators:
        why = wording.describe_reasons(judged)[0]
        print(f"No operator is known to have run on {record.target}. {why}")
        return
    fine = [calls for calls in operators if calls.status in _ON_CARD_STATUSES]
    others = [calls for calls in operators if calls.status not in _ON_CARD_STATUSES]
    print(
        f"By the lists of {report.name_operator_lists(record)}, {len(fine)} of these "
        f"{len(operators)} operators stay on the card."
    )
    if others:
        display.show(*_render_operators(others))
    if fine:
        display.show_folded(f"The {len(fine)} that stay", _render_operators(fine).html)
