"""What each rank checks for test_ranks.py."""

import copy
import os

import psutil
import pytest
import torch
import torch.distributed as dist

name, rank = os.environ["LABUTILS_REHEARSAL"], int(os.environ["RANK"])
if name == "npu":
    torch.npu.set_device(rank)
dist.init_process_group("hccl")


def mine(*values, **options):
    return torch.tensor(values, device=name, **options) + rank


here = torch.device(name, rank if name == "npu" else 0)
made = [
    mine(1),
    torch.ones(1).to(name),
    torch.ones(1, device=name),
    torch.nn.Linear(1, 1).to(name).bias,
]
assert {t.device for t in made} == {here} and dist.get_backend() == "hccl"
for process in (psutil.Process(), psutil.Process().parent()):
    for link in process.net_connections():
        assert link.laddr.ip in ("127.0.0.1", "::1", "::ffff:127.0.0.1"), link

x = mine(1.0, 2.0)
dist.all_reduce(x)
assert x.tolist() == [3, 5]
x = mine(1.0)
dist.all_reduce(x, dist.ReduceOp.AVG, async_op=True).wait()
assert x.item() == 1.5
x = mine(1.0)
dist.broadcast(x, 1)
assert x.item() == 2
x = mine(0, 0)
dist.all_gather_into_tensor(x, mine(5))
assert x.tolist() == [5, 6]
x = mine(0.0)
dist.reduce_scatter_tensor(x, mine(1.0, 2.0))
assert x.item() == 3 + 2 * rank
x = mine(0, 0)
dist.all_to_all_single(x, mine(10, 20))
assert x.tolist() == [[10, 11], [20, 21]][rank]
x = mine(0)
waiting = dist.irecv(x, 1 - rank)
dist.send(mine(7), 1 - rank)
waiting.wait()
assert x.item() == 8 - rank
objects = [None, None]
dist.all_gather_object(objects, {"rank": rank})
assert objects == [{"rank": 0}, {"rank": 1}]
x = mine(1)
dist.all_reduce(x, group=dist.new_group([0, 1]))
assert x.item() == 3
dist.barrier()
with pytest.raises(RuntimeError, match="cpu"):
    dist.all_reduce(torch.ones(1))
if name == "npu":
    with pytest.raises(RuntimeError, match="HCCL allreduce: Unsupported data type"):
        dist.all_reduce(mine(1.0, dtype=torch.float64))
    with pytest.raises(RuntimeError, match="Cannot use ReduceOp.BOR"):
        dist.all_reduce(mine(1), dist.ReduceOp.BOR)
    with pytest.raises(RuntimeError, match="contiguous"):
        dist.all_reduce(mine(1, 2, 3)[::2])
    with pytest.raises(RuntimeError, match="same device"):
        mine(1) + torch.ones(1, device=f"npu:{1 - rank}")

torch.manual_seed(0)
alone = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 1))
batch = torch.randn(8, 3)
alone(batch).square().mean().backward()
three_steps = copy.deepcopy(alone)
for _ in range(3):
    three_steps(batch)
variance = three_steps[1].running_var
for options in ({}, {"gradient_as_bucket_view": True, "find_unused_parameters": True}):
    model = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone)).to(name)
    model = torch.nn.parallel.DistributedDataParallel(model, **options)
    for _ in range(3):
        model.zero_grad()
        model(batch.chunk(2)[rank].to(name)).square().mean().backward()
    for ours, theirs in zip(model.parameters(), alone.parameters(), strict=True):
        torch.testing.assert_close(ours.grad.cpu(), theirs.grad)
    torch.testing.assert_close(model.module[1].running_var.cpu(), variance)
with torch.autocast(name, torch.bfloat16):
    loss = model(batch.chunk(2)[rank].to(name)).float().square().mean()
loss.backward()
three_steps(batch)
torch.testing.assert_close(model.module[1].running_var.cpu(), variance, rtol=1e-2, atol=0)
dist.barrier()
dist.destroy_process_group()
print("done")
