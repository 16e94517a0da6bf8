"""The command that runs a script on a rehearsal device."""

import math
from pathlib import Path

import click

from labutils.errors import one_of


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
    from labutils.rehearsal import command, settings

    if not is_module:
        click.Path(exists=True, dir_okay=False).convert(script, None, None)
    if memory is not None and math.isnan(memory):
        raise click.BadParameter("it is not a number.", param_hint="--memory")
    one_of("rehearsal target", target, targets.REHEARSABLE)
    settings.require_torch()
    click.echo(f"[rehearsal] {target} on the CPU: no time or memory figure is a card's", err=True)
    command.rehearse(
        command.Request(target, script, arguments, is_module, nproc, cards, memory, report, strict)
    )
