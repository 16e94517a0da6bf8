"""The process runner, and the atomic write."""

import os
import sys

import psutil
import pytest

from labutils.system import children, files


def python(code, **options):
    return children.run([sys.executable, "-c", code], **{"timeout": 60, **options})


def test_every_line_is_passed_on_and_the_end_is_kept():
    lines = []
    done = python("for i in range(200_000): print('é', i)\nprint(end='end')", on_line=lines.append)
    assert lines == [*(f"é {i}\n" for i in range(200_000)), "end"]
    assert done.output == "".join(lines)[-children.MAX_OUTPUT_CHARACTERS :] and done.status == 0


def test_an_orphan_that_holds_the_pipe_is_ended():
    done = python("import subprocess; print(subprocess.Popen(['sleep', '600']).pid)")
    assert not done.timed_out
    try:
        orphan = psutil.Process(int(done.output))
        assert not psutil.wait_procs([orphan], 3)[1] or orphan.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        pass


def test_a_child_that_closed_its_output_still_times_out():
    done = python("import os, time; os.close(1); os.close(2); time.sleep(600)", timeout=1)
    assert done.timed_out and done.status == -9


def test_a_group_is_signalled_only_while_its_leader_holds_the_id(monkeypatch):
    states, kill = [], os.killpg

    def record(pid, number):
        states.append(psutil.Process(pid).status())
        kill(pid, number)

    monkeypatch.setattr(os, "killpg", record)
    assert python("raise SystemExit(3)").status == 3
    assert states == [psutil.STATUS_ZOMBIE]


def test_a_tree_whose_root_was_reaped_is_not_signalled(monkeypatch):
    process = psutil.Popen(["true"])
    process.wait()
    monkeypatch.setattr(os, "kill", lambda *given: pytest.fail(f"sent {given}"))
    children.end_tree(process)


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    files.write_text(tmp_path / "kept", "old")
    with pytest.raises(KeyboardInterrupt), files.open_atomically(tmp_path / "kept") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
