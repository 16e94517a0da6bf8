"""The commands that run a script: `rehearse` on a stand-in, and `record` on this machine."""

import contextlib
import math
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from labutils.errors import BadInput, require_choice
from labutils.system import files

if TYPE_CHECKING:
    from labutils.run.record import RunRecord
    from labutils.run.spec import RealMachine, RehearsedMachine
    from labutils.run.trace import Recording
    from labutils.run.verdict import Judgement
    from labutils.targets import Mode

F = TypeVar("F", bound=Callable[..., None])


@dataclass(frozen=True)
class _RunOptions:
    """What both commands take."""

    nproc: int | None
    steps: int | None
    against: Path | None
    report: Path | None
    strict: bool
    is_module: bool
    script: str
    arguments: tuple[str, ...]


_SHARED_PARAMETERS = [
    click.option(
        "--nproc", type=click.IntRange(1, 16), metavar="N", help="Start N ranks with torchrun."
    ),
    click.option(
        "--steps",
        type=click.IntRange(1),
        metavar="N",
        help="Stop the script after N optimizer steps, and give a verdict.",
    ),
    click.option(
        "--against",
        type=Path,
        metavar="FILE",
        help="Compare the run with the one in FILE, an earlier report, and give a verdict.",
    ),
    click.option(
        "--report",
        type=Path,
        metavar="FILE",
        help="Give a verdict, list the lines to check, and save both as JSON in FILE.",
    ),
    click.option(
        "--strict", is_flag=True, help="Give a verdict, and exit with 1 unless it is a go."
    ),
    click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as in `python -m`."),
    click.argument("script"),
    click.argument("arguments", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED),
]


def _add_shared_parameters(command: F) -> F:
    for add in reversed(_SHARED_PARAMETERS):
        command = add(command)
    return command


def _print(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        os.write(2, text.encode(errors="replace"))


def _write_report(path: Path, judged: "Judgement", options: _RunOptions) -> None:
    from labutils.doctor.privacy import Scrubber
    from labutils.run import report
    from labutils.run.stored import Command

    script = f"-m {options.script}" if options.is_module else options.script
    arguments = shlex.join(options.arguments)
    command = Command(script, arguments, options.nproc, options.steps, bool(options.against))
    files.write(path, report.to_json(judged, command, Scrubber(os.environ, [arguments]).scrub))


def _write_empty_report(path: Path, options: _RunOptions, target: str, mode: "Mode") -> None:
    """Write it before the run: to fail early, and so that a crash leaves no old report."""
    from labutils.run import report
    from labutils.run.reasons import ReasonKind

    empty = report.judge_no_run(target, mode, ReasonKind.UNFINISHED)
    try:
        if path.exists() and not path.is_file():
            raise BadInput("It is not a file.")
        if path.exists() and path.stat().st_size:
            files.read(path, findings=list, cannot_tell=list)
        _write_report(path, empty, options)
    except BadInput:
        raise BadInput(f"{path} exists, and is not a report. Choose another --report.") from None
    except OSError as error:
        raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from None


def _check_inputs(options: _RunOptions) -> "Recording | None":
    """Refuse what is wrong before anything is written. Return the original's run."""
    from labutils.run import notebook

    if not options.is_module:
        click.Path(exists=True, dir_okay=False).convert(options.script, None, None)
        if notebook.is_notebook(options.script):
            notebook.read_cells(Path(options.script))
    if not options.against:
        return None
    from labutils.run import report

    original = report.load_recording(options.against)
    if options.report and options.report.exists() and options.report.samefile(options.against):
        raise BadInput(f"--report would replace the original's run in {options.against}.")
    return original


def _give_verdict(record: "RunRecord", options: _RunOptions, original: "Recording | None") -> bool:
    """Write and print the report. Return True for a go."""
    from labutils.run import report
    from labutils.run.reasons import Verdict

    judged = report.judge(record, original)
    if options.report:
        _write_report(options.report, judged, options)
    _print(report.format_summary(judged))
    return judged.verdict is Verdict.GO


def _run(
    options: _RunOptions, target: str, machine: "RealMachine | RehearsedMachine", banner: str
) -> NoReturn:
    from labutils.run import process
    from labutils.run.probes import Probe
    from labutils.run.protection.supervisor import describe_kept_files
    from labutils.run.spec import Protection, RealMachine, RunSpec
    from labutils.system import children
    from labutils.targets import Mode

    mode = Mode.HARDWARE if isinstance(machine, RealMachine) else Mode.REHEARSAL
    original = _check_inputs(options)
    if options.report:
        _write_empty_report(options.report, options, target, mode)
    click.echo(f"[{mode}] {banner}", err=True)
    if late := [
        word for word in options.arguments if word in ("--against", "--report", "--strict")
    ]:
        click.echo(f"[{mode}] {late[0]} comes after the script, so the script gets it.", err=True)
    is_judged = mode is Mode.HARDWARE or any(
        [options.strict, options.report, options.steps, original]
    )
    command = process.make_command(options.script, options.is_module, options.nproc)
    spec = RunSpec(
        [*command, *options.arguments],
        Path.cwd(),
        target,
        machine,
        script=options.script,
        probes=frozenset([Probe.VERDICT] if is_judged else []),
        steps=options.steps,
        protection=Protection(Path.cwd()),
        uses_terminal=True,
    )
    record = process.run(spec)
    try:
        is_go = is_judged and _give_verdict(record, options, original)
    finally:
        _print("".join(f"[{mode}] {line}\n" for line in describe_kept_files(record.kept_files)))
    if options.strict:
        sys.exit(0 if is_go else 1)
    children.exit_like(record.status)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--as", "target", required=True, metavar="hpu|npu", help="The card to simulate.")
@click.option(
    "--cards",
    type=click.IntRange(1, 16),
    metavar="N",
    help="How many cards to simulate. Default: one for each rank or spawned process.",
)
@click.option(
    "--memory",
    type=click.FloatRange(0.001, 4096),
    metavar="GIB",
    help="Each card's memory. Default: 96 for hpu, 64 for npu.",
)
@_add_shared_parameters
def rehearse(target: str, cards: int | None, memory: float | None, **shared: Any) -> None:
    """Run SCRIPT, or a notebook, on a stand-in: a simulated card that computes on the CPU.

    Each file that the script overwrites or removes is backed up in .labutils-kept. But this is not
    a sandbox: the script can do anything that it can do under plain Python.
    """
    from labutils import targets
    from labutils.rehearsal import settings
    from labutils.run.spec import RehearsedMachine

    if memory is not None and math.isnan(memory):
        raise click.BadParameter("it is not a number.", param_hint="--memory")
    require_choice("rehearsal target", target, targets.REHEARSABLE)
    settings.require_torch()
    options = _RunOptions(**shared)
    machine = RehearsedMachine(target, cards or options.nproc or 1, not cards, memory)
    banner = f"{target} is simulated on the CPU: a real card's time and memory use will differ"
    _run(options, target, machine, banner)


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--as",
    "target",
    metavar="cuda|hpu|npu|cpu",
    help="The device that the script should use. Default: this machine's card, or else the CPU.",
)
@_add_shared_parameters
def record(target: str | None, **shared: Any) -> None:
    """Run SCRIPT, or a notebook, on this machine, and give a verdict on the run.

    Record the original with --report, and then compare its port with --against. Each file that the
    script overwrites or removes is backed up in .labutils-kept.
    """
    from labutils import doctor, targets
    from labutils.run.spec import RealMachine

    name = targets.get(target or doctor.detect_target() or "cpu").name
    banner = f"recording a run on {name}: the measurements slow it down, so do not time it"
    _run(_RunOptions(**shared), name, RealMachine(), banner)
