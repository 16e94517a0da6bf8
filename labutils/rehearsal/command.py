"""`labutils rehearse`: run the reader's script, and end as it did."""

import contextlib
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from labutils import launch
from labutils.errors import BadInput
from labutils.rehearsal import notebook, report, settings
from labutils.rehearsal.protection import run as protected
from labutils.system import files, watchdog

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PASSED_ON = (*_STOPS, signal.SIGUSR1, signal.SIGUSR2)
_FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)


@dataclass(frozen=True)
class Request:
    target: str
    script: str
    arguments: Sequence[str] = ()
    is_module: bool = False
    ranks: int | None = None
    cards: int | None = None
    gibibytes: float | None = None
    report_file: Path | None = None
    strict: bool = False


def program(script: str, is_module: bool = False, ranks: int | None = None) -> list[str]:
    """The command that runs a script, a module or a notebook, short of its arguments."""
    python = [sys.executable] if ranks is None else launch.torchrun(f"--nproc-per-node={ranks}")
    if not is_module and not notebook.is_notebook(script):
        return [*python, "--", script]
    words = [script] if is_module else [notebook.__name__, script]
    return [*python, "-m", *words] if ranks is None else [*python, "-m", "--", *words]


def _start_report(path: Path, target: str) -> None:
    """Write an empty report now: to fail before the run, and so that a crash leaves no old one."""
    from labutils.rehearsal.report import joining

    try:
        if path.exists() and not path.is_file():
            raise BadInput("It is not a file.")
        if path.exists() and path.stat().st_size:
            files.read(path, findings=list, cannot_tell=list)
        files.write(path, joining.unfinished(target))
    except BadInput:
        raise BadInput(f"{path} exists, and is not a report. Choose another --report.") from None
    except OSError as error:
        raise BadInput(f"Cannot write the report to {path}: {error.strerror}.") from None


def _next_signal(numbers: set[signal.Signals]) -> tuple[int, bool]:
    """With whether the terminal sent it, to the script as well as to this process."""
    if not hasattr(signal, "sigwaitinfo"):
        return signal.sigwait(numbers), False
    received = signal.sigwaitinfo(numbers)
    return received.si_signo, received.si_signo in _FROM_KEYS and not received.si_pid


def _supervise(command: list[str], variables: dict[str, str]) -> tuple[int, bool]:
    """Run it with our own input, output and signals. Gives its status, and if it was stopped."""
    passed_on = {number for number in _PASSED_ON if signal.getsignal(number) != signal.SIG_IGN}
    awaited = {*passed_on, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # if it is ignored, no status is kept
    before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.posix_spawn(command[0], command, {**os.environ, **variables}, setsigmask=before)
    was_stopped = False
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        number, has_reached_it = _next_signal(awaited)
        was_stopped = was_stopped or number in _STOPS
        if number in passed_on and not has_reached_it:
            os.kill(child, number)
    status = os.waitstatus_to_exitcode(ended[1])
    # The signal may have gone to the script alone.
    return status, was_stopped or -status in _STOPS or status - 128 in _STOPS


def _end_like(status: int) -> NoReturn:
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        signal.raise_signal(-status)
    sys.exit(status)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        os.write(2, text.encode(errors="replace"))


def _scrubbed(content: dict[str, Any], arguments: Sequence[str]) -> dict[str, Any]:
    """The report's file may be shared, and its sentences quote the script's errors."""
    from labutils.doctor.privacy import Scrubber

    scrub = Scrubber(os.environ, [shlex.join(arguments)]).scrub
    findings = [{**found, "message": scrub(found["message"])} for found in content["findings"]]
    return {**content, "reasons": list(map(scrub, content["reasons"])), "findings": findings}


def _conclude(request: Request, notes: Path, status: int, was_stopped: bool) -> bool:
    """Write and print the report. True for a go."""
    from labutils.rehearsal import verdict
    from labutils.rehearsal.report import joining

    ending = verdict.Ending(status, was_stopped)
    content = joining.joined(request.target, "rehearsal", notes, Path.cwd(), request.script, ending)
    if request.report_file:
        files.write(request.report_file, _scrubbed(content, request.arguments))
    _say(joining.summary(content))
    return content["verdict"] == verdict.GO


def rehearse(request: Request) -> NoReturn:
    if not request.is_module and notebook.is_notebook(request.script):
        notebook.read(Path(request.script))
    if request.report_file:
        _start_report(request.report_file, request.target)
    is_watched = request.strict or request.report_file is not None
    folder = Path(tempfile.mkdtemp(prefix="labutils-cards-"))
    with watchdog.job(folder) as marks:
        protection = protected.ProtectedRun(folder, Path.cwd())
        variables = {
            **marks,
            **protection.variables(),
            **settings.environment(request.target, request.cards or request.ranks or 1, folder),
            settings.GROWS: "" if request.cards else "1",
            settings.MEMORY: str(request.gibibytes or ""),
            report.NOTES: "",
        }
        if is_watched:
            variables.update(report.variables(request.target, folder, Path.cwd(), request.script))
        command = program(request.script, request.is_module, request.ranks)
        status, was_stopped = _supervise([*command, *request.arguments], variables)
        try:
            is_go = is_watched and _conclude(request, folder, status, was_stopped)
        finally:
            kept = protected.describe(protection.finish())
            _say("".join(f"[rehearsal] {line}\n" for line in kept))
    if request.strict:
        sys.exit(0 if is_go else 1)
    _end_like(status)
