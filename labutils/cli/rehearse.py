"""The command that runs a script on a rehearsal device."""

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from labutils.errors import BadInput, require_choice
from labutils.system import files

if TYPE_CHECKING:
    from labutils.run.record import RunRecord


def _print(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        os.write(2, text.encode(errors="replace"))


def _write_empty_report(path: Path, target: str) -> None:
    """Write it before the run: to fail early, and so that a crash leaves no old report."""
    from labutils.run import report
    from labutils.run.verdict import ReasonKind
    from labutils.targets import Mode

    empty = report.make_empty_report(target, Mode.REHEARSAL, ReasonKind.UNFINISHED)
    try:
        if path.exists() and not path.is_file():
            raise BadInput("It is not a file.")
        if path.exists() and path.stat().st_size:
            files.read(path, findings=list, cannot_tell=list)
        files.write(path, report.to_json(empty, scrub=str))
    except BadInput:
        raise BadInput(f"{path} exists, and is not a report. Choose another --report.") from None
    except OSError as error:
        raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from None


def _give_verdict(record: "RunRecord", path: Path | None, arguments: Sequence[str]) -> bool:
    """Write and print the report. Return True for a go."""
    from labutils.doctor.privacy import Scrubber
    from labutils.run import report
    from labutils.run.verdict import Verdict

    judged = report.make_report(record)
    if path:
        scrubber = Scrubber(os.environ, [shlex.join(arguments)])
        files.write(path, report.to_json(judged, scrubber.scrub))
    _print(report.format_summary(judged))
    return judged.verdict is Verdict.GO


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--as", "target", required=True, metavar="hpu|npu", help="The card to play.")
@click.option(
    "--nproc", type=click.IntRange(1, 16), metavar="N", help="Start N ranks with torchrun."
)
@click.option(
    "--cards",
    type=click.IntRange(1, 16),
    metavar="N",
    help="Cards in the imagined machine. Default: one for each rank or spawned process.",
)
@click.option(
    "--memory",
    type=click.FloatRange(0.001, 4096),
    metavar="GIB",
    help="Each card's memory. Default: 96 for hpu, 64 for npu.",
)
@click.option(
    "--report",
    type=Path,
    metavar="FILE",
    help="Give a verdict, and say which lines need a look; also as JSON in FILE.",
)
@click.option("--strict", is_flag=True, help="Give a verdict, and exit 1 unless it is a go.")
@click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module's name, as for Python.")
@click.argument("script")
@click.argument("arguments", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED)
def rehearse(
    target: str,
    nproc: int | None,
    cards: int | None,
    memory: float | None,
    report: Path | None,
    strict: bool,
    is_module: bool,
    script: str,
    arguments: tuple[str, ...],
) -> None:
    """Run SCRIPT, or a notebook, on a stand-in for the card, whose arithmetic is the CPU's.

    A file that the script overwrites or removes is kept in .labutils-kept. But this is no sandbox:
    the script can do whatever it could under plain Python.
    """
    from labutils import targets
    from labutils.rehearsal import settings
    from labutils.run import notebook, process
    from labutils.run.probes import Probe
    from labutils.run.protection.supervisor import describe_kept_files
    from labutils.run.spec import Protection, RehearsedMachine, RunSpec
    from labutils.system import children

    if not is_module:
        click.Path(exists=True, dir_okay=False).convert(script, None, None)
    if memory is not None and math.isnan(memory):
        raise click.BadParameter("it is not a number.", param_hint="--memory")
    require_choice("rehearsal target", target, targets.REHEARSABLE)
    settings.require_torch()
    click.echo(f"[rehearsal] {target} on the CPU: no time or memory figure is a card's", err=True)
    if not is_module and notebook.is_notebook(script):
        notebook.read_cells(Path(script))
    if report:
        _write_empty_report(report, target)

    spec = RunSpec(
        [*process.make_command(script, is_module, nproc), *arguments],
        Path.cwd(),
        target,
        RehearsedMachine(target, cards or nproc or 1, grows=not cards, gibibytes=memory),
        script=script,
        probes=frozenset([Probe.VERDICT] if strict or report else []),
        protection=Protection(Path.cwd()),
        uses_terminal=True,
    )
    record = process.run(spec)
    try:
        is_go = bool(spec.probes) and _give_verdict(record, report, arguments)
    finally:
        _print("".join(f"[rehearsal] {line}\n" for line in describe_kept_files(record.kept_files)))
    if strict:
        sys.exit(0 if is_go else 1)
    children.exit_like(record.status)
