"""What `compare` returns, and how it looks."""

import base64
import io
import math
from dataclasses import dataclass, field
from html import escape

from labutils.system.enums import StrEnum

_MAX_ROWS = 12
_COLUMNS = ("module", "compared", "error", "allowed", "result")
Shape = tuple[int, ...] | None


class CauseKind(StrEnum):
    MODE = "mode"  # training against evaluation
    SETTING = "setting"
    WEIGHTS = "weights"
    EXCEPTION = "exception"
    DROPOUT = "dropout"
    LAYER_TYPE = "layer type"
    MISSING_OUTPUT = "missing output"
    STATISTICS = "running statistics"
    CODE = "code"
    LOSS = "loss"
    FROZEN_WEIGHT = "frozen weight"
    BACKWARD = "backward"
    OPTIMIZER = "optimizer"
    NOT_FINITE = "not finite"
    NOT_RUN = "not run"
    ROUNDING = "rounding"


_HEADINGS = {
    CauseKind.OPTIMIZER: "The optimizers differ",
    CauseKind.NOT_FINITE: "Unknown: both models give NaN or Inf",
    CauseKind.NOT_RUN: "Unknown: the models differ in a part that did not run",
    CauseKind.ROUNDING: "Unknown: rounding is too large",
}
_GREEN, _AMBER, _RED = "rgba(46,160,67,0.2)", "rgba(210,153,34,0.2)", "rgba(248,81,73,0.2)"


def format_name(name: str | None) -> str:
    return repr(name) if name else "the model itself"


def format_names(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    shown = ", ".join(map(format_name, names[:4]))
    return f"{shown} and {len(names) - 4} more" if len(names) > 4 else shown


def format_shape(shape: Shape) -> str:
    return "none" if shape is None else "x".join(map(str, shape)) or "scalar"


def _render_cell(text: str, detail: str) -> str:
    """A long name may wrap after a dot, so that the table fits beside the editor."""
    return f"{escape(text).replace('.', '.<wbr>')}<br><small>{escape(detail)}</small>"


@dataclass(frozen=True)
class ComparisonRow:
    """One comparison: of a call's outputs, a gradient, or a weight's move."""

    name: str
    kind: str
    part: str
    reference_shape: Shape
    candidate_shape: Shape
    gap: float
    """The largest absolute difference."""
    error: float
    """`gap` over the largest magnitude in the reference's tensor."""
    allowed: float
    ok: bool
    unclear: bool
    """It shows neither agreement nor a fault, as when rounding is too large or both give NaN."""

    @property
    def shapes(self) -> str:
        words = map(format_shape, (self.reference_shape, self.candidate_shape))
        return " against ".join(dict.fromkeys(words))


@dataclass(frozen=True)
class Divergence:
    name: str | None
    """The module to blame. With None, the answer is unknown."""
    class_name: str
    row: ComparisonRow
    """Where it first shows, which may be inside the module that is to blame."""
    cause_kind: CauseKind
    cause: str


@dataclass(frozen=True, repr=False)
class Comparison:
    reference: str
    candidate: str
    """What each ran on, such as `PyTorch on hpu (rehearsal)`."""
    rows: list[ComparisonRow]
    notes: list[str]
    divergence: Divergence | None
    not_run: list[str] = field(default_factory=list)
    """The reference's outermost modules that these inputs did not reach."""

    @property
    def ok(self) -> bool:
        return self.divergence is None

    @property
    def first_divergence(self) -> str | None:
        """The module's name in the reference. The model itself is named ""."""
        return self.divergence.name if self.divergence else None

    @property
    def cause(self) -> str | None:
        return self.divergence.cause if self.divergence else None

    def __bool__(self) -> bool:
        return self.ok

    def _format_lines(self) -> list[str]:
        sides = f"Candidate: {self.candidate}. Reference: {self.reference}"
        if found := self.divergence:
            row = found.row
            blame = f"First divergence: {format_name(found.name)} ({found.class_name})"
            lines = [_HEADINGS.get(found.cause_kind, blame), found.cause]
            numbers = f": shape {row.shapes}, error {row.error:.1e}, allowed {row.allowed:.0e}"
            if row.shapes == "none" or found.cause_kind is CauseKind.NOT_FINITE:
                numbers = ""
            lines.append(f"Seen in {format_name(row.name)}, {row.part}{numbers}. {sides}.")
        else:
            largest = max(row.error for row in self.rows if row.error <= row.allowed)
            count = f"{len(self.rows)} comparisons" if len(self.rows) > 1 else "1 comparison"
            heading = "The models agree" + (" where they ran" if self.not_run else "")
            lines = [heading, f"{count}, largest error {largest:.1e}. {sides}."]
        return lines + [f"Note: {note}" for note in self.notes]

    def __repr__(self) -> str:
        return "\n".join(self._format_lines())

    def _format_table(self) -> str:
        place = self.rows.index(self.divergence.row) if self.divergence else len(self.rows)
        start = max(0, min(place - _MAX_ROWS * 2 // 3, len(self.rows) - _MAX_ROWS))
        lines = [f"<tr>{''.join(f'<th>{column}</th>' for column in _COLUMNS)}</tr>"]
        for number, row in enumerate(self.rows[start : start + _MAX_ROWS], start):
            status = "differs" if not row.ok else "ok" if row.error <= row.allowed else "other form"
            status = "unknown" if row.unclear else status
            module = _render_cell(row.name or "(the model)", row.kind)
            numbers = f"{row.error:.1e}", f"{row.allowed:.0e}"
            cells = module, _render_cell(row.part, row.shapes), *numbers, status
            tint = f' style="background-color:{_RED}"' if number == place else ""
            lines.append(f"<tr{tint}>{''.join(f'<td>{c}</td>' for c in cells)}</tr>")
        table = f"<table>{''.join(lines)}</table>"
        if len(self.rows) > _MAX_ROWS:
            table += f"<p>Rows {start + 1} to {start + _MAX_ROWS} of {len(self.rows)}. "
            table += "All rows are in <code>.rows</code>.</p>"
        return table

    def _repr_html_(self) -> str:
        tint = _GREEN if self.ok else _AMBER if self.first_divergence is None else _RED
        heading, *rest = map(escape, self._format_lines())
        return (
            f'<div style="background-color:{tint};padding:8px 12px">'
            f"<b>{heading}</b><br>{'<br>'.join(rest)}</div>{self._format_table()}"
            '<img alt="The error of each comparison, in order" src="data:image/png;base64,'
            f'{base64.b64encode(self._repr_png_()).decode()}">'
        )

    def _repr_png_(self) -> bytes:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(6.2, 2.6), dpi=90, layout="constrained", facecolor="white")
        plot = figure.subplots()
        top = max([1.0, *(row.error for row in self.rows if math.isfinite(row.error))]) * 3
        heights = [min(row.error, top) for row in self.rows]
        places = range(len(self.rows))
        colours = ["#0072B2" if row.ok else "#D55E00" for row in self.rows]
        plot.plot(heights, color="#BBBBBB", linewidth=1, zorder=1)
        plot.scatter(places, heights, c=colours, s=24 if len(heights) < 60 else 8, zorder=2)
        limits = [row.allowed for row in self.rows]
        plot.step(places, limits, "k--", where="mid", linewidth=1, label="allowed")
        plot.set_yscale("symlog", linthresh=1e-8)  # a log scale that can show an exact zero
        ticks = places[:: math.ceil(len(places) / 13)]
        names = [self.rows[i].name[-22:].replace("$", r"\$") or "(the model)" for i in ticks]
        plot.set_xticks(ticks, names, rotation=30, ha="right", fontsize=8)
        plot.set_yticks([0, 1e-6, 1e-4, 1e-2, 1])
        plot.set(ylabel="error", ylim=(-5e-9, top * 3))
        plot.spines[["top", "right"]].set_visible(False)
        plot.legend(frameon=False, loc="upper left")
        image = io.BytesIO()
        figure.savefig(image, format="png", metadata={"Software": None})
        return image.getvalue()
