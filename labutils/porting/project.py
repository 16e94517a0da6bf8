"""The files of a project, checked together, so that what must agree changes together."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from labutils.porting import document, mentions, other_files
from labutils.porting.catalogue import list_rule_names
from labutils.porting.collector import Collector, MakeImport, ProjectContext
from labutils.porting.destination import Destination
from labutils.porting.document import ReadProblem, SourceFile
from labutils.porting.finding import Finding
from labutils.porting.flow.decisions import Decisions
from labutils.porting.flow.graph import Graph
from labutils.porting.flow.project_graph import ProjectGraph
from labutils.porting.python import rules as python
from labutils.porting.settings import rules as settings
from labutils.porting.shell import rules as shell
from labutils.porting.spans import Edit
from labutils.porting.unit import CodeUnit

_BuildGraph = Callable[[CodeUnit, Destination, Collection[str]], Graph]
_Check = Callable[[CodeUnit, ProjectContext], Collector]
_LANGUAGES: dict[str, tuple[_BuildGraph | None, _Check]] = {
    "python": (python.build_graph, python.check),
    **dict.fromkeys(("shell", "docker", "make", "magic"), (shell.build_graph, shell.check)),
    **dict.fromkeys(("yaml", "json", "toml", "ini"), (settings.build_graph, settings.check)),
    "requirements": (None, other_files.check_requirements),
    **dict.fromkeys(("kernel", "other"), (None, other_files.check_unparsed)),
}
_MAX_SEARCHES = 4
"""How many times we go on to the files that the last ones lead to."""
_MAX_EDIT_ROUNDS = 3
_TAKES_APART = r"""["'\]]*(\[[-:\d]|\.(index\b(?!\()|r?split|r?partition)|\}:\{)"""


@dataclass
class FileReport:
    """What was found in one file, with the waived findings."""

    findings: list[Finding] = field(default_factory=list)
    problems: list[ReadProblem] = field(default_factory=list)
    edits: dict[CodeUnit, list[Edit]] = field(default_factory=dict)
    is_read: bool = True

    def list_unwaived(self) -> list[Finding]:
        findings = (finding for finding in self.findings if not finding.waived)
        return sorted(findings, key=lambda finding: (finding.cell or 0, finding.line))


def _list_module_names(paths: Collection[Path]) -> set[str]:
    """A file's neighbours count too, though a scan of that file alone does not read them."""
    names = {path.stem for path in paths if path.suffix == ".py"}
    folders = {path.absolute().parent for path in paths if path.suffix in (".py", ".ipynb")}
    for folder in folders:
        names |= {neighbour.stem for neighbour in folder.glob("*.py")}
        names |= {neighbour.parent.name for neighbour in folder.glob("*/__init__.py")}
        if (folder / "__init__.py").exists() or folder.parent in folders:
            names.add(folder.name)
    return names - {"torch"}


def _check_file(source: SourceFile, context: ProjectContext) -> FileReport:
    report = FileReport(problems=list(source.problems))
    for unit in source.units:
        try:
            collector = _LANGUAGES[unit.kind][1](unit, context)
        except document.UNREADABLE as error:
            return FileReport(problems=[document.to_problem(source.path, error)], is_read=False)
        if edits := collector.finish():
            report.edits[unit] = edits
        report.findings += source.place_findings(unit, collector.findings)
        for offset, rule in unit.waivers.named:
            if rule not in list_rule_names():
                cell, line, _ = source.locate(unit, offset)
                why = f"names no rule: {rule!r}" if rule else "must name its rules in [brackets]"
                problem = ReadProblem(str(source.path), line, f"the waiver {why}", cell)
                report.problems.append(problem)
    return report


class ProjectAnalysis:
    def __init__(self, sources: list[SourceFile], to: Destination, make_import: MakeImport) -> None:
        self.sources = {source.path: source for source in sources}
        self.to, self._make_import = to, make_import
        self._own_modules = _list_module_names(self.sources)
        self._graphs: dict[CodeUnit, Graph] = {}

    def _build_graph(self, unit: CodeUnit) -> Graph:
        if unit not in self._graphs:
            build = _LANGUAGES[unit.kind][0]
            try:
                self._graphs[unit] = build(unit, self.to, self._own_modules) if build else Graph()
            except document.UNREADABLE:
                self._graphs[unit] = Graph()  # checking it names the cause
        return self._graphs[unit]

    def _decide(self, units: list[CodeUnit]) -> Decisions:
        """Follow the mentions. A file that has none is read only if a value may pass through it."""
        chosen = {unit: None for unit in units if mentions.may_hold_a_value(unit.text)}
        for search in range(_MAX_SEARCHES + 1):
            decisions = Decisions(ProjectGraph(map(self._build_graph, chosen)), self.to)
            undecided, rewritten = decisions.list_open_names()
            patterns = [f"(?:{'|'.join(undecided)})\\b"] if undecided else []
            patterns += [f"(?:{'|'.join(rewritten)}){_TAKES_APART}"] if rewritten else []
            pattern = re.compile("|".join(patterns))
            names = undecided | rewritten
            others = (unit for unit in units if unit not in chosen)
            more = [u for u in others if any(n in u.text for n in names) and pattern.search(u.text)]
            if not more or search == _MAX_SEARCHES:
                break
            chosen.update(dict.fromkeys(more))
        return decisions

    def check(self, paths: Collection[Path] | None = None) -> dict[Path, FileReport]:
        units = [unit for source in self.sources.values() for unit in source.units]
        code = [unit for unit in units if unit.kind == "python"]
        decisions = self._decide(units)
        context = ProjectContext(self.to, decisions, self._own_modules, code, self._make_import)
        return {path: _check_file(self.sources[path], context) for path in paths or self.sources}

    def port(self, reports: dict[Path, FileReport]) -> list[Path]:
        """Make the edits, and those that they uncover. Return the files that did not settle.

        A file has settled when it parses, and needs no further edit.
        """
        originals, known = dict(self.sources), {p: len(r.problems) for p, r in reports.items()}
        failed = []
        for round_ in range(_MAX_EDIT_ROUNDS + 1):
            failed += [path for path, r in reports.items() if len(r.problems) > known[path]]
            pending = {p: r.edits for p, r in reports.items() if r.edits and p not in failed}
            if not pending or round_ == _MAX_EDIT_ROUNDS:
                break
            for path, edits in pending.items():
                self.sources[path] = self.sources[path].apply(edits)
            reports = self.check(pending)
        failed += pending
        self.sources.update({path: originals[path] for path in failed})
        return failed
