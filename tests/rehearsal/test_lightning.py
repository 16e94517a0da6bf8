"""`lightning_card.py` with the real library, on both devices."""

import json
import os
import shutil
import socket
import subprocess
import sys
from importlib import util
from pathlib import Path

import pytest

from labutils import porting

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not util.find_spec("lightning"), reason="Lightning is not installed"),
]

MODULE = Path(__file__).parents[2] / "notebooks/scripts/lightning_card.py"
SCRIPT = Path(__file__).with_name("train_lightning.py")
DTYPES = {"32-true": "float32", "bf16-mixed": "bfloat16", "16-mixed": "float16"}
TOLERANCES = {"32-true": 1e-5, "bf16-mixed": 5e-3, "16-mixed": 1e-3}
PRECISIONS = {"hpu": ["32-true", "bf16-mixed"], "npu": list(DTYPES)}


def copy_project(folder, package="lightning.pytorch"):
    text = MODULE.read_text().replace("import lightning.pytorch as", f"import {package} as")
    (folder / MODULE.name).write_text(text)
    shutil.copy(SCRIPT, folder)


@pytest.fixture(scope="module")
def cpu_losses(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpu")
    copy_project(folder)
    command = [sys.executable, SCRIPT.name, "out", "1", "32-true"]
    subprocess.run(command, cwd=folder, check=True, env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    result = json.loads((folder / "out.0.json").read_text())["32-true"]
    assert result["computed"] == ["cpu torch.float32"]
    return result["losses"]


def check_results(folder, target, ranks, cpu_losses):
    """The ranks share each of the CPU's batches, so the mean of their losses is the CPU's loss."""
    files = [json.loads((folder / f"out.{rank}.json").read_text()) for rank in range(ranks)]
    for precision in PRECISIONS[target]:
        results = [file[precision] for file in files]
        losses = [sum(step) / ranks for step in zip(*(r["losses"] for r in results), strict=True)]
        assert losses == pytest.approx(cpu_losses, rel=TOLERANCES[precision])
        for rank, result in enumerate(results):
            assert result["losses"][-2:] == losses[-2:], "sync_dist gives every rank the mean"
            assert result["computed"] == [f"{target} torch.{DTYPES[precision]}"]
            assert result["predictions"] == 32 // ranks
            assert result["device"] == ("hpu:0" if target == "hpu" else f"npu:{rank}")
            assert result["module"] == (str(rank) if target == "hpu" and ranks > 1 else None)
            if precision == "16-mixed":  # Huawei's scaler, with the steps of both epochs
                assert result["scaler"]["dynamic"] and result["scaler"]["_growth_tracker"] == 8


ONE_RANK = """
import sys, pytest, torch, lightning_card
from lightning_card import CARD, Trainer, pl

sys.argv[1:] = ["out", "1", *{precisions}]
from train_lightning import DATA, DataLoader, Model

def refuse(words, error=ValueError, model=None, **options):
    with pytest.raises(error, match=words):
        Trainer(logger=False, max_steps=1, **options).fit(model or Model(), DataLoader(DATA))

refuse("this machine has 2", devices=3)
refuse("lightning_card.DDPStrategy", strategy="fsdp")
refuse("lightning_card.DDPStrategy", strategy=pl.strategies.DDPStrategy())
refuse("float64", devices=1, precision=64)
refuse("another device", devices=1, plugins=pl.plugins.MixedPrecision("bf16-mixed", "cpu"))
assert Trainer().num_devices == Trainer(accelerator="gpu", devices="0,1").num_devices == 2
assert Trainer(accelerator="cpu").strategy.root_device.type == "cpu"
assert Trainer(devices=1, precision="bf16").precision_plugin.device == CARD
unused = Trainer(devices=1, strategy="ddp_find_unused_parameters_true").strategy
assert unused._ddp_kwargs == dict(find_unused_parameters=True)

saved = torch.load("out-32-true.ckpt")
assert saved["state_dict"]._metadata and saved["state_dict"]["net.0.weight"].device.type == "cpu"
assert saved["optimizer_states"][0]["state"][0]["momentum_buffer"].device.type == "cpu"

patch = pytest.MonkeyPatch()
if CARD == "hpu":
    refuse("bf16-mixed", precision=16)
    refuse("HABANA_VISIBLE_MODULES", devices=[1])
    patch.setattr(lightning_card.plugin, "is_lazy", lambda: True)
    refuse("PT_HPU_LAZY_MODE=0")
else:
    import lightning
    refuse("single import style", TypeError, lightning.LightningModule())
    assert str(Trainer(devices=[1]).strategy.root_device) == "npu:1"
    from_a_gpu = torch.amp.GradScaler("cpu", init_scale=8.0).state_dict()
    half = Trainer(precision="16-mixed").precision_plugin
    half.load_state_dict(from_a_gpu)
    assert half.scaler.get_scale() == 8
    patch.setattr(torch.npu, "is_bf16_supported", lambda: False)
    refuse("no bfloat16", devices=1, precision="bf16-mixed")
patch.setattr(getattr(torch, CARD), "is_available", lambda: False)
refuse("card works")
"""


@pytest.mark.parametrize(
    ("target", "package"), [("hpu", "lightning.pytorch"), ("npu", "pytorch_lightning")]
)
def test_one_rank_follows_the_cpu_or_refuses(rehearse, tmp_path, cpu_losses, target, package):
    copy_project(tmp_path, package)
    rehearse(target, ONE_RANK.format(precisions=PRECISIONS[target]), "--cards", 2, "--strict")
    check_results(tmp_path, target, 1, cpu_losses)


@pytest.mark.parametrize("option", ["--cards", "--nproc"], ids=["lightning", "torchrun"])
@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_two_ranks_follow_the_cpu(labutils, tmp_path, cpu_losses, target, option):
    copy_project(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    script = [SCRIPT.name, "out", 2, *PRECISIONS[target]]
    done = labutils("rehearse", "--as", target, "--strict", option, 2, *script, **address)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "not-finite" not in done.stderr
    check_results(tmp_path, target, 2, cpu_losses)


FOLLOWED = """\
import lightning_card
from lightning.pytorch.cli import LightningCLI
from lightning_card import DDPStrategy, Trainer

lightning_card.Trainer(accelerator="auto", devices=2, precision="bf16-mixed")
Trainer(accelerator="gpu", strategy=DDPStrategy(find_unused_parameters=True))
LightningCLI(trainer_class=lightning_card.Trainer)
"""


@pytest.mark.parametrize("to", ["hpu", "npu", "any"])
def test_the_remedy_of_a_scan_leaves_nothing_to_port(tmp_path, to):
    (tmp_path / "train.py").write_text("import lightning\nlightning.Trainer()\n")
    (finding,) = porting.scan([tmp_path], to).findings
    assert finding.rule == "lightning" and f"notebooks/scripts/{MODULE.name}" in finding.remedy
    shutil.copy(MODULE, tmp_path)
    (tmp_path / "train.py").write_text(FOLLOWED)
    result = porting.port(tmp_path, to)
    assert not result.findings and not result.changed
