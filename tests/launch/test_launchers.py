"""Real launchers on loopback: what they start, and that none of it is left."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest
import yaml

from labutils import launch, targets
from labutils.course import lessons, runner
from labutils.course.lab import Lab
from labutils.course.runner import StepFailed
from labutils.errors import Unusable
from labutils.run.spec import RehearsedMachine
from labutils.system import children, ports

# Each rank notes its id. When both have, rank 1 dies if asked to; otherwise they hang.
HANG = """import glob, os, sys, time
open(f"{os.getpid()}.pid", "w").close()
rank = os.getenv("MS_NODE_ID") or os.getenv("RANK")
while rank == "1" and sys.argv[1] == "die":
    if len(glob.glob("*.pid")) >= 2:
        sys.exit(7)
    time.sleep(0.05)
time.sleep(600)
"""
LAUNCHERS = [
    pytest.param("torchrun --nproc_per_node 2", id="torchrun"),
    pytest.param("msrun --worker_num=2 --local_worker_num=2", id="mindspore"),
]


@pytest.fixture
def lab(tmp_path):
    (tmp_path / "hang.py").write_text(HANG)
    return Lab(targets.get("cpu"), "hardware", tmp_path)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def assert_none_left(folder):
    def alive(path):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(int(path.stem)).status() != psutil.STATUS_ZOMBIE

    assert list(folder.glob("*.pid"))
    wait_for(lambda: not any(map(alive, folder.glob("*.pid"))), 10)


@pytest.mark.slow
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_dead_rank_is_named_and_ends_the_job(lab, launcher):
    lab.run(f"{launcher} hang.py die", fails="(rank |worker_)1 failed with status 7")
    assert_none_left(lab.scratch)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_ranks_end_with_an_interrupted_or_killed_kernel(lab, launcher, how):
    code = (
        "import pathlib; from labutils import targets; from labutils.course.lab import Lab\n"
        "lab = Lab(targets.get('cpu'), 'hardware', pathlib.Path.cwd())\n"
        f"lab.run('{launcher} hang.py wait')"
    )
    with subprocess.Popen([sys.executable, "-c", code], cwd=lab.scratch) as kernel:
        try:
            wait_for(lambda: len(list(lab.scratch.glob("*.pid"))) >= 2)
            family = psutil.Process(kernel.pid).children(recursive=True)
            sockets = [one for process in family for one in process.net_connections()]
            assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} <= {"127.0.0.1"}
        finally:
            kernel.send_signal(how)
    assert_none_left(lab.scratch)


def test_a_rank_that_outlives_its_launcher_is_ended(lab):
    code = (
        "import subprocess, sys, time\n"
        "subprocess.Popen([sys.executable, 'hang.py', 'wait'], start_new_session=True)\n"
        "time.sleep(1.5)"
    )
    done = children.run([sys.executable, "-c", code], timeout=60, folder=lab.scratch)
    assert (done.status, done.timed_out) == (0, False)
    assert_none_left(lab.scratch)


def test_one_failing_line_ends_the_others(lab):
    with pytest.raises(StepFailed, match="status 7"):
        lab.run_together("RANK=0 python hang.py die", "RANK=1 python hang.py die")
    assert_none_left(lab.scratch)


def test_without_the_extra_msrun_says_how_to_get_it(lab, monkeypatch, capsys):
    monkeypatch.setattr(runner.util, "find_spec", lambda name: None)
    lab.run("msrun hang.py")
    assert 'pip install "mindspore' in capsys.readouterr().out


def test_each_agent_gets_its_own_card_and_ports(tmp_path, monkeypatch, capsys):
    (tmp_path / "hl-smi").write_text("#!/bin/sh\nprintf '6\\n4\\n'")
    (tmp_path / "hl-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "2,5")
    gaudi, ascend = (Lab(targets.get(name), "hardware", tmp_path) for name in ("hpu", "npu"))
    assert [gaudi.only_card(n) for n in (0, 1)] == [f"HABANA_VISIBLE_MODULES={m}" for m in (4, 6)]
    assert ascend.only_card(1) == "ASCEND_RT_VISIBLE_DEVICES=5"
    with pytest.raises(Unusable, match="no card 2"):
        ascend.only_card(2)
    parse = ascend._runner.parse
    a, b = (int(parse("torchrun t.py").spec.variables["HCCL_IF_BASE_PORT"]) for _ in "ab")
    assert abs(a - b) >= 32


def test_a_port_in_use_is_passed_over(monkeypatch):
    first = ports.find_free(32)
    monkeypatch.setattr(ports, "_given", set())
    monkeypatch.setattr(ports, "_CHOICE", range(first, first + 1))
    with ports.socket.create_server(("127.0.0.1", first + 5)), pytest.raises(Unusable):
        ports.find_free(32)


@pytest.mark.slow
def test_the_lessons_script_under_the_real_mpirun(lab, local_mpi):
    """Ascend, since Gaudi's bridge would read mpirun's variables even if the script did not."""
    script = [sys.executable, str(lessons.FOLDER / "scripts/train_ranks.py")]
    two = ["mpirun", "--oversubscribe", "-n", "2", *script, "npu", "--rendezvous=meeting"]
    variables = local_mpi | RehearsedMachine("npu", 2, locks=lab.scratch / "cards").make_variables()
    for command in ([*two, "--out=two.json"], [*script, "npu", "--batch=64", "--out=one.json"]):
        done = children.run(command, timeout=300, variables=variables, folder=lab.scratch)
        assert done.status == 0, done.output
    lab.compare_weights("two.json", "one.json", draw=False)


@pytest.mark.parametrize("wrong", ["1.1", "NaN"])
def test_other_weights_are_noticed(lab, wrong):
    for name, value in (("a", "1.0"), ("b", wrong)):
        (lab.scratch / name).write_text(f'{{"format": 1, "weights": {{"u": [0], "w": [{value}]}}}}')
    with pytest.raises(StepFailed, match="other weights"):
        lab.compare_weights("a", "b", draw=False)


def test_importing_the_package_stays_light():
    code = f"import sys, {launch.__name__}; print({{'psutil', 'yaml', 'torch'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_lessons_kubernetes_jobs_parse_and_name_their_vendors_cards():
    text = "\n".join(cell.source for cell in nbformat.read(lessons.get("07").path, 4).cells)
    listings = re.findall(r"> ```yaml\n(.*?)> ```", text, re.S)
    gaudi, ascend = (yaml.safe_load(re.sub(r"(?m)^> ", "", listing)) for listing in listings)
    pods = gaudi["spec"], ascend["spec"]["replicaSpecs"]["Master"]
    limits = [pod["template"]["spec"]["containers"][0]["resources"]["limits"] for pod in pods]
    assert limits[0]["habana.ai/gaudi"] == limits[1]["huawei.com/Ascend910"] == 8


@pytest.mark.slow
def test_node_0_keeps_its_store_for_an_agent_that_is_slow_to_leave(lab, capsys):
    (lab.scratch / "nothing.py").touch()
    (lab.scratch / "slow_agent.py").write_text(
        "import sys, time\n"
        "from torch.distributed.elastic.utils import store\n"
        "from labutils.launch import loopback\n"
        "check_in = store._barrier_nonblocking\n"
        "store._barrier_nonblocking = lambda **given: (check_in(**given), time.sleep(3))[0]\n"
        "sys.exit(loopback.main(sys.argv[1:]))"
    )
    job = f"--nnodes 2 --master_port {ports.find_free()}"
    lab.run_together(
        f"torchrun {job} --node_rank 0 nothing.py",
        f"python slow_agent.py {job} --node_rank 1 nothing.py",
    )
    printed = capsys.readouterr().out.replace("\\\n", "")  # a long command is folded
    assert printed.splitlines()[2:] == []


@pytest.mark.slow
def test_rehearsed_ranks_write_whole_lines(lab, capsys):
    (lab.scratch / "halves.py").write_text(
        "import glob, os, sys, time\n"
        "print('first half,', end=' ', file=sys.stderr)\n"
        "open(f'{os.getpid()}.pid', 'w').close()\n"
        "while len(glob.glob('*.pid')) < 2:\n"
        "    time.sleep(0.05)\n"
        "print('second half', file=sys.stderr)"
    )
    lab.run("torchrun --nproc_per_node 2 halves.py", on="npu")
    assert capsys.readouterr().out.splitlines()[1:] == ["first half, second half"] * 2
