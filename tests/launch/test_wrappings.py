"""Set-up commands, pipes and redirections: real bash must do the same before and after."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from labutils.launch.translate import translate

# A job records its folder, variables, arguments and number of ranks, as it would find them on the
# card whose variable is named in $IDS. `gpu`, `npu` and `auto` are one rank for each listed card.
JOB = r"""#!/bin/bash
ids=${!IDS} ranks=1
case $1 in --nproc_per_node=*) ranks=${1#*=}; shift;; esac
case $ranks in gpu|npu|auto) commas=${ids//[^,]}; ranks=$((${#commas} + 1));; esac
echo "${PWD#$TOP} ids=$ids ranks=$ranks V=$V $*" >> "$TOP/jobs"
echo "out $*"; echo "err $*" >&2
[ "$1" != bad.py ]
"""
IDS = {
    "any": "CUDA_VISIBLE_DEVICES",
    "hpu": "HABANA_VISIBLE_MODULES",
    "npu": "ASCEND_RT_VISIBLE_DEVICES",
}
SET_UP = [
    *["cd x", "cd missing", "source activate", "mkdir -p 'o t'", "false", "V=2", "export V=3"],
    *["export CUDA_VISIBLE_DEVICES=0,1,2", "CUDA_VISIBLE_DEVICES=4,5", "export NCCL_DEBUG=INFO"],
    *["unset CUDA_VISIBLE_DEVICES", "export CUDA_VISIBLE_DEVICES"],
    'export CUDA_VISIBLE_DEVICES=$(echo once >> "$TOP/jobs"; echo 6,7)',
]
LAUNCH = st.tuples(
    st.sampled_from(["", "V=1 ", "CUDA_VISIBLE_DEVICES=2,3 ", "NCCL_BUFFSIZE=$((2 * 4)) "]),
    st.sampled_from(["", "nohup "]),
    st.sampled_from(["python", "torchrun --nproc_per_node=gpu", "accelerate launch"]),
    st.sampled_from([" t.py", " bad.py", " t.py 'a > b' 2", ' t.py "$V"', " t.py 2>early [x]"]),
    st.sampled_from(["", " > log 2>&1", " 2>&1 >>log", " &>'l g'", " 2>&1 | tee log", " |& cat"]),
).map("".join)
STEP = st.tuples(
    st.sampled_from(SET_UP) | LAUNCH, st.sampled_from([" && ", "; ", "\n", " || ", " & wait; "])
).map("".join)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a command in a new folder, and returns its status, its output and its files."""
    programs = tmp_path_factory.mktemp("programs")
    for name in ("bash", "nohup", "tee", "cat", "mkdir", "env"):
        (programs / name).symlink_to(shutil.which(name))
    for name in ("python", "torchrun", "accelerate"):
        (programs / name).write_text(JOB)
        (programs / name).chmod(0o755)
    (programs / "activate").write_text("export V=active")

    def run(argv, target, env=()):
        top = Path(tempfile.mkdtemp(dir=programs)).resolve()
        (top / "x").mkdir()
        env = {"PATH": str(programs), "TOP": str(top), "IDS": IDS[target], **dict(env)}
        # A background job inherits descriptor 9, so the output ends only when the job does.
        argv = ["bash", "-c", 'exec "$@" 9>&1', "bash", *argv]
        done = subprocess.run(argv, env=env, cwd=top, input=b"", capture_output=True, timeout=60)
        files = {str(p.relative_to(top)): p.is_file() and p.read_text() for p in top.rglob("*")}
        return done.returncode, done.stdout, files

    return run


@seed(7)
@settings(max_examples=120, deadline=None)
@given(st.lists(STEP, max_size=4), LAUNCH, st.sampled_from(["", " &"]), st.sampled_from(list(IDS)))
def test_bash_does_the_same(run, steps, last, end, target):
    line = "".join([*steps, last, end])
    result = translate(line, target)
    wanted = run(["bash", "-c", line], "any")
    assert run(["bash", "-c", str(result)], target) == wanted
    assert run(result.argv, target, result.env) == wanted


@pytest.mark.parametrize("target", list(IDS))
def test_a_variable_that_the_line_reads_is_worked_out_once(run, target):
    line = f"true || export NCCL_DEBUG=1; {SET_UP[-1]} && python t.py $CUDA_VISIBLE_DEVICES"
    assert run(translate(line, target).argv, target) == run(["bash", "-c", line], "any")


@pytest.mark.parametrize("target", [*IDS, "mindspore"])
@pytest.mark.parametrize(
    "form",
    [
        'cd "my dir" && source venv/bin/activate && mkdir -p out && {}',
        "conda activate e; {} 2>&1 | tee -a ~/log",
        "{} > log 2>&1",
        "exec 2> errors; {}",
        "nohup {} >log 2>&1 &",
        "{0} && {0} || exit 1",
    ],
)
def test_wrappings_stay_as_typed(form, target):
    launch = "torchrun --nproc_per_node 2 t.py"
    alone, wrapped = translate(launch, target), translate(form.format(launch), target)
    assert (str(wrapped), wrapped.notes) == (form.format(alone), alone.notes)
    assert (wrapped.env, wrapped.argv) == ({}, ["bash", "-c", str(wrapped)])


@pytest.mark.parametrize(
    ("line", "note"),
    [
        ("module load cuda/12.1 && python t.py", "mentions CUDA"),
        ("CUDA_VISIBLE_DEVICES=0\npython t.py", "only if it is exported"),
        ("python a.py; conda run torchrun b.py", "conda is not a known launcher"),
        ("export PYTORCH_CUDA_ALLOC_CONF=a:1; PYTORCH_ALLOC_CONF=b:1 python t.py", "together with"),
        ("export HCCL_BUFFSIZE=9; NCCL_BUFFSIZE=1 python t.py", "sets HCCL_BUFFSIZE itself"),
    ],
)
def test_what_is_not_translated_gets_a_note(line, note):
    assert note in " ".join(translate(line, "npu").notes)
