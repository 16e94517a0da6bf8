"""What each of two ranks checks for test_libraries.py: every way to shard follows one CPU process.

The arguments name the checks. They share a process, because importing the libraries is slow.
"""

import functools
import os
import sys

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed import fsdp
from torch.distributed.checkpoint import state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import parallel

name, rank = os.environ["LABUTILS_REHEARSAL"], int(os.environ["RANK"])
module = getattr(torch, name)
module.set_device(rank)
dist.init_process_group("hccl")
mesh = init_device_mesh(name, (2,))
BATCH = torch.randn(8, 8, generator=torch.Generator().manual_seed(1))


def build():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 8))


def adam(model):
    return torch.optim.AdamW(model.parameters(), 1e-2)


def train(model, optimizer, x, steps=4, backward=torch.Tensor.backward):
    """The loss of each step, over both ranks."""
    losses = []
    for _ in range(steps):
        loss = (model(x) - x).float().square().mean()
        backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        total = loss.detach().clone()
        if not total.is_cpu:
            dist.all_reduce(total)
        losses.append(total.item() if total.is_cpu else total.item() / 2)
    return losses


alone = build()
EXPECTED = train(alone, adam(alone), BATCH)
assert EXPECTED[-1] < 0.9 * EXPECTED[0]
half = BATCH.chunk(2)[rank].to(name)


def follows(losses, tolerance=1e-5):
    torch.testing.assert_close(losses, EXPECTED, rtol=0, atol=tolerance)


def fsdp1():
    each_layer = functools.partial(fsdp.wrap.size_based_auto_wrap_policy, min_num_params=100)
    wrap = functools.partial(fsdp.FullyShardedDataParallel, device_id=half.device)
    for options in ({}, {"auto_wrap_policy": each_layer, "use_orig_params": True}):
        model = wrap(build(), **options)
        follows(train(model, adam(model), half))
    assert model.state_dict()["0.weight"].shape == (16, 8)
    model = wrap(build(), mixed_precision=fsdp.MixedPrecision(param_dtype=torch.bfloat16))
    follows(train(model, adam(model), half), 2e-2)


def sharded(model, **options):
    for part in (model[0], model[2], model):
        fsdp.fully_shard(part, mesh=mesh, **options)
    return model


def fsdp2():
    model = sharded(build())
    follows(train(model, adam(model), half))
    assert model[0].weight.to_local().shape == (8, 8)
    model = sharded(build(), mp_policy=fsdp.MixedPrecisionPolicy(param_dtype=torch.bfloat16))
    follows(train(model, adam(model), half), 2e-2)

    layers = sharded(nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 256)))
    before = module.memory_allocated()
    layers(torch.ones(1, 256, device=name)).sum().backward()
    whole_layer = 256 * 256 * 4
    assert module.memory_allocated() - before < 1.1 * whole_layer, "half of each gradient is left"


def meta_weights():
    """A model too large to build is sharded first, and gets its random weights afterwards."""
    draws = []
    for seed in (5, 5, 6):
        with torch.device("meta"):
            model = build()
        sharded(model).to_empty(device=name)
        torch.manual_seed(seed)
        state = torch.get_rng_state()
        for layer in (model[0], model[2]):
            nn.init.normal_(layer.weight)
        assert torch.get_rng_state().equal(state)
        draws.append(torch.cat([model[i].weight.full_tensor().flatten() for i in (0, 2)]).cpu())
    assert draws[0].equal(draws[1]) and not draws[0].equal(draws[2])
    assert len(draws[0].unique()) == 256 and 0.8 < draws[0].std() < 1.2


def checkpoint():
    model = sharded(build())
    optimizer = adam(model)
    losses = train(model, optimizer, half, steps=2)
    weights, moments = state_dict.get_state_dict(model, optimizer)
    dcp.save({"weights": weights, "moments": moments}, checkpoint_id="saved")

    model = sharded(build())
    optimizer = adam(model)
    weights, moments = state_dict.get_state_dict(model, optimizer)
    dcp.load({"weights": weights, "moments": moments}, checkpoint_id="saved")
    state_dict.set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments)
    follows(losses + train(model, optimizer, half, steps=2))


def tensor_parallel():
    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    model = parallel.parallelize_module(build().to(name), mesh, plan)
    follows(train(model, adam(model), BATCH.to(name)))


def accelerate():
    from accelerate import Accelerator

    accelerator, model = Accelerator(), build()
    model, optimizer = accelerator.prepare(model, adam(model))
    assert accelerator.device.type == name and accelerator.num_processes == 2
    follows(train(model, optimizer, half, backward=accelerator.backward))
    assert accelerator.gather(half).cpu().equal(BATCH)
    accelerator.save_state("state")
    accelerator.wait_for_everyone()
    accelerator.load_state("state")


def deepspeed():
    import deepspeed

    buckets = {"reduce_bucket_size": 1000, "allgather_bucket_size": 1000}
    for stage, in_bfloat16 in ((1, False), (2, True), (3, False)):
        config = {
            "train_micro_batch_size_per_gpu": 4,
            "gradient_clipping": 0,
            "bf16": {"enabled": in_bfloat16},
            "zero_optimization": {"stage": stage, **buckets},
        }
        model = build()
        engine, *_ = deepspeed.initialize(model=model, optimizer=adam(model), config=config)
        assert engine.device.type == name
        x = half.bfloat16() if in_bfloat16 else half
        follows(train(engine, engine, x, backward=engine.backward), 2e-2 if in_bfloat16 else 1e-5)
        engine.save_checkpoint(f"stage{stage}")

    config["zero_optimization"]["stage"] = 2  # and with DeepSpeed's own optimizer for the card
    config["optimizer"] = {"type": "AdamW", "params": {"lr": 1e-2, "weight_decay": 1e-2}}
    engine, *_ = deepspeed.initialize(model=build(), config=config)
    follows(train(engine, engine, half, backward=engine.backward), 1e-4)


for check in sys.argv[1:]:
    globals()[check]()
    print("passed", check)
dist.barrier()
dist.destroy_process_group()
