"""Translate a launch line, and run the real launchers on loopback. See docs/launch.md."""

import sys

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
FULL_REPORT = "LABUTILS_TORCHRUN_REPORT"
"""With this variable set, a failed job ends in torchrun's own long report, and not our one line."""


def make_torchrun_command(*arguments: str) -> list[str]:
    """Return the command for `torchrun` on this machine alone, on a free loopback port."""
    return [sys.executable, "-m", "labutils.launch.loopback", *arguments]
