"""`$VARIABLES` in a launch line: a real shell must make the same job of it before and after."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labutils.errors import BadInput
from labutils.launch.translate import translate

OUTER = {"A": "x  y", "N": "4", "NODES": "2", "HOST": "node0", "PORT": "29500", "GPUS": "0,1"}
SHOW = r"""#!/bin/sh
printf '%s\0' "${0##*/}" "$@" "|" "V=$V" "IDS=$ASCEND_RT_VISIBLE_DEVICES" "$CUDA_VISIBLE_DEVICES"
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command in which each launcher only prints what it was given.

    The path has no other program but the shells, and the working folder has no program at all.
    """
    folder, work = tmp_path_factory.mktemp("programs"), tmp_path_factory.mktemp("work")
    for name in ("sh", "bash"):
        (folder / name).symlink_to(shutil.which(name))
    for name in ("ab", "b a"):  # for `*` to find
        (work / name).touch()
    for name in ("python", "torchrun", "msrun", "mpirun", "srun", "accelerate"):
        (folder / name).write_text(SHOW)
        (folder / name).chmod(0o755)
    base = {**OUTER, "PATH": str(folder), "HOME": "/dev/null/home"}

    def run(argv, env=()):
        done = subprocess.run(argv, env={**base, **dict(env)}, cwd=work, capture_output=True)
        return done.stdout.decode().split("\0")[:-1] if done.returncode == 0 else None

    return run


# A slash follows only a dot or a tilde, so no text can name a path outside the working folder.
PIECES = [
    *"ab =#'\"\\$~{},*-",
    *["./", "~/"],
    *["\\\n", "'a $b'", '"\\$ \\a"', "$A", '"$A"', "${A}", "${B:-c d}", '"${B:-"c d"}"', "$EMPTY"],
    *["$(echo ')' a)", '"$(echo "a  b")"', "`echo a b`", "$((N * 2))", "$'a\\'b'", "--o=", '""'],
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)


@settings(max_examples=300)
@given(
    TEXT,
    st.sampled_from(["python t.py {} last", "V={} python t.py", "export V={}; python t.py $V"]),
)
def test_the_real_shell_makes_the_same_words(run, text, form):
    line = form.format(text)
    if "$$" in line.replace("\\\n", "") or ("\\ " in line and "\n" in line):
        return  # the shell's own process id; and spaces after a continuation, which we forgive
    wanted = run(["bash", "-c", line])
    try:
        result = translate(line, "npu")
    except BadInput:
        assert wanted is None or form != "python t.py {} last"
        return
    if wanted and (form.startswith("python") or not set(text) & set("{ ")):
        assert run(["bash", "-c", str(result)]) == wanted
        assert run(result.argv, result.env) == wanted


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize(
    ("line", "target", "wanted"),
    [
        (
            "CUDA_VISIBLE_DEVICES=$GPUS V='$A' accelerate launch --num_processes $N t.py \"$A\" $A",
            "npu",
            "accelerate;launch;--num_processes;4;t.py;x  y;x;y;|;V=$A;IDS=0,1;",
        ),
        (
            "export V=1; export V=$V:2 CUDA_VISIBLE_DEVICES=3,2\n"
            "N=8 python t.py $V $N $CUDA_VISIBLE_DEVICES",
            "npu",
            "python;t.py;1:2;4;3,2;|;V=1:2;IDS=2,3;",
        ),
        (
            'mpirun -np $N -x "CUDA_VISIBLE_DEVICES=$GPUS" -x V="$A" python ~/t.py',
            "npu",
            "mpirun;-np;4;-x;ASCEND_RT_VISIBLE_DEVICES=0,1;-x;V=x  y;python;/dev/null/home/t.py;"
            "|;V=;IDS=;",
        ),
        (
            'torchrun --nnodes "$NODES" --nproc_per_node=${N:-8} --rdzv_endpoint "$HOST:$PORT" '
            "--log_dir ~/logs t.py",
            "mindspore",
            "msrun;--worker_num=8;--local_worker_num=4;--master_addr=node0;--master_port=29500;"
            "--node_rank=0;--log_dir;/dev/null/home/logs;--join=True;t.py;|;V=;IDS=;",
        ),
        (
            "srun -N$NODES torchrun --nnodes 2 --rdzv_endpoint $(echo a):99 --node_rank $N t.py",
            "mindspore",
            "srun;-N2;msrun;--worker_num=2;--local_worker_num=1;--master_addr=a;--master_port=99;"
            "--node_rank=4;--join=True;t.py;|;V=;IDS=;",
        ),
        (
            "accelerate launch --num_processes $N --num_machines 2 --main_process_ip $HOST "
            "--gpu_ids $GPUS t.py",
            "mindspore",
            "msrun;--worker_num=4;--local_worker_num=2;--master_addr=node0;--join=True;t.py;|;V=;"
            "IDS=0,1;",
        ),
    ],
)
def test_what_the_launcher_receives(run, shell, line, target, wanted):
    result = translate(line, target)
    assert ";".join(run([shell, "-c", str(result)])) == wanted
    assert ";".join(run(result.argv, result.env)) == wanted
    assert "\0" not in "".join(result.notes)


def test_env_and_argv_hold_only_values():
    result = translate("CUDA_VISIBLE_DEVICES=0 B=$C python t.py $D", "npu")
    assert result.env == {"ASCEND_RT_VISIBLE_DEVICES": "0"}
    assert result.argv == ["bash", "-c", str(result)]
    assert translate("python t.py '$D' \\$D a$", "npu").argv == ["python", "t.py", "$D", "$D", "a$"]
