"""# TRANSITION: use `broken_machines`."""

import msgspec

from labutils.course.views import broken_machines

CASES = msgspec.to_builtins(broken_machines.CASES)
patient = broken_machines.get_machine
judge = broken_machines.check_guess
widget = broken_machines.build_widget


def sheet(number: int) -> str:
    return patient(number).description
