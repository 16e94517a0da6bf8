"""`rehearse --report`. A line that should be reported ends with the finding's kind."""

import json
import re
import signal
import textwrap

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def report(rehearse, tmp_path):
    def run(target, code, *options, status=0):
        done = rehearse(target, code, "--report", "report.json", *options, status=status)
        content = json.loads((tmp_path / "report.json").read_text())
        marked = {
            (kind, "script.py", number)
            for number, line in enumerate(textwrap.dedent(code).split("\n"), 1)
            for kind in re.findall(r"# ([\w-]+)", line)
        }
        assert {(f["kind"], f["path"], f["line"]) for f in content["findings"]} == marked
        assert f"{content['device_ops']:,} operators" in done.stderr
        assert "cannot tell" in done.stderr
        return content["device_ops"]

    return run


@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_each_fault_is_put_down_to_its_line_and_sound_code_is_left_alone(report, target):
    code = f"""
        import torch
        from torch import nn
        device = "{target}"
        torch.cuda.manual_seed(0)  # cuda-call
        model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 6), nn.Linear(6, 3)).to(device)
        other = nn.Linear(4, 2).to(device)
        optimizer = torch.optim.AdamW(model.parameters())
        torch.ones(1, device=device).double()  # float64
        torch.ones(1).double()
        torch.ones(1, device=device).mode()  # cpu-fallback
        nn.DataParallel(other)  # unsupported
        for step in range(12):
            loss = model(torch.ones(5 if step < 11 else 2, 4).to(device)).sum()
            other(torch.ones(step + 1, 4).to(device))  # changing-shapes
            torch.ones(step + 1, 7).to(device) * 2  # changing-shapes
            loss.backward()
            norms = [p.grad.norm() for p in model.parameters()]
            optimizer.step()
            loss.item()
            [norm.item() + (norm * 2).item() for norm in norms]  # host-sync
            norms[0].expand(2)[norms[0].expand(2) > 0]  # host-sync
            if step % 4 == 0:
                print(loss.item())
        torch.optim.SGD(nn.Linear(1, 1).parameters()).step()  # cpu-training
        weights = [p.cpu() for p in model.parameters()]
    """
    assert report(target, code) > 100


def test_a_run_that_fell_back_to_the_cpu(report):
    code = """
        import torch
        device = "cuda" if torch.cuda.is_available() else "cpu"  # cuda-call # device-unused
        torch.ones(1, device=device) * 2
        raise SystemExit(7)
    """
    assert report("hpu", code, status=7) == 0


@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_workers_and_spawned_ranks_are_counted_and_a_failure_is_reported(report, target):
    code = f"""
        import torch, torch.multiprocessing as mp

        def rank(index):
            torch.{target}.set_device(index)
            x = torch.ones(1, device="{target}")
            for _ in range(100):
                x = x + 1

        if __name__ == "__main__":
            assert len(list(torch.utils.data.DataLoader(range(4), num_workers=1))) == 4
            mp.spawn(rank, nprocs=2)
            torch.ones(1).cuda()  # cuda-call
    """
    assert 200 <= report(target, code, status=1) < 210


def test_a_loop_over_shards_is_no_change_of_shape(report):
    code = """
        import torch, torch.distributed as dist
        from torch import nn
        from torch.distributed.fsdp import fully_shard
        dist.init_process_group("hccl")
        torch.npu.set_device(dist.get_rank())
        with torch.device("meta"):
            model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 12), nn.Linear(12, 20))
        fully_shard(model).to_empty(device="npu")
        for layer in model:
            layer.reset_parameters()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, foreach=False)
        for step in range(5):
            model(torch.ones(5, 4, device="npu")).sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=False)
            torch.ones(step + 1, 7, device="npu") * 2  # changing-shapes
            optimizer.step()
        dist.barrier()
        dist.destroy_process_group()
    """
    report("npu", code, "--nproc", 2)


def test_ranks_are_added_up(report):
    code = "import torch\nx = torch.ones(1, device='hpu')\nfor _ in range(100): x = x + 1"
    assert 200 <= report("hpu", code, "--nproc", 2) < 210


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_as_it_would_plain_python(report, number):
    code = f"""
        import os, time, torch
        x = torch.ones(1, device="hpu")
        for _ in range(100): x = x + 1
        os.kill(os.getpid(), {int(number)})
        time.sleep(60)
    """
    assert report("hpu", code, status=-number) > 100


def test_the_report_never_replaces_other_work(rehearse, tmp_path):
    assert "not a report" in rehearse("hpu", "pass", "--report", "script.py", status=2).stderr
    assert (tmp_path / "script.py").read_text() == "pass"
