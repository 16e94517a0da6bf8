"""Run a child process to its end, or end it and everything that it started."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    """Standard output and standard error, in the order that they were written."""
    timed_out: bool


def end_tree(pid: int) -> None:
    """Kill a process that we started, with its descendants: ranks leave their parent's group."""
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()


def run(
    command: Sequence[str],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    folder: Path | None = None,
    on_line: Callable[[str], None] = lambda line: None,
) -> Finished:
    lines: list[str] = []
    timed_out = threading.Event()
    with subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as child:

        def end() -> None:
            if child.poll() is None:
                end_tree(child.pid)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)  # orphans, which may hold the pipe open

        def expire() -> None:
            timed_out.set()
            end()

        timer = threading.Timer(timeout, expire)
        timer.start()
        try:
            assert child.stdout is not None
            for line in child.stdout:
                lines.append(line)
                on_line(line)
            child.wait()
        finally:
            timer.cancel()
            end()
    return Finished(child.returncode, "".join(lines), timed_out.is_set())
