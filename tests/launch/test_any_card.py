"""`--to any`: one line for a GPU and for both cards."""

import pytest

from labutils.launch.translate import translate

IDS, ASCEND = "CUDA_VISIBLE_DEVICES=3,2", "ASCEND_RT_VISIBLE_DEVICES=2,3"
BOTH = f"HABANA_VISIBLE_MODULES=3,2 {ASCEND}"


@pytest.mark.parametrize(
    "line",
    [
        f"{IDS} NCCL_SOCKET_IFNAME=e0 CUDA_LAUNCH_BLOCKING=1 NCCL_DEBUG=INFO python t.py",
        "PT_HPU_LAZY_MODE=1 HCCL_BUFFSIZE=9 NCCL_BUFFSIZE=1 python t.py",
        "NCCL_BUFFSIZE=$((8 * 1024)) TORCH_NCCL_BLOCKING_WAIT=$(cat w) python t.py",
        "CUDA_VISIBLE_DEVICES=$(pick) accelerate launch t.py",
        "PYTORCH_ALLOC_CONF=backend:cudaMallocAsync python t.py",
        "accelerate launch --gpu_ids 3,2 t.py",
        "CUDA_VISIBLE_DEVICES=-1 torchrun --nproc_per_node gpu t.py",
        "torchrun --numa-binding node t.py",
        "python -m torch.distributed.launch --use_env t.py",
        "mpirun -x NCCL_BUFFSIZE --mca mpi_cuda_support 1 python t.py",
    ],
)
def test_a_line_that_stays(line):
    assert str(translate(line, "any")) == line


@pytest.mark.parametrize(
    ("form", "old", "new"),
    [
        ("NCCL_BUFFSIZE=1 {}python t.py", "", "HCCL_BUFFSIZE=1 "),
        ("mpirun -x NCCL_BUFFSIZE=1 {}python t.py", "", "-x HCCL_BUFFSIZE=1 "),
        (IDS + " torchrun --nproc_per_node={} t.py", "gpu", "2"),
        ("torchrun --nproc_per_node={} t.py", "gpu", "auto"),
        (IDS + " {}accelerate launch t.py", "", f"{BOTH} "),
        (IDS + " {}deepspeed t.py", "", f"{ASCEND} "),
        (f"export {IDS}; nohup {{}}deepspeed t.py; python b.py", "", f"env {ASCEND} "),
    ],
)
def test_a_line_that_changes(form, old, new):
    assert str(translate(form.format(old), "any")) == form.format(new)


def test_each_note_comes_once_and_names_its_cards():
    line = "NCCL_DEBUG=1 NCCL_BUFFSIZE=1 deepspeed -i localhost:3,2 t.py --load_in_8bit"
    notes = translate(f"{line} && {line}", "any").notes
    for cards, words in [
        ("On Intel Gaudi and Huawei Ascend: ", "NCCL_DEBUG"),
        ("On Intel Gaudi and Huawei Ascend: ", "bitsandbytes"),
        ("On Intel Gaudi: ", "no equivalent of NCCL_BUFFSIZE"),
        ("On Huawei Ascend: ", "localhost:2,3"),
        ("The script", "must import anydevice"),
    ]:
        assert [note[: len(cards)] for note in notes if words in note] == [cards]
    assert "does not choose the cards" not in " ".join(notes)
