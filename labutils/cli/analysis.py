"""The commands that only read: a machine, a log, a launch line, and a profiler's trace."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import click

from labutils.errors import BadInput, require_choice
from labutils.system import files

_as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _print_json(**content: object) -> None:
    click.echo(json.dumps({"format": files.FORMAT, **content}, indent=1))


@click.command()
@click.option(
    "--require",
    metavar="T",
    help="Exit with 1 unless a computation works on T: cpu, cuda, hpu, npu or mindspore.",
)
@click.option(
    "--smi",
    "pasted",
    metavar="FILE",
    help="Read saved output of nvidia-smi, hl-smi or npu-smi info. Use - for standard input.",
)
@click.option(
    "--timeout",
    type=click.IntRange(1, 86400),
    metavar="SECONDS",
    help="The time limit for each test computation. Default: 180, or 60 if no card is found.",
)
@_as_json
def doctor(require: str | None, pasted: str | None, timeout: int | None, as_json: bool) -> None:
    """Find the layer that fails between each card and PyTorch, and show how to fix it.

    This command changes nothing on the machine.
    """
    from labutils import targets
    from labutils.doctor import ROOT, diagnosis, machine, report, status_table
    from labutils.system import paste

    if pasted is not None:
        if require is not None:
            raise BadInput(
                "--require tests this machine, and --smi reads saved output. Give only one."
            )
        table = status_table.read_status_table(paste.stream(pasted), paste.describe_source(pasted))
        if as_json:
            _print_json(cards=table.cards, **asdict(table))
        else:
            click.echo(report.format_status_table(table))
        return

    required = [] if require is None else [require_choice("target", require, targets.STACKS)]
    names = required if required and not as_json else targets.STACKS
    found = diagnosis.diagnose(machine.Machine(ROOT), names, required=required, timeout=timeout)
    if as_json:
        by_target = {
            name: {
                "usable": one.usable,
                "state": one.state,
                "cards": one.cards,
                "failed_layer": one.failed.name if one.failed else None,
                "layers": [
                    {"name": x.name, "status": x.status, "detail": x.detail, "fix": x.fix}
                    for x in one.layers
                ],
            }
            for name, one in found.items()
        }
        _print_json(targets=by_target)
    else:
        click.echo(report.format_diagnoses(found.values()))
    if not all(found[name].usable for name in required):
        raise SystemExit(1)


@click.command()
@click.argument("file", metavar="FILE|-")
@click.option(
    "--all", "everything", is_flag=True, help="Show all matches, not only the best three."
)
@_as_json
def explain(file: str, everything: bool, as_json: bool) -> None:
    """Find the first real error in a traceback or a log, and give its likely causes.

    Exits 1 when nothing matches.
    """
    from labutils.explain.explanation import explain_log, format_explanation
    from labutils.system import paste

    found = explain_log(paste.stream(file), paste.describe_source(file))
    if as_json:
        _print_json(**asdict(found))
        if not found.matches:
            click.echo(format_explanation(found), err=True)
    else:
        click.echo(format_explanation(found, None if everything else 3))
    if not found.matches:
        raise SystemExit(1)


@click.command()
@click.option(
    "--to",
    "target",
    required=True,
    metavar="hpu|npu|mindspore|any",
    help="The target to translate for.",
)
@_as_json
@click.argument("command")
def launch(target: str, as_json: bool, command: str) -> None:
    """Translate a CUDA launch command for the target, and print it. It is never run.

    COMMAND is the whole line in quotes, with its variables: torchrun, accelerate launch,
    deepspeed, mpirun, srun, uv run, or any other program. Use single quotes to keep $VARIABLES.

    The exit status is 1 if the result is sure to fail on the target, and 2 if there is no result.
    """
    from labutils.launch.translate import translate

    result = translate(command, target)
    if as_json:
        _print_json(env=result.env, argv=result.argv, notes=result.notes, failures=result.failures)
    else:
        click.echo(str(result), color=True)  # or click would strip escape codes out of an argument
        for note in result.notes:
            click.echo(f"note: {note}", err=True)
    for failure in result.failures:
        click.echo(f"will fail: {failure}", err=True)
    sys.exit(1 if result.failures else 0)


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.argument("other", type=click.Path(exists=True, path_type=Path), required=False)
@_as_json
def profile(path: Path, other: Path | None, as_json: bool) -> None:
    """Show how the time in a trace was spent. With OTHER, show what changed from PATH to OTHER.

    Each path is a trace from PyTorch, torch_npu or MindSpore, plain or gzipped, or its folder.
    """
    from labutils.profiling import report, summary, trace

    def summarize(file: Path) -> summary.TraceSummary:
        if not sys.stderr.isatty():
            return summary.summarize(trace.read(file))
        from rich import console, markup, progress

        with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task(markup.escape(file.name), total=1)
            recorded = trace.read(file, lambda part: bar.update(task, completed=part))
            return summary.summarize(recorded)

    summaries = [summarize(file) for file in (path, other) if file]
    if as_json:
        _print_json(
            **asdict(summaries[0]),
            other=asdict(summaries[1]) if other else None,
            changes=asdict(summary.compare(*summaries)) if other else None,
        )
    else:
        changed = [report.format_changes(*summaries)] if other else []
        click.echo("\n\n\n".join([*map(report.format_summary, summaries), *changed]))
