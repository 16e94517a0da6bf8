"""Lesson 06's number formats, and its widget."""

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from labutils.course.views import precision
from labutils.errors import BadInput


@given(st.floats(width=32), st.sampled_from(["float32", "float16", "bfloat16"]))
@example(65519.0, "float16")
@example(65520.0, "float16")
@example(2.0**-25, "float16")
def test_rounding_is_pytorch_s(number, name):
    wanted = torch.tensor(number).to(getattr(torch, name)).item()
    np.testing.assert_equal(float(precision.round_to_format(number, name)), wanted)


def test_the_formats_that_pytorch_lacks():
    assert precision.round_to_format([1 + 2**-10, 1 + 2**-12, 2.0**100], "TF32").tolist() == [
        1 + 2**-10,
        1,
        2.0**100,
    ]
    saturated = precision.round_to_format([1e6, -np.inf, np.nan], "float16, saturating")
    assert saturated.tolist() == [65504, -65504, 0]


def open_widget(x):
    """Return the box and the slider for x, the box for the change, and the table."""
    number, share, table = precision.build_widget(x).children
    return *number.children, share.children[0], table


def test_moving_the_sliders_shows_what_is_lost():
    _, slider, share, table = open_widget(1.0)
    assert table.value.count("rounded away") == 1  # bfloat16
    share.value = 1e-5
    assert table.value.count("rounded away") == 4
    slider.value, share.value = 1e5, 0.5
    assert "overflow" in table.value and "saturated" in table.value and "65504" in table.value
    slider.value = 1e-9
    assert table.value.count("underflows") == 2
    with pytest.raises(BadInput, match="from 1e-12"):
        precision.build_widget(0)


def test_a_typed_number_stays_when_the_browser_moves_the_slider_to_a_step():
    box, slider, _, table = open_widget(1.0)
    box.value = 65504
    assert slider.value == 65504
    slider.value = 10**4.8
    assert box.value == 65504 and "x = 65504," in table.value
    slider.value = 10**4.9
    assert box.value == 79400


def test_a_sum_that_rounds_down_to_the_largest_number_is_no_overflow():
    _, _, share, table = open_widget(65504)
    share.value = 15 / 65504
    assert "overflow" not in table.value and "saturated" not in table.value
    share.value = 17 / 65504
    assert "overflow" in table.value and "saturated" in table.value
