"""The command that reads a profiler's trace."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click


@contextlib.contextmanager
def _show_progress(path: Path) -> Iterator[Callable[[float], None]]:
    if not sys.stderr.isatty():
        yield lambda part: None
        return
    from rich import console, markup, progress

    with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task(markup.escape(path.name), total=1)
        yield lambda part: bar.update(task, completed=part)


@click.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.argument("other", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def profile(path: Path, other: Path | None, as_json: bool) -> None:
    """Say where the time went in a trace, and with OTHER, what changed from PATH to it.

    Each is a trace from PyTorch, torch_npu or MindSpore, plain or gzipped, or its folder.
    """
    from labutils.profiling import report, summary, trace
    from labutils.system import files

    summaries = []
    for each in filter(None, (path, other)):
        with _show_progress(each) as progress:
            summaries.append(summary.summarize(trace.read(each, progress)))
    if as_json:
        result = {"format": files.FORMAT, **dataclasses.asdict(summaries[0])}
        result["other"] = dataclasses.asdict(summaries[1]) if other else None
        result["changes"] = dataclasses.asdict(summary.compare(*summaries)) if other else None
        click.echo(json.dumps(result, indent=1))
    else:
        changed = [report.format_changes(*summaries)] if other else []
        click.echo("\n\n\n".join([*map(report.format_summary, summaries), *changed]))
