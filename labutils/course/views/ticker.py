"""# TRANSITION: use `status_line.StatusLine`."""

from labutils.course.views import status_line

Ticker = status_line.StatusLine
