"""Whatever signal ends a command, its processes and its temporary folders go with it."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from labutils.system import children, watchdog

SIGNALS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGKILL]
# A launcher with a rank in a session of its own, an orphan, and a child with no variables.
LAUNCHER = """import subprocess as s, time
ids = [s.Popen(["sleep", "600"], start_new_session=True).pid]
ids.append(s.Popen(["/bin/sleep", "600"], env={}, start_new_session=True).pid)
orphan = "sleep 600 >/dev/null & echo $!"
ids.append(int(s.check_output(orphan, shell=True, start_new_session=True)))
print(*ids)
time.sleep(600)"""
OWNER = f"""import pathlib, sys, tempfile
from labutils.system import children, watchdog
children.interrupt_on_signals()
with watchdog.guard_job(pathlib.Path(tempfile.mkdtemp())) as marks:
    say = lambda line: print(line, end="", flush=True)
    children.run([sys.executable, "-c", {LAUNCHER!r}], timeout=600, variables=marks, on_line=say)"""


def alive(processes):
    return [process for process in processes if watchdog._is_alive(process)]


def soon(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@contextlib.contextmanager
def started(tmp_path, *arguments, ignoring=None):
    def set_signals():  # a shell's background job would pass on its own
        for number in SIGNALS[:-1]:
            signal.signal(number, signal.SIG_IGN if number == ignoring else signal.SIG_DFL)

    (tmp_path / "tmp").mkdir()
    with psutil.Popen(
        [sys.executable, *arguments],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path / "tmp")},
        stdout=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=set_signals,
    ) as owner:
        try:
            yield owner
        finally:
            children.end_tree(owner)


@pytest.mark.parametrize("number", SIGNALS)
def test_nothing_outlives_its_owner(tmp_path, number):
    with started(tmp_path, "-c", OWNER) as owner:
        ranks = [psutil.Process(int(pid)) for pid in owner.stdout.readline().split()]
        family = owner.children(recursive=True)
        assert len(alive(ranks)) == 3 and os.listdir(tmp_path / "tmp")
        os.killpg(owner.pid, number)
        owner.wait(60)
    if number != signal.SIGKILL:
        assert not alive([*ranks, *family]) and not os.listdir(tmp_path / "tmp")
    assert soon(lambda: not alive([*ranks, *family]) and not os.listdir(tmp_path / "tmp"))


def test_nohup_is_respected(tmp_path):
    with started(tmp_path, "-c", OWNER, ignoring=signal.SIGHUP) as owner:
        owner.stdout.readline()
        owner.send_signal(signal.SIGHUP)
        with pytest.raises(psutil.TimeoutExpired):
            owner.wait(0.5)
        owner.terminate()
        owner.wait(60)


def test_a_job_ends_only_its_own_processes():
    with watchdog.guard_job() as outer:
        with watchdog.guard_job() as inner:
            ours = subprocess.Popen(["/bin/sleep", "600"], env=inner)
            other = subprocess.Popen(["/bin/sleep", "600"], env=outer)
        assert (ours.poll(), other.poll()) == (-signal.SIGKILL, None)
    assert other.poll() == -signal.SIGKILL


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGQUIT, signal.SIGKILL])
def test_the_ranks_of_a_rehearsal(tmp_path, number):
    (tmp_path / "wait.py").write_text("import time; print('up', flush=True); time.sleep(600)")
    with started(tmp_path, *"-m labutils rehearse --as npu --nproc 2 wait.py".split()) as owner:
        owner.stdout.readline(), owner.stdout.readline()
        family = owner.children(recursive=True)
        owner.send_signal(number)
        assert owner.wait(60) in (128 + number, -number)
    assert len(family) >= 2 and soon(lambda: not alive(family))
    assert number == signal.SIGKILL or not os.listdir(tmp_path / "tmp")


@pytest.mark.slow
def test_the_probes_of_check_card(tmp_path):
    command = "-m labutils check-card --target npu --mode rehearsal --out out".split()
    with started(tmp_path, *command) as owner:
        assert soon(lambda: list(tmp_path.glob("tmp/*/probe.py")) and len(owner.children()) >= 2)
        family = owner.children(recursive=True)
        owner.send_signal(signal.SIGHUP)
        assert owner.wait(60) == 130
    assert not alive(family) and not os.listdir(tmp_path / "tmp")
