"""A script's exception, as a run records it."""

from labutils.run.errors import convert_exception


def test_colour_codes_are_not_part_of_the_message():
    error = convert_exception(ValueError("You have \x1b[1mtwo options\x1b[0m."))
    assert error.message == "You have two options."
