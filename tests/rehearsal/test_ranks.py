"""Two real ranks over `hccl`, on loopback."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

COLLECTIVES = Path(__file__).with_name("each_rank.py").read_text()


@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_collectives_and_ddp(rehearse, target):
    assert rehearse(target, COLLECTIVES, "--nproc", 2).stdout.count("done") == 2


def test_a_rank_that_dies_gives_its_status_and_nothing_hangs(rehearse):
    code = """
        import os, sys, time
        sys.exit(9) if os.environ["RANK"] == "1" else time.sleep(600)
    """
    assert "rank 1 failed with status 9" in rehearse("npu", code, "--nproc", 2, status=9).stderr


def test_torchrun_leaves_the_scripts_arguments_alone(labutils, tmp_path):
    (tmp_path / "echo.py").write_text("import sys; print(sys.argv[1:])")
    done = labutils(
        "rehearse", "--as", "npu", "--nproc", 1, "echo.py", "--log", "x", "--n", "--", "y"
    )
    assert done.stdout == "['--log', 'x', '--n', '--', 'y']\n", done.stderr


def test_too_few_visible_gaudis(rehearse):
    done = rehearse("hpu", "import torch", "--nproc", 2, status=1, HABANA_VISIBLE_MODULES="0")
    assert "There is not enough devices" in done.stderr


def test_spawned_processes_rehearse_too(rehearse):
    code = """
        import torch
        def work(index):
            torch.npu.set_device(index)
            assert torch.ones(1).npu().device.index == index
            open(f"{index}.done", "w").close()
        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=torch.npu.device_count())
            import glob; print(sorted(glob.glob("*.done")))
    """
    assert rehearse("npu", code, "--cards", 2).stdout == "['0.done', '1.done']\n"
