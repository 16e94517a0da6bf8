"""The one diff view, with and without line numbers."""

from labutils.course.views.display import AMBER, CLEAR, GREEN, RED, diff_lines, render_diff

OLD = "a\nb\nc\nd\ne\nf\n"
NEW = "A\nb\nc\nd\ne\nf\ng\n"


def test_a_short_diff_has_context_and_a_long_one_has_none():
    assert render_diff("t", OLD, NEW).text.split("\n") == ["t", "-a", "+A", " b", "", " f", "+g"]
    long = render_diff("t", OLD, OLD + "new\n" * 13)
    assert long.text.split("\n") == ["t", *["+new"] * 13]


def test_a_note_follows_the_change_to_its_line_or_else_comes_last():
    notes = [(1, "on a"), (9, "past the end")]
    assert list(diff_lines(OLD, NEW, 1, numbered=True, notes=notes)) == [
        (RED, "  1     - a"),
        (GREEN, "      1 + A"),
        (AMBER, "on a"),
        (CLEAR, "  2   2   b"),
        (CLEAR, "  ⋮"),
        (CLEAR, "  6   6   f"),
        (GREEN, "      7 + g"),
        (AMBER, "past the end"),
    ]
