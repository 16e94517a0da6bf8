"""`labutils rehearse` behaves as plain Python does, and passes the rehearsal on to children."""

import contextlib
import signal
import subprocess
import sys
import time
from importlib import util

import psutil
import pytest

from labutils.errors import Unusable
from labutils.rehearsal import settings


def test_arguments_and_status_pass_through(labutils, tmp_path):
    (tmp_path / "my script.py").write_text("import sys; print(sys.argv, __name__); sys.exit(7)")
    done = labutils("rehearse", "--as", "npu", "my script.py", "--help", "a b", "--", "--as")
    assert done.stdout == "['my script.py', '--help', 'a b', '--', '--as'] __main__\n"
    assert done.returncode == 7 and "[rehearsal] npu is simulated" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--as", "hpus", __file__], "Did you mean 'hpu'"),
        (["--as", "cuda", __file__], "Choose from: hpu, npu"),
        (["--as", "hpu", "gone.py"], "does not exist"),
        (["--as", "hpu", "--nproc", "0", __file__], "--nproc"),
    ],
)
def test_bad_usage(labutils, arguments, words):
    done = labutils("rehearse", *arguments)
    assert done.returncode == 2 and words in done.stderr


@pytest.mark.parametrize("value", [None, "1"])
def test_gpus_are_hidden_and_their_variable_is_left_alone(rehearse, monkeypatch, value):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    code = "import os, torch; print(os.getenv('CUDA_VISIBLE_DEVICES'), torch.cuda.device_count())"
    given = {"CUDA_VISIBLE_DEVICES": value} if value else {}
    assert rehearse("npu", code, **given).stdout == f"{value} 0\n"


def test_it_leaves_nothing_behind(rehearse, tmp_path):
    (tmp_path / "tmp").mkdir()
    rehearse("hpu", "import torch; torch.ones(1, device='hpu')", TMPDIR=str(tmp_path / "tmp"))
    assert not list((tmp_path / "tmp").glob("labutils*"))


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGALRM"])
def test_nor_does_it_after_a_signal(rehearse, tmp_path, name):
    (tmp_path / "tmp").mkdir()
    number = int(getattr(signal, name))
    code = f"import os, time; os.mkdir('signal-{number}'); time.sleep(60)"
    rehearse("hpu", code, status=-number, TMPDIR=str(tmp_path / "tmp"))
    deadline = time.monotonic() + 30  # where the command itself dies, its watchdog tidies up
    while any((tmp_path / "tmp").iterdir()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any((tmp_path / "tmp").iterdir())


def test_the_stand_ins_exist_only_in_a_rehearsal(rehearse):
    assert all(
        getattr(util.find_spec(n), "origin", "") != "rehearsal"
        for n in ("torch_npu", "habana_frameworks")
    )
    code = "from importlib.util import find_spec as f; print(f('torch_npu').origin)"
    assert rehearse("npu", code).stdout == "rehearsal\n"


def test_the_readers_own_sitecustomize_still_runs(rehearse, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    assert rehearse("npu", "print('script')", PYTHONPATH=str(tmp_path)).stdout.endswith(
        "mine\nscript\n"
    )


def test_a_real_plugin_is_neither_imported_nor_autoloaded(rehearse, tmp_path):
    (tmp_path / "torch_npu.py").write_text("raise ImportError('libhccl.so')")
    info = tmp_path / "torch_npu-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: torch-npu\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[torch.backends]\ntorch_npu = torch_npu:_autoload\n")
    assert rehearse("npu", "import torch; print(torch.ones(1).npu().device)").stdout == "npu:0\n"


def test_an_older_torch_is_refused():
    settings.require_torch("2.10.0a0+git1")
    with pytest.raises(Unusable, match=r"needs torch 2\.10 or newer, and this is 2\.9\.1\+cpu"):
        settings.require_torch("2.9.1+cpu")


def test_importing_labutils_imports_no_torch():
    program = "import sys, labutils.cli, labutils.course.opening; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize("options", [[], pytest.param(["--nproc", "2"], marks=pytest.mark.slow)])
def test_ctrl_c_ends_every_process(tmp_path, options):
    (tmp_path / "wait.py").write_text("import time; print('up', flush=True); time.sleep(120)")
    command = [sys.executable, "-m", "labutils", "rehearse", "--as", "npu", *options, "wait.py"]
    with psutil.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().startswith(b"up")
        ranks = parent.children(recursive=True)
        try:
            parent.send_signal(signal.SIGINT)
            assert parent.wait(60) in (130, -signal.SIGINT)
            assert not psutil.wait_procs(ranks, timeout=10)[1]
        finally:
            for process in [parent, *ranks]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
