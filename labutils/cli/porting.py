"""The commands that scan and port the reader's code."""

import contextlib
import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from labutils.errors import BadInput
from labutils.system.text import format_count, join_to_one_line

if TYPE_CHECKING:
    from labutils.porting import ScanResult
    from labutils.porting.finding import Finding

_COLOURS = {"safe": "green", "review": "yellow", "manual": "red", "+": "green", "-": "red"}


def _format_findings(findings: Iterable["Finding"]) -> str:
    """Give each explanation once, and under it the places that it applies to."""
    groups: dict[tuple[str, str, bool, str, str], list[Finding]] = {}
    for found in sorted(findings, key=lambda f: (f.level != "manual", not f.silent)):
        key = (found.level, found.rule, found.silent, found.message, found.remedy)
        groups.setdefault(key, []).append(found)
    lines = []
    for (level, rule, silent, message, remedy), group in groups.items():
        label = click.style(f"{level}: {rule}", fg=_COLOURS[level], bold=True)
        lines += [f"{label} (raises no error)" if silent else label]
        texts = [f"  {message}", f"  {remedy}", f"  Source: {group[0].source}"]
        texts += [f"    {found.place}: {found.code[:100]}" for found in group]
        lines += [*map(join_to_one_line, texts), ""]
    return "".join(f"{line}\n" for line in lines)


def _finish(result: "ScanResult", work_left: bool) -> NoReturn:
    links = [f"{link}: a link out of the project; name it to have it read" for link in result.links]
    for remark in [*links, *map(str, result.problems)]:
        click.echo(join_to_one_line(remark), err=True)
    sys.exit(2 if not result.files else 1 if work_left or result.problems else 0)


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
        text += f" Could not be read: {len(result.problems)}."
    if kinds := [f"{count} {kind}" for kind, count in (+result.unread).most_common()]:
        text += "\n" + join_to_one_line(f"Not read, by kind: {', '.join(kinds)}.")
    return text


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
    help="Which findings make the exit status 1. The default is any.",
)
def scan(
    paths: tuple[Path, ...], to: str, as_json: bool, exclude: tuple[str, ...], fail_on: str
) -> None:
    """List what depends on CUDA. The code is never executed.

    To waive a finding, end its line with `# labutils: ignore[RULE]`.
    """
    from labutils import porting
    from labutils.porting.catalogue import Level
    from labutils.system import files

    result = porting.scan(paths, to, exclude)
    if as_json:
        content = {
            "format": files.FORMAT,
            "target": to,
            "files": result.files,
            "findings": [finding.to_json() for finding in result.findings],
            "waived": [finding.to_json() for finding in result.waived],
            "errors": [vars(problem) for problem in result.problems],
            "not_read": +result.unread,
        }
        click.echo(json.dumps(content))
    else:
        levels = Counter(finding.level for finding in result.findings)
        split = ", ".join(f"{levels[level]} {level}" for level in Level)
        click.echo(_format_findings(result.findings), nl=False)
        files_read = format_count(result.files, "file")
        total = f"{format_count(levels.total(), 'finding')} in {files_read} read"
        if levels:
            total += f": {split}"
        elif result.problems:
            total = "Unknown: not every file could be read, and the others have no finding"
        click.echo(f"{total}.{_format_remainder(result)}")
    _finish(result, bool(result.manual if fail_on == "manual" else result.findings))


@click.command()
@click.argument("path", type=Path)
@click.option("--to", required=True, metavar="hpu|npu|any")
@click.option("--out", metavar="DIR", type=Path, help="Write a ported copy here.")
@click.option("--write", is_flag=True, help="Change the files in place.")
@_exclude
def port(path: Path, to: str, out: Path | None, write: bool, exclude: tuple[str, ...]) -> None:
    """Apply the safe and review fixes, and list what is manual.

    `--to any` gives one code base for CUDA, Gaudi and Ascend. Without --out or --write it prints a
    diff, and changes nothing. The code is never executed.
    """
    from labutils import porting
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
    summary = _format_findings(f for f in result.findings if f.level != "safe")
    where = "changed in place" if write else f"changed in {out}" if out else "would change"
    fixes = format_count(len(result.findings) - len(result.manual), "finding")
    summary += f"{format_count(len(result.changed), 'file')} {where}, for {fixes}. "
    summary += f"Manual: {len(result.manual)}.{_format_remainder(result)}"
    if result.changed:
        summary += f"\n{destination.get(to).next_step}"
    click.echo(summary, err=not (write or out))
    _finish(result, bool(result.manual))
