import contextlib
import os
import signal
import subprocess
import sys
import textwrap

import pytest
from hypothesis import settings

from labutils.rehearsal import session

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A job in the background ignores SIGINT, and one under `nohup` SIGHUP. So would its children,
# to which tests send those signals. A handler, unlike an ignored signal, is not inherited.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# A process holds one rehearsal device for good, so test_on_device.py runs these in a child.
collect_ignore = [] if session.get_target() else ["rehearsal/on_device"]


@pytest.fixture
def labutils(tmp_path):
    """Run the command in a scratch folder.

    A script that wants the command signalled makes the folder `signal-NUMBER` there, and waits.
    """

    def run(*arguments, **variables):
        with subprocess.Popen(
            [sys.executable, "-m", "labutils", *map(str, arguments)],
            cwd=tmp_path,
            env={**os.environ, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as command:
            try:
                for _ in range(9000):
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        output = command.communicate(timeout=0.1)
                        return subprocess.CompletedProcess(arguments, command.returncode, *output)
                    for request in tmp_path.glob("signal-*"):
                        request.rmdir()
                        command.send_signal(int(request.name.removeprefix("signal-")))
                pytest.fail(f"{arguments} did not end in 15 minutes.")
            finally:
                command.kill()

    return run


@pytest.fixture
def rehearse(labutils, tmp_path):
    """Run some code under `labutils rehearse`, and by default insist that it succeeds."""

    def run(target, code, *options, status=0, **variables):
        (tmp_path / "script.py").write_text(textwrap.dedent(code))
        done = labutils("rehearse", "--as", target, *options, "script.py", **variables)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run
