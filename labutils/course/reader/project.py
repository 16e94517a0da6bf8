"""The reader's script on its way through lesson 09. Only copies are ever changed or run."""

import collections
import contextlib
import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from labutils import porting, targets
from labutils.course import record
from labutils.course.lab.base import Base, Child
from labutils.course.reader import linked, store
from labutils.course.reader.ported import PortedCopy, hashes, read_text
from labutils.course.reader.source import Source
from labutils.course.views import display, links, project_views, sheet
from labutils.errors import BadInput, one_of
from labutils.porting import destination, saving
from labutils.rehearsal import command, report, settings, verdict
from labutils.rehearsal.protection import run as protected
from labutils.rehearsal.report import joining, notes
from labutils.system import files, shell
from labutils.system.text import printable

SAMPLE = "sample"
_LAST_LINES = 40
_MOST_RANKS = 16
_last_runs: dict[Path, tuple[dict[str, str], dict[str, Any]]] = {}
"""For each ported script: the hashes of the files that last ran, and the report of that run."""


def _relative(result: porting.Result, root: Path) -> porting.Result:
    def short(path: object) -> str:
        return str(Path(str(path)).relative_to(root))

    return replace(
        result,
        findings=[replace(found, path=short(found.path)) for found in result.findings],
        problems=[replace(problem, path=short(problem.path)) for problem in result.problems],
        changed=[replace(changed, path=Path(short(changed.path))) for changed in result.changed],
    )


class Project:
    def __init__(self, lab: Base, source: Source, to: str | None = None) -> None:
        self._lab, self._to = lab, to or lab.target
        self._workspace = lab.scratch.parent if lab._workspace.is_kept else lab.scratch
        self._use(source)

    def _use(self, source: Source) -> None:
        self._source = source
        self.script = str(source.script.relative_to(source.root))
        self.is_sample = source.label == SAMPLE
        self._copy = PortedCopy(self._lab.scratch / f"{source.label}-{self._to}")

    def _folder(self) -> Path:
        if not self._copy.folder.exists():
            raise BadInput("There is no ported copy yet. Run the cell with port() first.")
        return self._copy.folder

    def _scan(self, folder: Path) -> porting.Result:
        return _relative(porting.scan([folder], self._to), folder)

    def scan(self) -> None:
        """Show what depends on CUDA in the original, with the silent findings first."""
        with self._source.copied(self._workspace) as folder:
            project_views.findings(self._scan(folder))

    @contextlib.contextmanager
    def _new_port(self) -> Iterator[tuple[Path, porting.Result]]:
        with self._source.copied(self._workspace) as folder:
            result = porting.port(folder, self._to)
            saving.in_place(result)
            yield folder, _relative(result, folder)

    def port(self) -> None:
        """Port a copy into the workspace, and show the changes. Edited files there stay."""
        with self._new_port() as (folder, result):
            edited, behind = self._copy.update(folder, keep_edits=self._lab._workspace.is_kept)
        project_views.patch(result)
        remarks = [f"Your edits are kept in {', '.join(edited)}."] if edited else []
        if behind:
            remarks.append(f"The original has changed since you edited {', '.join(behind)}.")
        if edited:
            remarks.append("For a new port of a file, rename or delete it, and run this again.")
        name = f"{self._copy.folder.name}/{self.script}"
        display.show(
            f"<p>The ported copy: {links.editor(self._lab.scratch, name)}</p>"
            + display.paragraphs(remarks),
            "\n".join([f"The ported copy: {name}", *remarks]),
        )

    def to(self, name: str) -> "Project":
        """The same original with a ported copy of its own: for "hpu", "npu" or "any"."""
        names = (*targets.REHEARSABLE, destination.ANY)
        return Project(self._lab, self._source, one_of("destination", name, names))

    def edit(self, replacements: Mapping[str, str], name: str = "") -> None:
        """Replace text in the ported copy: in `name`, else in the script, else wherever it is."""
        self._folder()
        if texts := self._copy.replace(replacements, name, self.script):
            with self._new_port() as (folder, _):
                for file, text in texts.items():
                    as_ported = read_text(folder / file)[0] if (folder / file).is_file() else ""
                    project_views.by_hand(file, as_ported, text)

    def _where(self, on: str | None) -> tuple[str, str]:
        """The target and the mode of a run."""
        is_portable = self._to == destination.ANY
        allowed = (*targets.REHEARSABLE, "cpu") if is_portable else (self._to,)
        usual = self._lab.target if is_portable else self._to
        target = one_of("device for this copy", on or usual, allowed)
        if target == self._lab.target:
            return target, self._lab.mode
        return target, "hardware" if target == "cpu" else "rehearsal"

    def _run(
        self, folder: Path, words: list[str], seconds: int, ranks: int, target: str, mode: str
    ) -> dict[str, Any] | None:
        """Run the script in that folder, show its last lines, and return the report on a card."""
        lines: collections.deque[str] = collections.deque(maxlen=_LAST_LINES + 1)
        with tempfile.TemporaryDirectory(prefix="labutils-notes-") as temporary:
            if target == "cpu":
                variables = {settings.TARGET: "", targets.AUTOLOAD: "0"}
            else:
                variables = report.variables(target, Path(temporary), folder, self.script)
            if mode == "rehearsal":
                variables |= settings.environment(target, ranks, Path(temporary))
                variables |= {settings.GROWS: "1", targets.AUTOLOAD: "1"}
            if self._to == destination.ANY:
                variables[destination.MODULE.upper()] = target
            # `folder` is alone in a temporary folder, so a path such as ../data is safe too.
            home = Path(os.path.expanduser("~"))
            protection = protected.ProtectedRun(Path(temporary), home, confined_to=folder.parent)
            variables |= protection.variables()
            variables["TMPDIR"] = tempfile.mkdtemp(dir=folder.parent)
            argv = command.program(self.script, ranks=ranks if ranks > 1 else None) + words
            child = Child("", argv, variables, has_ranks=ranks > 1, folder=folder)
            done, _ = self._lab._watched(child, lines.append, limit=seconds)
            if len(lines) > _LAST_LINES:
                lines[0] = "...\n"
            print(*lines, sep="", end="")
            if done.timed_out:
                print(f"(stopped after {seconds} s)")
            for line in protected.describe(protection.finish()):
                print(line)
            if target == "cpu":
                print(f"Exit status {done.status}. A run on the CPU gets no verdict.")
                return None
            error = notes.last_error("".join(lines))
            ending = verdict.Ending(done.status, done.timed_out, error)
            return joining.joined(target, mode, Path(temporary), folder, self.script, ending)

    def rehearse(
        self,
        arguments: str = "",
        seconds: int = 120,
        *,
        ported: bool = True,
        ranks: int = 1,
        on: str | None = None,
    ) -> None:
        """Run the copy, on the card if the lesson has one. Stop it after `seconds`."""
        if type(ranks) is not int or not 1 <= ranks <= _MOST_RANKS:
            raise BadInput(f"ranks must be a whole number from 1 to {_MOST_RANKS}, not {ranks!r}.")
        words, (target, mode) = shell.split(arguments), self._where(on)
        launcher = f"torchrun --nproc-per-node={ranks}" if ranks > 1 else "python"
        which, line = "ported" if ported else "original", shlex.join([self.script, *words])
        # Each run has a copy to itself, so that what it writes is never taken for its source.
        source = self._source
        if ported:
            source = Source(self._folder() / self.script, self._folder(), source.label)
        with source.copied(self._workspace, self._source.root.name) as folder:
            print(f"[{target}, {mode}] {which} $ {launcher} {line}", flush=True)
            files_run = hashes(folder) if ported else {}
            linked.mirror_linked_folders(folder, self._source.root)
            seen = self._run(folder, words, seconds, ranks, target, mode)
        if seen:
            print(f"Verdict: {seen['verdict']}. {printable(seen['reasons'][0])}")
            if tip := sheet.tip(seen["reasons"][0], ranks, bool(self._source.project)):
                print(tip)
            if ported:
                _last_runs[self._copy.folder / self.script] = files_run, seen

    def _report(self) -> dict[str, Any]:
        """Of the ported copy as it is now. An edit makes the last run's out of date."""
        folder = self._folder()
        files_run, seen = _last_runs.get(folder / self.script, (None, {}))
        if files_run == hashes(folder):
            return seen
        return {
            **joining.unfinished(*self._where(None)),
            "reasons": ["This version has not been run. Run the cell with rehearse()."],
        }

    def sheet(self) -> bool:
        """Show the go or no-go sheet for the ported copy as it is now. True means go."""
        run = self._report()
        # `labutils run` gives the last verdict. On a team's script, they want their own target's.
        if self.is_sample or self._to == self._lab.target:
            record.add(
                "verdicts", script=self.script, verdict=run["verdict"], reasons=run["reasons"]
            )
        sheet.show(self._folder(), self.script, self._scan(self._folder()), run)
        return run["verdict"] == verdict.GO

    def operators(self) -> None:
        """Show the operators of the last rehearsal, and what the vendor's lists say of each."""
        project_views.operators(self._report())

    def save(self, folder: str) -> None:
        """Copy the ported files to a folder that holds no other work."""
        out = store.FIRST_FOLDER / files.expand_user(folder)
        saving.to_folder(porting.Result(self._to), self._folder(), out)
        print(f"Saved in {folder}.")
