"""Run a script as one rank, and note how much of the model that rank holds. The check uses it.

observe_shards.py NOTES WEIGHTS SCRIPT [ARGUMENT]...
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

from train_ranks import RANK

# isort: split
import torch
from llama_steps import LEARNING_RATE, STEPS, Steps
from small_llama import make_model
from torch.distributed.tensor import DTensor
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook

notes: dict[str, Any] = {"format": 1, "most": 0, "steps": 0}
outermost: list[torch.nn.Module] = []


def held(weights: Any) -> int:
    return sum((w.to_local() if isinstance(w, DTensor) else w).numel() for w in weights)


def before_forward(module: torch.nn.Module, _: Any) -> None:
    if not outermost:
        outermost.append(module)
    if isinstance(module, torch.nn.Linear):
        notes["most"] = max(notes["most"], held(outermost[0].parameters()))


def before_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    notes["steps"] += 1
    notes["devices"] = sorted({weight.device.type for weight in weights})
    notes["at_rest"] = held(weight for model in outermost for weight in model.parameters())
    own = {id(weight) for model in outermost for weight in model.parameters()}
    notes["strays"] = sum(id(weight) not in own for weight in weights)


def train_alone() -> torch.nn.Module:
    model, steps = make_model(), Steps(torch.device("cpu"))
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    for step in range(STEPS):
        steps.loss(model, step).backward()
        optimizer.step()
        optimizer.zero_grad()
    notes.update(whole=held(model.parameters()), losses=steps.losses)
    return model


def open_weights(path: Path, trained: torch.nn.Module) -> None:
    """Note why the file is not a whole model on the CPU, or else how far it is from `trained`."""
    if not path.is_file():
        notes["fault"] = "is missing"
        return
    weights = torch.load(path, weights_only=False)
    if not isinstance(weights, dict) or not all(map(torch.is_tensor, weights.values())):
        notes["fault"] = "is not a dictionary of tensors"
    elif any(type(w) not in (torch.Tensor, torch.nn.Parameter) for w in weights.values()):
        notes["fault"] = "holds only rank 0's shards, as DTensors"
    elif not all(weight.is_cpu for weight in weights.values()):
        notes["fault"] = "holds tensors on the device, so it needs a card to open"
    else:
        saved, steps = make_model(), Steps(torch.device("cpu"))
        try:
            saved.load_state_dict(weights)
        except RuntimeError as error:
            notes["fault"] = f"does not fit the model. {str(error).splitlines()[1].strip()[:200]}"
            return
        notes["gap"] = abs(steps.loss(saved, STEPS) - steps.loss(trained, STEPS)).item()


def main() -> None:
    notes_file, weights_file = map(Path, sys.argv[1:3])
    sys.argv = sys.argv[3:]
    with (
        register_module_forward_pre_hook(before_forward),
        register_optimizer_step_pre_hook(before_step),
    ):
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
    if RANK == 0:
        open_weights(weights_file, train_alone())
        notes_file.write_text(json.dumps(notes))


if __name__ == "__main__":
    main()
