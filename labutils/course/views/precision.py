"""What each floating-point format keeps of a number, worked out on the host."""

from dataclasses import dataclass
from html import escape

import ipywidgets
import numpy as np
from numpy.typing import ArrayLike

from labutils.course.views import display, widgets
from labutils.errors import BadInput, require_choice

_HEADINGS = ("format", "sign, exponent, fraction", "x is stored as", "x + change", "the change is")
_SLIDER_POWERS_OF_TEN = (-12, 12)


@dataclass(frozen=True)
class FloatFormat:
    exponent: int
    fraction: int
    saturates: bool = False

    @property
    def largest(self) -> float:
        return (2 - 2.0**-self.fraction) * 2.0 ** (2 ** (self.exponent - 1) - 1)


# HF32 is not here, because we have no source for its layout.
FORMATS = {
    "float32": FloatFormat(8, 23),
    "TF32": FloatFormat(8, 10),
    "bfloat16": FloatFormat(8, 7),
    "float16": FloatFormat(5, 10),
    "float16, saturating": FloatFormat(5, 10, saturates=True),
}


def round_to_format(numbers: ArrayLike, name: str) -> np.ndarray:
    """Return the nearest numbers that the format has, as float64."""
    form, exact = FORMATS[require_choice("format", name, FORMATS)], np.asarray(numbers, np.float64)
    power = np.maximum(np.frexp(exact)[1] - 1, 2 - 2 ** (form.exponent - 1))
    spacing = np.ldexp(1.0, power - form.fraction)
    near = np.rint(exact / spacing) * spacing
    if form.saturates:
        return np.clip(np.where(np.isnan(near), 0, near), -form.largest, form.largest)
    return np.where(np.abs(near) > form.largest, np.copysign(np.inf, near), near)


def _describe_format(name: str, x: float, share: float) -> tuple[str, list[str]]:
    """Return the tint and the cells of a format's row."""
    form = FORMATS[name]
    stored = float(round_to_format(x, name))
    after = float(round_to_format(stored + x * share, name))
    off = abs((after - stored) / (x * share) - 1)
    tint = display.RED
    if stored == 0:
        fate = "lost: x underflows"
    elif x * (1 + share) > form.largest:
        fate = "lost: overflow, with no sign of it" if form.saturates else "lost: overflow"
    elif after == stored:
        fate = "lost: rounded away"
    elif off < 0.01:
        tint, fate = display.GREEN, "kept"
    else:
        tint, fate = display.AMBER, f"off by {off:.0%}"
    bits = f"1, {form.exponent}, {form.fraction}"
    return tint, [name, bits, f"{stored:.8g}", f"{after:.8g}", fate]


def _render_table(x: float, share: float) -> display.Rendered:
    title = f"x = {x:.8g}, and a change of {share:.2g} of it"
    rows = [_describe_format(name, x, share) for name in FORMATS]
    text = [f"{cells[0]:21}{cells[2]:>15}{cells[3]:>15}  {cells[4]}" for _, cells in rows]
    cell = '<{0} style="padding:2px 12px;text-align:right">{1}</{0}>'.format
    html = [f"<tr>{''.join(cell('th', heading) for heading in _HEADINGS)}</tr>"] + [
        f'<tr style="background-color:{tint}">'
        f"{''.join(cell('td', escape(words)) for words in cells)}</tr>"
        for tint, cells in rows
    ]
    table = f"<b>{title}</b><table>{''.join(html)}</table>"
    return display.Rendered(table, "\n".join([title, *text]))


def build_widget(x: float) -> ipywidgets.VBox:
    low, high = _SLIDER_POWERS_OF_TEN
    if not isinstance(x, (int, float)) or not 10.0**low <= x <= 10.0**high:
        raise BadInput(f"The number must be from 1e{low} to 1e{high}, not {x!r}.")
    wide = {"layout": {"width": "36em"}, "readout_format": ".2g"}
    number = ipywidgets.FloatLogSlider(x, min=low, max=high, step=0.1, description="x", **wide)
    share = ipywidgets.FloatLogSlider(1e-3, min=-8, max=0, description="change / x", **wide)
    table = ipywidgets.HTML()

    def update() -> None:
        table.value = _render_table(number.value, share.value).html

    widgets.bind(update, number, share)
    return ipywidgets.VBox([number, share, table])


def show(x: float) -> None:
    widget = build_widget(x)
    html, text = _render_table(x, widget.children[1].value)
    widgets.show(widget, text, html)
