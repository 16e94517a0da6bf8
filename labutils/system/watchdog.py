"""End the processes of a job, however the process that started them ends.

A killed process cannot tidy up, and ranks leave their launcher's session, so neither a signal
handler nor a process group is enough. Instead, every process of a job inherits an environment
variable that marks it. A watchdog in a session of its own waits on a pipe from the job's owner.
If the pipe closes without a word, the owner is dead, and the watchdog ends the marked processes.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

KILL_TIMEOUT_SECONDS = 5
"""Seconds to wait for a killed process, which may be stuck in a driver for good."""
_IS_WATCHDOG = "LABUTILS_WATCHDOG"
# A shell does the waiting, so that a watchdog that is never needed costs no Python.
_WAIT_THEN_RUN = 'read -r word || exec "$@"'


def _has_variable(process: psutil.Process, name: str) -> bool:
    try:
        return name in process.environ()
    except (psutil.Error, OSError):  # it has ended, or is another user's
        return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _find_members(mark: str, since: float) -> set[psutil.Process]:
    """The marked processes and their descendants, which may have cleared their variables."""
    found: set[psutil.Process] = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process not in found and process.create_time() >= since:
                if _has_variable(process, mark):
                    found.add(process)
                    found.update(process.children(recursive=True))
    # The watchdog of a job within this one has yet to remove that job's folder.
    return {process for process in found if not _has_variable(process, _IS_WATCHDOG)}


def _end_job(mark: str, since: float, folder: str) -> None:
    killed: set[psutil.Process] = set()
    while fresh := _find_members(mark, since) - killed:  # one may start another in the meantime
        for process in fresh:
            with contextlib.suppress(psutil.Error):
                process.kill()  # psutil first checks that the id has not passed to another process
        killed |= fresh
    deadline = time.monotonic() + KILL_TIMEOUT_SECONDS
    while any(map(_is_alive, killed)) and time.monotonic() < deadline:
        time.sleep(0.01)
    if folder:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def guard_job(folder: Path | None = None) -> Iterator[dict[str, str]]:
    """Give the variables that mark a job's processes. Start each process with them.

    When the block ends, or this process dies, they are killed and `folder` is removed.
    """
    mark = f"LABUTILS_JOB_{os.urandom(8).hex()}"
    to_remove = str(folder.absolute()) if folder else ""
    # Without our own variables, the watchdog neither rehearses nor belongs to an outer job.
    plain = {name: value for name, value in os.environ.items() if not name.startswith("LABUTILS_")}
    with subprocess.Popen(
        ["/bin/sh", "-c", _WAIT_THEN_RUN, "watchdog", sys.executable, __file__, mark, to_remove],
        cwd="/",
        env={**plain, _IS_WATCHDOG: "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        since = psutil.Process(watchdog.pid).create_time()
        try:
            # SPT_NOENV keeps the library setproctitle from writing over the mark.
            yield {mark: "1", "SPT_NOENV": "1"}
        finally:
            _end_job(mark, since, to_remove)
            watchdog.communicate(b"done\n")


if __name__ == "__main__":
    _end_job(sys.argv[1], psutil.Process().create_time(), sys.argv[2])
