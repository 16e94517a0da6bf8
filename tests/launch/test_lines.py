"""`labutils launch`: reading a shell line, translating it, and running what comes out."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from labutils import launch
from labutils.cli import main
from labutils.course.views import launch_builder
from labutils.errors import BadInput
from labutils.launch.translate import translate
from labutils.targets import DESTINATIONS
from labutils.vendors.mindspore.launch import make_supervised_command

# Each line, then what it becomes for hpu, npu and mindspore. None is "the same".
LINES = [
    (
        "CUDA_VISIBLE_DEVICES=3,2 NCCL_BUFFSIZE=4194305 NCCL_DEBUG=INFO A=1 python t.py",
        "HABANA_VISIBLE_MODULES=3,2 A=1 python t.py",
        "ASCEND_RT_VISIBLE_DEVICES=2,3 HCCL_BUFFSIZE=5 A=1 python t.py",
        "ASCEND_RT_VISIBLE_DEVICES=2,3 HCCL_BUFFSIZE=5 A=1 python t.py",
    ),
    (
        "TORCH_NCCL_ASYNC_ERROR_HANDLING=1 NCCL_DESYNC_DEBUG=1 python t.py",
        "python t.py",
        "HCCL_ASYNC_ERROR_HANDLING=1 HCCL_DESYNC_DEBUG=1 python t.py",
        "python t.py",
    ),
    (
        "HCCL_BUFFSIZE=9 NCCL_BUFFSIZE=1 HCCL_OVER_OFI=1 TORCH_NCCL_BLOCKING_WAIT=1 python t.py",
        "HCCL_OVER_OFI=1 python t.py",
        "HCCL_BUFFSIZE=9 TORCH_HCCL_BLOCKING_WAIT=1 python t.py",
        "HCCL_BUFFSIZE=9 python t.py",
    ),
    (
        "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync,max_split_size_mb:64 python t.py",
        "python t.py",
        "PYTORCH_NPU_ALLOC_CONF=max_split_size_mb:64 python t.py",
        "python t.py",
    ),
    ("CUDA_VISIBLE_DEVICES=GPU-8f6c python t.py", *["python t.py"] * 3),
    (
        "torchrun --nnodes 2 --nproc-per-node 8 --node_rank=1 --rdzv_endpoint a:99 t.py --nnodes 5",
        None,
        None,
        "msrun --worker_num=16 --local_worker_num=8 --master_addr=a --master_port=99 --node_rank=1 "
        "--join=True t.py --nnodes 5",
    ),
    (
        "python3 -u -m torch.distributed.run --standalone --nproc=2 -t3 -m pkg.train -m",
        None,
        None,
        "msrun --worker_num=2 --local_worker_num=2 --join=True python -m pkg.train -m",
    ),
    (
        "python -m torch.distributed.launch --use_env t.py",
        *["python -m torch.distributed.run t.py"] * 2,
        "msrun --worker_num=1 --local_worker_num=1 --join=True t.py",
    ),
    (
        "CUDA_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node gpu --numa-binding node t.py",
        "HABANA_VISIBLE_MODULES=0,1 torchrun --nproc_per_node=2 t.py",
        "ASCEND_RT_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node=2 t.py",
        "ASCEND_RT_VISIBLE_DEVICES=0,1 msrun --worker_num=2 --local_worker_num=2 --join=True t.py",
    ),
    (
        "NCCL_SOCKET_IFNAME=e0 mpirun -np 4 -H a:2,b:2 -x NCCL_SOCKET_IFNAME -x "
        "NCCL_BUFFSIZE=2097152 --mca mpi_cuda_support 1 python t.py -x NCCL_DEBUG=1",
        "HCCL_SOCKET_IFNAME=e0 mpirun -np 4 -H a:2,b:2 -x HCCL_SOCKET_IFNAME "
        "python t.py -x NCCL_DEBUG=1",
        "HCCL_SOCKET_IFNAME=e0 mpirun -np 4 -H a:2,b:2 -x HCCL_SOCKET_IFNAME -x HCCL_BUFFSIZE=2 "
        "python t.py -x NCCL_DEBUG=1",
        "HCCL_SOCKET_IFNAME=e0 HCCL_BUFFSIZE=2 msrun --worker_num=4 --local_worker_num=2 "
        "--master_addr=a --join=True python t.py -x NCCL_DEBUG=1",
    ),
    (
        "mpiexec -n 2 -genv NCCL_BUFFSIZE 1 env CUDA_LAUNCH_BLOCKING=1 python t.py",
        "mpiexec -n 2 python t.py",
        "mpiexec -n 2 -genv HCCL_BUFFSIZE 1 env ASCEND_LAUNCH_BLOCKING=1 python t.py",
        "HCCL_BUFFSIZE=1 msrun --worker_num=2 --local_worker_num=2 --join=True python t.py",
    ),
    (
        "NCCL_P2P_DISABLE=1 accelerate launch --multi_gpu --gpu_ids 3,2 t.py --gpu_ids 3,2",
        "accelerate launch --multi_gpu --gpu_ids 3,2 t.py --gpu_ids 3,2",
        "accelerate launch --multi_gpu --gpu_ids 2,3 t.py --gpu_ids 3,2",
        "ASCEND_RT_VISIBLE_DEVICES=2,3 msrun --worker_num=2 --local_worker_num=2 --join=True t.py "
        "--gpu_ids 3,2",
    ),
    (
        "python -m accelerate.commands.launch --num-processes 16 --num_machines=2 --machine_rank 1 "
        "--main_process_ip a -m train",
        None,
        None,
        "msrun --worker_num=16 --local_worker_num=8 --master_addr=a --node_rank=1 --join=True "
        "python -m train",
    ),
    (
        "deepspeed --include=localhost:3,1 --master_port 9527 t.py",
        None,
        "deepspeed --include=localhost:1,3 --master_port 9527 t.py",
        "ASCEND_RT_VISIBLE_DEVICES=1,3 msrun --worker_num=2 --local_worker_num=2 "
        "--master_port=9527 --join=True t.py",
    ),
    (
        "srun -ul -N1 --export=ALL,NCCL_DEBUG=INFO,NCCL_SOCKET_IFNAME=e0 --exclusive uv -q run "
        "--with a env CUDA_VISIBLE_DEVICES=1,0 torchrun --nproc_per_node gpu t.py",
        "srun -ul -N1 --export=ALL,HCCL_SOCKET_IFNAME=e0 --exclusive uv -q run "
        "--with a env HABANA_VISIBLE_MODULES=1,0 torchrun --nproc_per_node=2 t.py",
        "srun -ul -N1 --export=ALL,HCCL_SOCKET_IFNAME=e0 --exclusive uv -q run "
        "--with a env ASCEND_RT_VISIBLE_DEVICES=0,1 torchrun --nproc_per_node=2 t.py",
        "srun -ul -N1 --export=ALL,HCCL_SOCKET_IFNAME=e0 --exclusive uv -q run --with a env "
        "ASCEND_RT_VISIBLE_DEVICES=0,1 msrun --worker_num=2 --local_worker_num=2 --join=True t.py",
    ),
    (
        "uv run -m torch.distributed.run --nproc_per_node 2 t.py",
        None,
        None,
        "uv run msrun --worker_num=2 --local_worker_num=2 --join=True t.py",
    ),
    (
        "NCCL_DEBUG=INFO N=2 swift sft --nproc_per_node gpu",
        *["N=2 swift sft --nproc_per_node gpu"] * 3,
    ),
    ("NCCL_DEBUG=INFO env -u A python t.py", *["env -u A python t.py"] * 3),
    (
        'CUDA_VISIBLE_DEVICES=$GPUS NCCL_BUFFSIZE=$B torchrun --nproc_per_node=$N t.py "${OUT}/a"',
        'HABANA_VISIBLE_MODULES=$GPUS torchrun --nproc_per_node=$N t.py "${OUT}/a"',
        'ASCEND_RT_VISIBLE_DEVICES=$GPUS torchrun --nproc_per_node=$N t.py "${OUT}/a"',
        "ASCEND_RT_VISIBLE_DEVICES=$GPUS msrun --worker_num=$N --local_worker_num=$N --join=True "
        't.py "${OUT}/a"',
    ),
]


@pytest.mark.parametrize("row", LINES, ids=lambda row: row[0][:40])
def test_translations(row):
    line, *wanted = row
    assert [str(translate(line, to)) for to in DESTINATIONS] == [one or line for one in wanted]


@pytest.mark.parametrize(
    ("line", "target", "note"),
    [
        ("NCCL_IB_DISABLE=1 python t.py", "npu", "Dropped NCCL_IB_DISABLE"),
        ("ASCEND_RT_VISIBLE_DEVICES=0 python t.py", "hpu", "belongs to Huawei"),
        ("PT_HPU_LAZY_MODE=1 python t.py", "npu", "belongs to Intel"),
        ("python t.py --backend=nccl", "hpu", "still say --backend=nccl"),
        ("torchrun --nproc_per_node 3 t.py", "hpu", "2 or 4 cards"),
        ("CUDA_VISIBLE_DEVICES=0 mpirun -n 2 python t.py", "npu", "only 1 device"),
        ("python -m torch.distributed.launch t.py", "npu", "--local-rank"),
        ("mpirun -n 2 -x NCCL_BUFFSIZE python t.py", "mindspore", "Set HCCL_BUFFSIZE"),
        ("torchrun --max_restarts 3 t.py", "mindspore", "Dropped --max_restarts 3"),
        ("swift sft", "npu", "swift is not a known launcher"),
        ("accelerate config", "npu", "accelerate is not a known launcher"),
        ("srun bash -c 'NCCL_DEBUG=1 python t.py'", "npu", "still say 'NCCL_DEBUG=1"),
        ("NCCL_BUFFSIZE=$B python t.py", "npu", "Dropped NCCL_BUFFSIZE=$B: its value must be conv"),
        ("CUDA_VISIBLE_DEVICES=$G python t.py", "npu", "$G is not known until the line runs"),
        ("deepspeed -i localhost:$G t.py", "npu", "ascending"),
        ("python t.py $CUDA_HOME", "npu", "reads $CUDA_HOME"),
        ("torchrun --nproc_per_node $(nvidia-smi -L | wc -l) t.py", "npu", "runs nvidia-smi"),
        ("torchrun $ARGS t.py", "npu", "$ARGS may hold options of torchrun"),
        ("srun --container-image a torchrun t.py", "npu", "--container-image is not a known"),
        ("accelerate launch --use_xpu=1 t.py", "npu", "Kept --use_xpu=1"),
        ("accelerate launch --dynamo_backend=cudagraphs t.py", "npu", "cudagraphs is CUDA's own"),
        ("accelerate launch --dynamo_backend inductor t.py", "hpu", "hpu_backend"),
        ("accelerate launch --config_file a.yaml t.py", "npu", "a.yaml was not read"),
        ("accelerate launch --num_processes 4 --gpu_ids 0,1 t.py", "npu", "only 2 devices"),
        ("CUDA_VISIBLE_DEVICES=2,3 deepspeed t.py", "hpu", "--num_gpus=2"),
        ("deepspeed --include localhost:2,3 t.py", "hpu", "does not choose the cards"),
        ("deepspeed --num_gpus 3 t.py", "hpu", "2 or 4 cards"),
        ("srun --gres=gpu:8 python t.py", "hpu", "HL-225"),
        ("srun --gpus-per-node 8 python t.py", "mindspore", "asks Slurm for GPUs"),
        ("srun --export=ALL,NCCL_DEBUG=$D python t.py", "npu", "variables are not translated"),
        ("uv run t.py", "npu", "--no-sync"),
        ("uv run --extra cu128 t.py", "npu", "built for CUDA"),
        ("python t.py --tf32", "npu", "--tf32 is CUDA's own"),
        ("python t.py --attn=flash_attention_2", "hpu", "flash-attn"),
        ("deepspeed t.py --optim paged_adamw_8bit", "hpu", "bitsandbytes"),
        ("vllm serve m --quantization fp8", "npu", "--quantization fp8 needs"),
    ],
)
def test_notes(line, target, note):
    assert note in " ".join(translate(line, target).notes)


@pytest.mark.parametrize(
    "line",
    [
        "accelerate launch --num_processes 2 --mixed_precision bf16 t.py --tf32 False",
        'srun -N 2 uv run --no-sync torchrun --nproc_per_node $N "$SCRIPT" --gres gpu:1',
        "deepspeed --num_gpus 2 $DIR/t.py",
    ],
)
def test_a_line_with_nothing_of_cudas_is_kept_with_no_note(line):
    result = translate(line, "npu")
    assert (str(result), result.notes) == (line, [])


@pytest.mark.parametrize(
    "line",
    [
        "A=1 python \\\n  t.py 'a b'",
        "\ufeff$ A=1 \\\r\npython t.py \\  \r\n a\\ b\r\n",
        '# train\n\nA=1 python t.py "a \\\nb"  # it\'s quick',
        "A=1 python t.py 'a b';",
        "env A=1 python t.py 'a b' \\",
    ],
)
def test_a_line_as_people_paste_it(line):
    assert str(translate(line, "npu")) == "A=1 python t.py 'a b'"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("python t.py |", r"no command after \|"),
        ("python t.py & && ls", "no command before &&"),
        ("python t.py >", "names no file"),
        ("python - <<END\npass\nEND", "here-document"),
        ("python t.py > >(tee log)", "process substitution"),
        ("for n in 1 2; do torchrun t.py; done", "`for`"),
        ("cd x && { torchrun t.py; }", "`{`"),
        ("python a.py $(torchrun b.py)", "launch inside"),
        ("python a.py > `CUDA_VISIBLE_DEVICES=0 python b.py`", "launch inside"),
        ("python t.py $(date", "bracket in .* is never closed"),
        ("python t.py `date", "quote in .* is never closed"),
        ("A=1 B=$A python t.py", "reads A, which the same command sets"),
        ("torchrun $ARGS t.py", r"from the script at \$ARGS"),
        ("torchrun --nnodes 2 --rdzv_endpoint $AT t.py", "address and the port apart"),
        ("torchrun --nnodes $N t.py", "address"),
        ("mpirun -n $N -H a:2,b:2 python t.py", r"fixed number .* gives \$N\."),
        ("accelerate launch --config_file a.yaml t.py", "--num_processes"),
        ("accelerate launch --num_processes 3 --num_machines 2 t.py", "do not divide"),
        ("deepspeed --include a:0@b:0 t.py", "among hosts"),
        ("deepspeed -H hosts --num_gpus 8 t.py", "--num_nodes"),
        ("srun -N 2", "no script"),
        ("nohup " * 50 + "python t.py", "one inside another"),
        ("--lr 1", "no command"),
        ("(python t.py)", "a subshell"),
        ("cd x && ls", "no command"),
        ("python t.py\n--lr 1", "backslash"),
        ("python t.py 'a", "never closed"),
        ("python t.py “a b”", "typographic"),
        ("", "no command"),
        ("export A=1", "no command"),
        ("deepspeed t.py", "--num_gpus"),
        ("torchrun --nproc_per_node 2", "no script"),
        ("torchrun --nnodes", "needs a value"),
        ("torchrun --hpus_per_node 8 t.py", "not a known option"),
        ("mpirun -n 1 python a.py : -n 1 python b.py", "several programs"),
        ("torchrun --nnodes 1:4 t.py", "fixed number of nodes"),
        ("torchrun --nnodes 2 t.py", "address"),
        ("mpirun -n 16 --hostfile h python t.py", r"\(-N\)"),
        ("mpirun -n 2 ./train", "Python scripts only"),
        pytest.param("python " + "a" * 100_000, "over 100,000", id="long"),
    ],
)
def test_a_refusal_says_which(line, cause):
    with pytest.raises(BadInput, match=cause):
        translate(line, "mindspore")


ARGUMENTS = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), max_size=5)


@given(ARGUMENTS, st.sampled_from(DESTINATIONS), st.sampled_from(["python", "torchrun"]))
def test_the_scripts_arguments_pass_through(arguments, target, launcher):
    result = translate(f"NCCL_DEBUG=1 {launcher} t.py {shlex.join(arguments)}", target)
    assert result.argv[result.argv.index("t.py") + 1 :] == arguments
    assert shlex.split(str(result)) == result.argv


def run_launch(*arguments):
    return CliRunner().invoke(main, ["launch", *arguments])


def test_the_command():
    done = run_launch("--to", "npu", "--json", "NCCL_BUFFSIZE=1048576 python t.py")
    result = json.loads(done.stdout)
    assert len(result.pop("notes")) == 1
    assert result == {
        "format": 1,
        "env": {"HCCL_BUFFSIZE": "1"},
        "argv": ["python", "t.py"],
        "failures": [],
    }
    done = run_launch("--to", "npu", "--json", "(python t.py)")
    assert (done.exit_code, done.stdout) == (2, "") and "subshell" in done.stderr


def test_the_builder_follows_its_sliders():
    widget = launch_builder.build_widget(1, 8)
    (nodes, cards), table = widget.children[0].children, widget.children[1]
    assert "VISIBLE" not in table.value
    nodes.value, cards.value = 4, 3
    for words in ("--worker_num=12", "HABANA_VISIBLE_MODULES=0,1,2", "2 or 4 cards"):
        assert words in table.value


ECHO = """import json, os, sys
rank = os.getenv("MS_NODE_ID") or os.getenv("RANK") or os.getenv("OMPI_COMM_WORLD_RANK", "0")
if os.getenv("MS_ROLE") != "MS_SCHED":
    ours = {k: v for k, v in os.environ.items() if k.endswith(("CCL_BUFFSIZE", "_MODULES", "ODD"))}
    json.dump([ours, sys.argv[1:]], open(f"rank{rank}.json", "w"))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "target", "ranks"),
    [
        ("python", "npu", 1),
        ("torchrun --standalone --nproc_per_node gpu", "hpu", 2),
        ("torchrun --nproc_per_node 2", "mindspore", 2),
        ("mpirun --oversubscribe -n 2 -x NCCL_BUFFSIZE python", "npu", 2),
    ],
)
def test_a_shell_runs_the_translated_line(tmp_path, request, launcher, target, ranks):
    # The real launchers, by way of the wrappers that keep them on loopback.
    programs = {
        "python": [sys.executable],
        "torchrun": launch.make_torchrun_command(),
        "msrun": make_supervised_command(),
    }
    for name, program in programs.items():
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {shlex.join(program)} "$@"\n')
        (tmp_path / name).chmod(0o755)
    (tmp_path / "echo.py").write_text(ECHO)
    arguments = ["a b", "", "$HOME; `id`", 'it\'s "x"', "*", "a\nb"]
    arguments += ["--master"] * (target == "mindspore")  # could be short for two of its options
    line = f"ODD='$x y' CUDA_VISIBLE_DEVICES=0,1 NCCL_BUFFSIZE=3145728 \\\n {launcher} echo.py "
    translated = run_launch("--to", target, line + shlex.join(arguments)).stdout
    env = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    if launcher.startswith("mpirun"):
        env |= request.getfixturevalue("local_mpi")
    subprocess.run(["sh", "-c", translated], cwd=tmp_path, env=env, check=True, timeout=300)
    own = {"HABANA_VISIBLE_MODULES": "0,1"} if target == "hpu" else {"HCCL_BUFFSIZE": "3"}
    seen = [json.loads(path.read_text()) for path in tmp_path.glob("rank*.json")]
    assert seen == [[{"ODD": "$x y", **own}, arguments]] * ranks
