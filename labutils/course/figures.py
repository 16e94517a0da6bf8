"""The lessons' figures, in one style. They are PNGs on white, which every viewer shows."""

import io
from collections.abc import Mapping
from typing import Any

from IPython.display import display

from labutils import targets
from labutils.parity.curves import Run
from labutils.profiling import host

# Okabe and Ito's colours, which stay distinct with colour blindness.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#56B4E9", "#D55E00")
_BLUE, _ORANGE, _GREEN, _SKY, _VERMILION = _COLOURS
_GREY = "#BBBBBB"


def _figure(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Any, Any]:
    from matplotlib.figure import Figure  # slow, and not every lesson draws

    figure = Figure(figsize=(8.5, height), dpi=90, layout="constrained", facecolor="white")
    axes = figure.subplots(rows, columns, **options)
    for plot in figure.axes:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _show(figure: Any, description: str) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    bundle = {"image/png": png.getvalue(), "text/plain": f"Figure: {description}"}
    display(bundle, raw=True, metadata={"image/png": {"alt": description}})


def stacks() -> None:
    figure, plot = _figure(3.8)
    cards = [target for target in reversed(targets.TARGETS.values()) if target.stack]

    def box(x: float, y: float, width: float, text: str, colour: str) -> None:
        plot.barh(y, width - 0.06, 0.84, x + 0.03, color=colour, alpha=0.3)
        plot.text(x + width / 2, y, text, ha="center", va="center")

    box(0, 0, len(cards), "your model, data and training loop", _GREY)
    for x, target in enumerate(cards):
        plot.text(x + 0.5, -0.7, f'{target.title}: "{target.name}"', ha="center", weight="bold")
        for y, part in enumerate(target.stack, 1):
            box(x, y, 1, part, _COLOURS[x])
    boundary = targets.LAYERS.index("Driver") + 0.5
    plot.axhline(boundary, color="black", linestyle="--", linewidth=1)
    plot.text(len(cards) + 0.03, boundary - 0.15, "↑ the image", va="bottom")
    plot.text(len(cards) + 0.03, boundary + 0.15, "↓ the host", va="top")
    plot.set_yticks(range(len(targets.LAYERS) + 1), ["Script", *targets.LAYERS])
    plot.set(xticks=[], xlim=(0, len(cards) + 0.5), ylim=(len(targets.LAYERS) + 0.5, -1.1))
    plot.tick_params(length=0)
    plot.spines[:].set_visible(False)
    _show(figure, "the three stacks, from the script down to the card")


def _curves(plot: Any, runs: Mapping[str, Run]) -> None:
    for i, (name, run) in enumerate(runs.items()):
        label = f"{name}: {run.label}"
        plot.plot(
            run.losses, color=_COLOURS[i % len(_COLOURS)], linewidth=1.2 if i else 3, label=label
        )
    plot.set(xlabel="step", ylabel="loss")
    plot.legend(frameon=False)


def losses(runs: Mapping[str, Run]) -> None:
    figure, plot = _figure(2.8)
    _curves(plot, runs)
    _show(figure, f"loss by step for {' and '.join(runs)}")


def agreement(run: Run, reference: Run, gaps: list[float], allowed: float) -> None:
    figure, (left, right) = _figure(2.8, columns=2)
    _curves(left, {"reference": reference, "this run": run})
    right.plot(gaps, color=_ORANGE, label="gap to the reference")
    right.axhline(allowed, color="black", linestyle="--", linewidth=1, label="allowed")
    right.set_yscale("symlog", linthresh=1e-8)  # a log scale that can show an exact zero
    top = min(max(allowed, *gaps), 100) * 100  # room for the legend; a gap may be infinite
    right.set(xlabel="step", ylim=(-3e-9, top))
    right.legend(frameon=False, ncols=2, loc="upper center")
    _show(figure, "both loss curves, and the gap between them")


def profiles(named: Mapping[str, host.Profile], target: str) -> None:
    figure, (timeline, mean) = _figure(2.9 + 0.8 * len(named), rows=2)
    shades = (_VERMILION, _SKY, _BLUE, _GREEN, _ORANGE, _GREY)  # the two faults are the warm ones
    colours = dict(zip([*host.PHASES, host.BETWEEN], shades, strict=True))
    for y, profile in enumerate(named.values()):
        shown = profile.steps[:3]
        timeline.barh(y, shown[-1].end / 1000, 0.6, color=_GREY)
        for span in profile.phases:
            if span.end <= shown[-1].end:
                width = (span.end - span.start) / 1000
                timeline.barh(y, width, 0.6, span.start / 1000, color=colours[span.name])
        timeline.vlines([step.end / 1000 for step in shown], y - 0.42, y + 0.42, color="black")
        left = 0.0
        for phase, width in profile.milliseconds().items():
            mean.barh(y, width, 0.6, left, color=colours[phase], label=None if y else phase)
            left += width
    for plot, label in ((timeline, "the first three steps"), (mean, "the mean step")):
        plot.set_yticks(range(len(named)), list(named))
        plot.set(xlabel=f"{label}, ms", ylim=(len(named) - 0.5, -0.5))
    rehearsed = any(profile.rehearsal for profile in named.values())
    where = "rehearsal: the CPU's times, not a card's" if rehearsed else "hardware"
    figure.suptitle(f"The host's time on {target} ({where})", fontsize=11)
    figure.legend(loc="outside lower center", ncols=len(colours), frameon=False, fontsize=9)
    _show(figure, "a timeline of three steps, and the mean step by phase")
