"""`labutils rehearse`: become the Python that runs the reader's script."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from labutils import launch, rehearsal


def rehearse(
    target: str, script: str, arguments: Sequence[str], ranks: int | None, cards: int
) -> NoReturn:
    """Replace this process, so that signals, input and the exit status are plain Python's."""
    locks = Path(tempfile.mkdtemp(prefix="labutils-cards-"))
    variables = {**rehearsal.environment(target, cards, locks), rehearsal.OWNER: str(os.getpid())}
    program = [sys.executable] if ranks is None else launch.torchrun(f"--nproc-per-node={ranks}")
    os.execve(sys.executable, [*program, "--", script, *arguments], {**os.environ, **variables})
