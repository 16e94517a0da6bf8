"""Run a child process to its end, or end it and everything that it started."""

import codecs
import contextlib
import io
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NoReturn

import psutil

from labutils.system import watchdog

MAX_OUTPUT_CHARACTERS = 1 << 20
"""Characters of a child's output, from its end. `on_line` gets all of it."""
_POLL_SECONDS = 0.2
_STOP_SIGNALS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
_FORWARDED_SIGNALS = (*_STOP_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
_KEYBOARD_SIGNALS = (signal.SIGINT, signal.SIGQUIT)


@dataclass(frozen=True)
class Finished:
    status: int
    output: str
    """Standard output and standard error, in the order that they were written."""
    timed_out: bool
    was_signalled: bool = False
    """A signal asked a child in the terminal to stop."""


class Interrupted(KeyboardInterrupt):
    """A signal asked this process to stop."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def interrupt_on_signals() -> None:
    """Treat a closed terminal and `kill` as Ctrl-C, so that every `with` block tidies up."""
    tidying_until = 0.0

    def interrupt(number: int, frame: object) -> None:
        nonlocal tidying_until
        if time.monotonic() > tidying_until:  # a closing terminal sends two, and people press twice
            tidying_until = time.monotonic() + watchdog.KILL_TIMEOUT_SECONDS
            raise Interrupted(number)

    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as `nohup` asks
            signal.signal(number, interrupt)


@contextlib.contextmanager
def defer_signals() -> Iterator[Callable[[], bool]]:
    """Delay Ctrl-C, `kill` and a closed terminal until the block ends.

    Gives a function that says whether one has come. The caller must then stop by itself.
    """
    held = {number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN}

    def take() -> bool:
        return bool(held & signal.sigpending()) and bool(signal.sigwait(held))

    before = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield take
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def end_tree(root: psutil.Process) -> None:
    """Kill a process that we started with `psutil.Popen`, and its descendants.

    Unlike an id, the object knows when its process has ended and another has taken the id.
    """
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [*root.children(recursive=True), root]:
            with contextlib.suppress(psutil.Error):
                process.kill()


class _Output:
    """A child's output as it arrives: passed on by the line, and its end kept."""

    def __init__(self, pipe: IO[bytes], on_line: Callable[[str], None]) -> None:
        self.kept = ""
        self.is_open = True
        self._pipe, self._on_line, self._unfinished = pipe, on_line, ""
        utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)

    def read(self, seconds: float) -> bool:
        """Wait that long for more. False if none came."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._pipe, selectors.EVENT_READ)
            if not selector.select(seconds):
                return False
        content = os.read(self._pipe.fileno(), 1 << 16)
        self.is_open = bool(content)
        text = self._decoder.decode(content, final=not content)
        self.kept = (self.kept + text)[-MAX_OUTPUT_CHARACTERS:]
        *lines, self._unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._on_line(f"{line}\n")
        if len(self._unfinished) > MAX_OUTPUT_CHARACTERS:
            self.flush()
        return self.is_open

    def flush(self) -> None:
        rest, self._unfinished = self._unfinished, ""
        if rest:
            self._on_line(rest)


def run(
    command: Sequence[str],
    *,
    timeout: float,
    variables: Mapping[str, str] | None = None,
    inherit: bool = True,
    folder: Path | None = None,
    on_line: Callable[[str], None] = lambda line: None,
    stop: threading.Event | None = None,
) -> Finished:
    """Returns even if the child is stuck in a driver for good.

    Nothing that the child started outlives the call, or this process.

    `variables` add to ours, or without `inherit` replace them. Setting `stop`, from another
    thread, ends the child early.
    """
    inherited = os.environ if inherit else {}
    settings = {**inherited, "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", **(variables or {})}
    deadline, timed_out = time.monotonic() + timeout, False
    with contextlib.ExitStack() as stack:
        with watchdog.guard_job() as marks:
            child = subprocess.Popen(
                command,
                cwd=folder,
                env={**settings, **marks},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            stack.callback(_end_group, child)
            assert child.stdout is not None
            output = _Output(stack.enter_context(child.stdout), on_line)
            while _is_running(child) and not timed_out and not (stop and stop.is_set()):
                if output.is_open:
                    output.read(_POLL_SECONDS)
                else:
                    time.sleep(0.01)
                timed_out = time.monotonic() > deadline and _is_running(child)
        deadline = time.monotonic() + watchdog.KILL_TIMEOUT_SECONDS
        while output.read(0) and time.monotonic() < deadline:
            pass
    output.flush()
    status = -signal.SIGKILL if child.returncode is None else child.returncode
    return Finished(status, output.kept, timed_out)


def _is_running(child: subprocess.Popen[bytes]) -> bool:
    """Unlike `poll`, this does not reap the child, so no other process can take its id."""
    try:
        process = psutil.Process(child.pid)
        # The first thread is a zombie as soon as it ends. The status is known when all have.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def _end_group(child: subprocess.Popen[bytes]) -> None:
    """For a child, or an orphan of its group, that cleared its variables and so lost the mark."""
    if signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN:  # or the system has freed the id
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    with contextlib.suppress(subprocess.TimeoutExpired):
        child.wait(_POLL_SECONDS)


def _wait_for_signal(numbers: set[signal.Signals]) -> tuple[int, bool]:
    """Return it, and whether the terminal sent it, to the child as well as to this process."""
    if not hasattr(signal, "sigwaitinfo"):
        return signal.sigwait(numbers), False
    received = signal.sigwaitinfo(numbers)
    return received.si_signo, received.si_signo in _KEYBOARD_SIGNALS and not received.si_pid


def run_in_terminal(command: Sequence[str], variables: Mapping[str, str]) -> Finished:
    """Run a child with our own input, output and signals. Those signals stay blocked afterwards."""
    forwarded = {n for n in _FORWARDED_SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
    awaited = {*forwarded, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # if it is ignored, no status is kept
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.posix_spawn(
        command[0], list(command), {**os.environ, **variables}, setsigmask=before
    )
    was_signalled = False
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        number, has_reached_child = _wait_for_signal(awaited)
        was_signalled = was_signalled or number in _STOP_SIGNALS
        if number in forwarded and not has_reached_child:
            os.kill(child, number)
    status = os.waitstatus_to_exitcode(ended[1])
    # The signal may have gone to the child alone.
    was_signalled = was_signalled or -status in _STOP_SIGNALS or status - 128 in _STOP_SIGNALS
    return Finished(status, "", timed_out=False, was_signalled=was_signalled)


def exit_like(status: int) -> NoReturn:
    """End this process as a child ended: with its status, or by its signal."""
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    sys.exit(status)
