"""Train with `lightning_card`, and write what each precision gave to the JSON file in argv[1].

The other arguments are the number of ranks and the precisions.
"""

import json
import os
import sys
from pathlib import Path

import lightning_card
import torch
from lightning_card import pl
from torch.utils.data import DataLoader, TensorDataset

OUT, RANKS, PRECISIONS = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
ROWS = torch.randn(32, 8, generator=torch.Generator().manual_seed(0))
DATA = TensorDataset(ROWS, ROWS[:, :4].argmax(1))

all_reduce = torch.distributed.all_reduce


def refuse_average(tensor, op=torch.distributed.ReduceOp.SUM, **options):
    """Gaudi software 1.19 has no AVG (backend/helpers/collective_utils.cpp in its bridge)."""
    assert op != torch.distributed.ReduceOp.AVG
    return all_reduce(tensor, op, **options)


torch.distributed.all_reduce = refuse_average


class Model(pl.LightningModule):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        layers = torch.nn.Linear(8, 16), torch.nn.ReLU(), torch.nn.Linear(16, 4)
        self.net = torch.nn.Sequential(*layers)
        self.losses, self.computed = [], set()

    def forward(self, batch):
        scores = self.net(batch[0])
        self.computed.add(f"{scores.device.type} {scores.dtype}")
        return scores

    def validation_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self(batch).float(), batch[1])
        self.log("loss", loss, on_epoch=True, sync_dist=True)
        return loss

    test_step = validation_step

    def training_step(self, batch):
        loss = torch.nn.functional.cross_entropy(self(batch).float(), batch[1])
        self.losses.append(loss.item())
        assert loss < torch.tensor(torch.inf).to(self.device).item()  # as a metric's first best
        return loss

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.2, momentum=0.9)


def make_trainer(precision, epochs):
    return lightning_card.Trainer(
        devices=RANKS,
        precision=precision,
        max_epochs=epochs,
        gradient_clip_val=1.0,
        callbacks=[pl.callbacks.EarlyStopping("loss")],
        use_distributed_sampler=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
        logger=False,
    )


def train(precision):
    """Train for an epoch, and resume for another. Each rank has different rows."""
    first, model, saved = make_trainer(precision, 1), Model(), f"{OUT.stem}-{precision}.ckpt"
    loader = DataLoader(DATA, 8 // RANKS, sampler=range(first.global_rank, len(DATA), RANKS))
    first.fit(model, loader, loader)
    first.save_checkpoint(saved)
    second, resumed = make_trainer(precision, 2), Model()
    second.fit(resumed, loader, loader, ckpt_path=saved)
    means = [
        each(resumed, loader, verbose=False)[0]["loss"] for each in (second.validate, second.test)
    ]
    scaler = getattr(second.precision_plugin, "scaler", None)
    return {
        "losses": model.losses + resumed.losses + means,
        "predictions": sum(map(len, second.predict(resumed, loader))),
        "computed": sorted(model.computed | resumed.computed),
        "scaler": scaler and scaler.state_dict(),
        "device": str(second.strategy.root_device),
        "module": os.environ.get("HLS_MODULE_ID"),
    }


results = {precision: train(precision) for precision in PRECISIONS}
OUT.with_suffix(f".{os.environ.get('LOCAL_RANK', 0)}.json").write_text(json.dumps(results))
