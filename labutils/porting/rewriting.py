"""Make a port's edits, and check the result with a second scan before anything is written."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from labutils.porting import line_length
from labutils.porting.catalogue import MANUAL
from labutils.porting.destination import Destination
from labutils.porting.document import PortProblem, ReadProblem, SourceFile
from labutils.porting.finding import Finding
from labutils.porting.portable_module import AnydeviceModule
from labutils.porting.project import FileReport, check_project
from labutils.porting.spans import Edit
from labutils.porting.unit import CodeUnit

_MAX_ROUNDS = 3
"""An edit may uncover another, such as an import that has lost its last use."""
Sources = Mapping[Path, SourceFile]
Reports = Mapping[Path, FileReport]


def _find_hidden(before: FileReport, after: FileReport) -> Iterator[Finding]:
    """Find the manual findings that a scan of the ported file would no longer list.

    A line that the port did not touch is known by its code, and any other by its rule.
    """
    old, new = ([f for f in r.list_unwaived() if f.level is MANUAL] for r in (before, after))
    same_code = {found.code for found in old} & {found.code for found in new}
    rules = Counter(found.rule for found in new if found.code not in same_code)
    for found in old:
        if found.code not in same_code:
            rules[found.rule] -= 1
            if rules[found.rule] < 0:
                yield found


def _find_fault(path: Path, before: FileReport, after: FileReport) -> ReadProblem | None:
    if len(after.problems) > len(before.problems) or after.edits:
        message = "its fixes conflict, so it was not changed. Fix its findings by hand"
        return PortProblem(str(path), None, message)
    if hidden := next(_find_hidden(before, after), None):
        message = "a port would hide the manual finding here. Fix that, and port again"
        return PortProblem(str(path), hidden.line, message, hidden.cell)
    return None


def _apply(source: SourceFile, edits: dict[CodeUnit, list[Edit]], limit: int | None) -> SourceFile:
    new = source.apply(edits)
    if limit is None or source.kind != "python":
        return new
    text = line_length.wrap_new_lines(source.sources[None], new.sources[None], limit)
    return SourceFile(source.path, source.kind, {None: text})


def _edit(
    sources: Sources, root: Path, to: Destination, reports: Reports, kept: set[Path]
) -> tuple[Sources, Reports]:
    """Make the edits, except in the files that are `kept`. Return the files, and a scan of them."""
    edited, limit = dict(sources), line_length.find_limit(root)
    paths = [path for path, r in reports.items() if r.findings or sources[path].kind != "python"]
    units = [unit for source in sources.values() for unit in source.units]
    added = AnydeviceModule(root, units).make_source() if to.portable else {}
    for _ in range(_MAX_ROUNDS):
        pending = {path: r.edits for path, r in reports.items() if r.edits and path not in kept}
        if not pending:
            break
        for path, edits in pending.items():
            edited[path] = _apply(edited[path], edits, limit)
        reports = check_project(added | edited, root, to, paths)
    return edited, reports


def rewrite(
    sources: Sources, root: Path, to: Destination, reports: Reports
) -> tuple[Sources, list[ReadProblem]]:
    """Return the ported files, and why any is left as it was.

    Each ported file parses and needs no further edit, and each manual finding is still listed.
    """
    problems: dict[Path, ReadProblem] = {}
    while True:
        edited, after = _edit(sources, root, to, reports, set(problems))
        if edited == sources:
            return edited, list(problems.values())
        checked = (path for path in after if path not in problems)
        found = {p: _find_fault(p, reports[p], after[p]) for p in checked}
        faults = {path: fault for path, fault in found.items() if fault}
        problems |= faults
        if not faults:
            return edited, list(problems.values())
        if any(edited[path] is sources[path] for path in faults):  # another file's edit did it
            return sources, list(problems.values())
