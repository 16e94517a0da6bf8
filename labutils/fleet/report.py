"""`labutils report`: the lessons' runs on several machines, after the plan if there is one."""

import base64
import contextlib
import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2

from labutils.course.views import figures
from labutils.errors import BadInput
from labutils.fleet import notebook, output_folder, results, scrubbing
from labutils.fleet.results import LessonResult, LessonStatus, RunResults
from labutils.plan import page
from labutils.plan.summary import Inputs
from labutils.targets import Mode

_KILLED = "the run was killed, or was still going when this folder was copied"


@dataclass
class RunFolder:
    """A folder that `labutils run` wrote, and so a column of the report."""

    name: str
    path: Path
    run: RunResults
    is_running: bool
    lessons: dict[str, LessonResult] = field(default_factory=dict)
    failures: dict[str, list[notebook.ExecutedCell]] = field(default_factory=dict)

    def locate_notebook(self, lesson_name: str) -> Path:
        return self.path / f"{Path(lesson_name).name}.ipynb"


def read_folder(path: Path) -> RunFolder:
    """Read a run and scrub it again, since an earlier release stored its text unscrubbed."""
    is_running = output_folder.is_locked(path)  # first: a run may end while we read
    run = results.load(path)
    folder = RunFolder(path.resolve().name, path, run, is_running)
    for stored in run.lessons:
        scrubber = scrubbing.make_scrubber(run.parameters, stored.name)
        lesson = folder.lessons[stored.name] = scrubbing.scrub_value(stored, scrubber)
        if lesson.status is LessonStatus.FAILED:
            # If the notebook is damaged, the stored reason still stands.
            with contextlib.suppress(BadInput, KeyError, TypeError, AttributeError):
                executed = notebook.read_scrubbed(folder.locate_notebook(lesson.name), scrubber)
                cells = notebook.list_cells_to_failure(executed)
                # With no error and no verdict, the last cell was stopped or its kernel died.
                if cells and (cells[-1].error or not lesson.verdict):
                    folder.failures[lesson.name] = cells
                    # The page gives the cell's number itself.
                    lesson.reason = cells[-1].error or lesson.reason
        elif lesson.status is LessonStatus.PENDING:
            lesson.status = lesson.status if is_running else LessonStatus.NOT_RUN
            lesson.reason = "the run is still going" if is_running else _KILLED
    run.parameters = scrubbing.scrub_value(run.parameters, scrubbing.make_scrubber(run.parameters))
    return folder


def _plot_losses(name: str, folders: list[RunFolder]) -> tuple[str, list[tuple[str, ...]]] | None:
    """Plot a lesson's first training run on each machine. Return the PNG in base64, and a legend.

    The page draws the legend, since the figure's font has no Chinese.
    """
    trained = [folder for folder in folders if name in folder.lessons and folder.lessons[name].runs]
    if not trained:
        return None
    figure, plot = figures.make_figure(2.8)
    legend: list[tuple[str, ...]] = []
    for i, folder in enumerate(trained):
        lesson = folder.lessons[name]
        colour = figures.COLOURS[i % len(figures.COLOURS)]
        style = "solid" if lesson.mode is Mode.HARDWARE else "dashed"
        losses = [math.nan if loss is None else loss for loss in lesson.runs[0].losses]
        width = max(1, 3 - i)  # correct runs lie on top of each other
        plot.plot(losses, color=colour, linestyle=style, linewidth=width)
        legend.append((colour, style, f"{folder.name}: {lesson.target} ({lesson.mode})"))
    plot.set(xlabel="step", ylabel="loss")
    return base64.b64encode(figures.render_png(figure)).decode(), legend


def _render_folders(folders: list[RunFolder], damaged: list[str], out: Path) -> str:
    uses = Counter(folder.name for folder in folders)
    for folder in folders:
        if uses[folder.name] > 1:
            folder.name = str(folder.path)
    names = sorted({name for folder in folders for name in folder.lessons})
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, trim_blocks=True, lstrip_blocks=True).render(
        folders=folders,
        damaged=damaged,
        names=names,
        modes={lesson.mode for folder in folders for lesson in folder.lessons.values()},
        plots={name: plot for name in names if (plot := _plot_losses(name, folders))},
        relative=lambda path: os.path.relpath(path, out.parent),
    )


def write_report(paths: Sequence[Path], out: Path) -> list[str]:
    """Write the page, and return a message for each input that could not be read."""
    folders, inputs, damaged = [], Inputs(), []
    for path in dict.fromkeys(paths):
        try:
            if os.path.isfile(path) or (path.suffix == ".json" and not os.path.isdir(path)):
                inputs.add_file(path)
            else:
                folders.append(read_folder(path))
        except BadInput as error:
            damaged.append(str(error))
    if inputs.scans or inputs.runs:
        body = page.render_plan(inputs, damaged)
        if folders:
            body += _render_folders(folders, [], out)
        page.save_page(page.TITLE, body, out)
    elif folders:
        page.save_page("Beyond CUDA: runs", _render_folders(folders, damaged, out), out)
    else:
        raise BadInput("\n".join(["None of these holds a readable scan or run.", *damaged]))
    return damaged
