"""# TRANSITION: use `broken_machines.CASES`."""

from labutils.course.views import broken_machines

CASES = [
    {"target": case.target, "complaint": case.complaint, **case.changes}
    for case in broken_machines.CASES
]
