"""The `labutils` command: arguments and printing only. Imports are late, to keep `--help` quick."""

import sys
from pathlib import Path
from typing import Any

import click

from labutils.errors import BadInput, LabError, one_of


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except LabError as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2 if isinstance(error, BadInput) else 1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="beyond-cuda")
def main() -> None:
    """Beyond CUDA: take a PyTorch script to Intel Gaudi and Huawei Ascend."""


@main.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def lab(folder: Path | None) -> None:
    """Open lesson 00 in JupyterLab.

    With DIR, first copy the lessons there. A file that is already there is left as it is.
    """
    from labutils.course import jupyter

    jupyter.open_lab(folder)


@main.command()
@click.option("--target", required=True, metavar="cpu|cuda|hpu|npu")
@click.option("--mode", default="auto", metavar="auto|hardware|rehearsal", show_default=True)
@click.option("--lesson", "lessons", multiple=True, metavar="NN", help="Only this one. Repeatable.")
@click.option(
    "-p",
    "--parameter",
    "parameters",
    multiple=True,
    nargs=2,
    metavar="NAME VALUE",
    help="Set a lesson parameter. VALUE is read as YAML.",
)
@click.option("--out", required=True, metavar="DIR", type=click.Path(path_type=Path))
def run(
    target: str,
    mode: str,
    lessons: tuple[str, ...],
    parameters: tuple[tuple[str, str], ...],
    out: Path,
) -> None:
    """Execute a target's lessons; leave the notebooks and results.json in DIR."""
    from labutils.course import plan, progress, runner

    chosen = plan.make(target, mode, lessons, parameters)
    try:
        with progress.Bar(chosen) as bar:
            passed = runner.run(chosen, out, bar)
    except KeyboardInterrupt:
        click.echo(f"Interrupted. What had finished is in {out / runner.RESULTS}", err=True)
        sys.exit(130)
    click.echo(f"Results: {out / runner.RESULTS}")
    sys.exit(0 if passed else 1)


@main.command(context_settings={"allow_interspersed_args": False})
@click.option("--as", "target", required=True, metavar="hpu|npu", help="The card to play.")
@click.option(
    "--nproc", type=click.IntRange(1, 16), metavar="N", help="Start N ranks with torchrun."
)
@click.option(
    "--cards",
    type=click.IntRange(1, 16),
    metavar="N",
    help="Cards in the imagined machine. Default: one, or one for each rank.",
)
@click.argument("script", type=click.Path(exists=True, dir_okay=False))
@click.argument("arguments", metavar="[ARG]...", nargs=-1, type=click.UNPROCESSED)
def rehearse(
    target: str, nproc: int | None, cards: int | None, script: str, arguments: tuple[str, ...]
) -> None:
    """Run SCRIPT on a stand-in for the card, whose memory and arithmetic are the CPU's.

    This is no sandbox: the script can do whatever it could under plain Python.
    """
    from labutils import rehearsal, targets
    from labutils.rehearsal import command

    one_of("rehearsal target", target, targets.REHEARSABLE)
    rehearsal.require_torch()
    click.echo(f"[rehearsal] {target} on the CPU: no time or memory figure is a card's", err=True)
    command.rehearse(target, script, arguments, nproc, cards or nproc or 1)
