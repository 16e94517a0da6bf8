"""The commands that scan and port the reader's code."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from labutils.errors import BadInput
from labutils.system.text import format_count, join_to_one_line

if TYPE_CHECKING:
    from labutils.plan.jobs import Job
    from labutils.porting import ScanResult
    from labutils.porting.stored import PlainVersion, StoredFinding, StoredScan

_COLOURS = {"safe": "green", "review": "yellow", "manual": "red", "+": "green", "-": "red"}


def _describe_size(job: "Job") -> str:
    size = f"{format_count(len(job.findings), 'finding')} in {format_count(len(job.files), 'file')}"
    return size if job.edits_python else f"{size}, no edit to the program's Python"


def _format_jobs(jobs: list["Job"]) -> str:
    lines = []
    for number, job in enumerate(jobs, 1):
        label = click.style("Blocker: ", fg="red", bold=True) if job.is_blocker else ""
        title = join_to_one_line(job.title)
        lines.append(f"{number:>3}. {label}{title} ({_describe_size(job)})\n")
    return "".join(["Jobs:\n", *lines, "\n"]) if jobs else ""


def _format_places(findings: Iterable["StoredFinding"]) -> Iterator[str]:
    """Name each plain version once, under the first place that it applies to."""
    from labutils.porting.finding import place

    named: set[PlainVersion] = set()
    for found in findings:
        yield f"    {place(found.path, found.line, found.cell)}: {found.code[:100]}"
        yield from (f"      {one.describe()}" for one in found.plain_versions if one not in named)
        named.update(found.plain_versions)


def _format_findings(findings: Iterable["StoredFinding"]) -> str:
    """Give each explanation once, and under it the places that it applies to."""
    groups: dict[tuple[str, str, bool, str, str], list[StoredFinding]] = {}
    for found in sorted(findings, key=lambda f: (f.fix != "manual", not f.silent)):
        key = (found.fix, found.rule, found.silent, found.message, found.shared_remedy)
        groups.setdefault(key, []).append(found)
    lines = []
    for (level, rule, silent, message, remedy), group in groups.items():
        label = click.style(f"{level}: {rule}", fg=_COLOURS[level], bold=True)
        lines += [f"{label} (raises no error)" if silent else label]
        texts = [f"  {message}", f"  {remedy}", f"  Source: {group[0].source}"]
        texts += _format_places(group)
        lines += [*map(join_to_one_line, texts), ""]
    return "".join(f"{line}\n" for line in lines)


def _format_plan(jobs: list["Job"]) -> str:
    """The list of jobs, and then each job's findings."""
    parts = [_format_jobs(jobs)]
    for number, job in enumerate(jobs, 1):
        heading = click.style(join_to_one_line(f"== {number}. {job.title}"), bold=True)
        parts.append(f"{heading}\n{_format_findings(job.findings)}")
    return "".join(parts)


def _finish(result: "ScanResult", has_failed: bool) -> NoReturn:
    links = [
        f"{link}: a link out of the project; give its path to read it" for link in result.links
    ]
    for remark in [*links, *map(str, result.problems)]:
        click.echo(join_to_one_line(remark), err=True)
    sys.exit(2 if not result.files else 1 if has_failed else 0)


def _print_diff(result: "ScanResult") -> None:
    if sys.stdout.isatty():
        for line in result.diff():
            click.secho(join_to_one_line(line.rstrip("\r\n")), fg=_COLOURS.get(line[0]))
    else:
        sys.stdout.buffer.writelines(result.patch())
        sys.stdout.flush()


def _format_remainder(result: "ScanResult") -> str:
    """Say what the count of findings does not cover."""
    text = f" Waived: {len(result.waived)}." if result.waived else ""
    if result.problems:
        text += f" Refused: {len(result.problems)}."
    if kinds := [f"{count} {kind}" for kind, count in (+result.unread).most_common()]:
        text += "\n" + join_to_one_line(f"Not read, by kind: {', '.join(kinds)}.")
    if named := result.unread_mentions:
        more = f", and {len(named) - 3} more" if named[3:] else ""
        text += "\n" + join_to_one_line(
            f"Of those, these mention CUDA: {', '.join(named[:3])}{more}."
        )
    return text


def _format_total(result: "ScanResult") -> str:
    from labutils.porting.catalogue import Level

    levels = Counter(finding.level for finding in result.findings)
    files_read = format_count(result.files, "file")
    if levels:
        split = ", ".join(f"{levels[level]} {level}" for level in Level)
        return f"{format_count(levels.total(), 'finding')} in {files_read} read: {split}."
    if result.problems:
        return "Unknown: not every file could be read, and the others have no finding."
    if result.unread_mentions:
        return f"Nothing was found in {files_read} read. Some that mention CUDA were not read."
    return f"0 findings in {files_read} read."


def _to_json(result: "ScanResult", scan: "StoredScan", new: list["StoredFinding"] | None) -> str:
    from labutils.plan.jobs import group_into_jobs
    from labutils.system import files

    jobs = group_into_jobs(scan.findings)
    job_ids = {finding: job.id for job in jobs for finding in job.findings}
    content = {
        "format": files.FORMAT,
        **asdict(scan),
        "jobs": [
            {
                "id": job.id,
                "title": job.title,
                "blocker": job.is_blocker,
                "edits_python": job.edits_python,
                "findings": len(job.findings),
                "files": job.files,
                "remedy": job.remedy,
            }
            for job in jobs
        ],
        "findings": [{**asdict(finding), "job": job_ids[finding]} for finding in scan.findings],
        "new": None if new is None else list(map(asdict, new)),
        "errors": [vars(problem) for problem in result.problems],
        "not_read": +result.unread,
        "not_read_naming_cuda": result.unread_mentions,
    }
    return json.dumps(content)


_exclude = click.option(
    "--exclude",
    metavar="PATTERN",
    multiple=True,
    help="Leave out the files and folders that match, such as tests or 'docs/*.py'.",
)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=Path)
@click.option("--to", required=True, metavar="hpu|npu|any|mindspore")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@_exclude
@click.option(
    "--fail-on",
    type=click.Choice(["any", "manual"]),
    default="any",
    help="Which findings cause exit status 1. The default is any.",
)
@click.option(
    "--baseline",
    metavar="FILE",
    type=Path,
    help="The output of an earlier --json. Only newer findings are listed, or cause a failure.",
)
def scan(
    paths: tuple[Path, ...],
    to: str,
    as_json: bool,
    exclude: tuple[str, ...],
    fail_on: str,
    baseline: Path | None,
) -> None:
    """List what depends on CUDA. The code is never executed.

    To waive (ignore) a finding, end its line with `# labutils: ignore[RULE]`.
    """
    from labutils import porting
    from labutils.plan.baseline import Baseline
    from labutils.plan.jobs import group_into_jobs
    from labutils.porting.stored import load_scan

    earlier = baseline and load_scan(baseline)
    result = porting.scan(paths, to, exclude)
    stored = result.to_stored()
    findings, has_errors, remark = stored.findings, bool(result.problems), ""
    if earlier:
        known = Baseline(earlier, stored)
        findings, has_errors = known.list_new_findings(), known.has_new_errors()
        remark = f" New since the baseline: {len(findings)}."
    if as_json:
        click.echo(_to_json(result, stored, findings if earlier else None))
    else:
        click.echo(_format_plan(group_into_jobs(findings)), nl=False)
        click.echo(f"{_format_total(result)}{remark}{_format_remainder(result)}")
    failing = [finding for finding in findings if fail_on in ("any", finding.fix)]
    _finish(result, has_errors or bool(failing))


@click.command()
@click.argument("path", type=Path)
@click.option("--to", required=True, metavar="hpu|npu|any")
@click.option("--out", metavar="DIR", type=Path, help="Write a ported copy here.")
@click.option("--write", is_flag=True, help="Change the files in place.")
@_exclude
def port(path: Path, to: str, out: Path | None, write: bool, exclude: tuple[str, ...]) -> None:
    """Apply the safe and review fixes, and list the findings that you must fix by hand.

    `--to any` gives one code base for CUDA, Gaudi and Ascend. Without --out or --write it prints a
    diff, and changes nothing. The code is never executed.
    """
    from labutils import porting
    from labutils.plan.jobs import group_into_jobs
    from labutils.porting import destination, saving

    if out and write:
        raise BadInput("Give --out or --write, not both.")
    with saving.lock_project(path) if write and path.exists() else contextlib.nullcontext():
        result = porting.port(path, to, out, exclude)
        if write:
            saving.write_in_place(result)
        elif out and result.files:
            saving.write_copy(result, path, out)
        else:
            _print_diff(result)

    # Beside a diff, this goes to standard error, so that the diff can be piped to `patch`.
    listed = [finding for finding in result.to_stored().findings if finding.fix != "safe"]
    summary = _format_jobs([job for job in group_into_jobs(listed) if not job.is_automatic])
    summary += _format_findings(listed)
    where = "changed in place" if write else f"changed in {out}" if out else "would change"
    fixes = format_count(len(result.findings) - len(result.manual), "finding")
    summary += f"{format_count(len(result.changed), 'file')} {where}, for {fixes}. "
    summary += f"Manual: {len(result.manual)}.{_format_remainder(result)}"
    if result.changed:
        summary += f"\n{destination.get(to).next_step}"
    click.echo(summary, err=not (write or out))
    _finish(result, bool(result.manual or result.problems))
