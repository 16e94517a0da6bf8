"""Train the small Llama under `accelerate launch`. It names no device, and does not name FSDP."""

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from llama_steps import LEARNING_RATE, STEPS, Steps
from small_llama import make_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="write the losses here, as JSON")
    args = parser.parse_args()

    accelerator = Accelerator()
    model = make_model()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE)
    model, optimizer = accelerator.prepare(model, optimizer)  # the optimizer gets the shards

    steps = Steps(accelerator.device, accelerator.process_index, accelerator.num_processes)
    for step in range(STEPS):
        accelerator.backward(steps.loss(model, step))
        optimizer.step()
        optimizer.zero_grad()

    steps.write(args.out)
    where = f"{accelerator.num_processes} x {accelerator.device.type}"
    kind = type(next(model.parameters())).__name__
    accelerator.print(f"{accelerator.distributed_type.value} on {where}; each weight is a {kind}")
    # Accelerate's own wait_for_everyone() asks for "hpu:N", which Gaudi does not support.
    if accelerator.num_processes > 1:
        torch.distributed.barrier()  # let the last collective finish before Python exits
    accelerator.end_training()


if __name__ == "__main__":
    main()
