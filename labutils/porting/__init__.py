"""Find a project's CUDA dependences, and rewrite those that can be. See docs/porting.md.

The code is parsed, and never executed.
"""

import contextlib
import gc
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labutils import targets
from labutils.errors import BadInput
from labutils.porting import destination, document, rewriting, walk
from labutils.porting.catalogue import MANUAL
from labutils.porting.discovery import FileDiscovery
from labutils.porting.document import FileChange, ReadProblem, SourceFile
from labutils.porting.finding import Finding
from labutils.porting.portable_module import AnydeviceModule
from labutils.porting.project import check_project
from labutils.porting.stored import StoredPlace, StoredScan

_COMPILES = re.compile(r"^[^#\r\n]*?\btorch\.compile[(\r\n]", re.M)


@dataclass
class ScanResult:
    to: str
    files: int = 0
    """How many were read."""
    findings: list[Finding] = field(default_factory=list)
    problems: list[ReadProblem] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """Links to folders outside the project, which were not followed."""
    changed: list[FileChange] = field(default_factory=list)
    waived: list[Finding] = field(default_factory=list)
    """Those that a comment waives. They are not among `findings`, and are never rewritten."""
    unread: Counter[str] = field(default_factory=Counter)
    """How many files were passed over, by their kind."""
    unread_mentions: list[str] = field(default_factory=list)
    """Those of them that name CUDA."""
    paths: list[str] = field(default_factory=list)
    compiled: list[StoredPlace] = field(default_factory=list)

    @property
    def manual(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level is MANUAL]

    def to_stored(self) -> StoredScan:
        return StoredScan(
            self.to,
            self.files,
            [finding.to_stored() for finding in self.findings],
            [finding.to_stored() for finding in self.waived],
            [StoredPlace(problem.path, problem.line, problem.cell) for problem in self.problems],
            self.paths,
            self.compiled,
        )

    def diff(self) -> Iterator[str]:
        return (line for changed in self.changed for line in changed.diff())

    def patch(self) -> Iterator[bytes]:
        """The diff, with each file's lines in that file's encoding, as `patch` needs them."""
        for changed in self.changed:
            for line in changed.diff():
                is_name = line.startswith((f"--- {changed.path}", f"+++ {changed.path}"))
                yield line.encode("utf-8" if is_name else changed.encoding, "surrogateescape")


def _add_changes(result: ScanResult, before: rewriting.Sources, after: rewriting.Sources) -> None:
    for path, source in after.items():
        if source.sources != before[path].sources:
            try:
                result.changed.append(document.encode_change(before[path], source))
            except document.UNREADABLE as error:
                result.problems.append(document.make_problem(path, error))


def _find_compiling(source: SourceFile) -> Iterator[StoredPlace]:
    for unit in source.units:
        if unit.kind == "python" and "torch.compile" in unit.text and "torch.compile" in unit.code:
            for found in _COMPILES.finditer(unit.text):
                cell, line, code = source.locate(unit, found.start())
                if ">>>" not in code:
                    yield StoredPlace(str(source.path), line, cell)


@contextlib.contextmanager
def _parse_quietly() -> Iterator[None]:
    """Hide the parser's remarks on the reader's escapes, and collect garbage rarely.

    Syntax trees hold no cycles, and searching them for some takes a third of a scan's time.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        gc.set_threshold(*thresholds)


@_parse_quietly()
def _run(
    paths: Sequence[Path], to: str, exclude: Sequence[str], out: Path | None, is_port: bool
) -> ScanResult:
    target = destination.get(to)
    found = FileDiscovery(paths, exclude, out)
    result = ScanResult(to, problems=found.problems, links=found.links, unread=found.unread)
    result.unread_mentions, result.paths = found.unread_mentions, list(map(str, paths))
    result.compiled = [place for source in found.sources for place in _find_compiling(source)]
    root = paths[0] if paths[0].is_dir() else paths[0].parent
    root = root if len(paths) == 1 else Path(os.path.commonpath(map(os.path.abspath, paths)))
    sources = {source.path: source for source in found.sources}
    reports = check_project(sources, root, target, sources, with_plain_versions=True)
    result.files = len(found.sources) - len([r for r in reports.values() if not r.is_read])
    for report in reports.values():
        result.findings += report.list_unwaived()
        result.waived += [finding for finding in report.findings if finding.waived]
        result.problems += report.problems
    if is_port:
        ported, problems = rewriting.rewrite(sources, root, target, reports)
        result.problems += problems
        _add_changes(result, sources, ported)
        anydevice = AnydeviceModule(root, [unit for s in found.sources for unit in s.units])
        texts = (unit.text for source in ported.values() for unit in source.units)
        if target.portable and (new := anydevice.make_change(texts)):
            result.changed.append(new)
    return result


def scan(paths: Sequence[Path], to: str, exclude: Sequence[str] = ()) -> ScanResult:
    """Values are followed across all the files of one call."""
    return _run(paths, to, exclude, None, is_port=False)


def port(path: Path, to: str, out: Path | None = None, exclude: Sequence[str] = ()) -> ScanResult:
    """Work out the new files, and write nothing. The folder `out` is no part of the project."""
    if to in targets.REWRITES:
        title = targets.STACKS[to].title
        raise BadInput(
            f"{title} needs a rewrite, not a port. Plan it with `labutils scan --to {to}`."
        )
    return _run([path], to, exclude, out, is_port=True)


def port_example(text: str, to: str, name: str = "example.py") -> tuple[str, list[Finding]]:
    """Port a text as if it were a project's only file. For the tables in the docs and lessons."""
    path = Path("no project") / name
    sources = {path: SourceFile(path, str(walk.detect_kind(path)), {None: text})}
    reports = check_project(sources, path.parent, destination.get(to), sources)
    ported, _ = rewriting.rewrite(sources, path.parent, destination.get(to), reports)
    return ported[path].sources[None], reports[path].list_unwaived()
