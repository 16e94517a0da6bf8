"""The training run of the task's check: python train_one_epoch.py [PORT DEVICE]

It trains the original on the CPU, or a port on a device. Both get the same weights and batches.
"""

import importlib
import runpy
import sys

import reference  # type: ignore[import-not-found]  # it is beside this file
import torch

from labutils import parity, targets

model, make_optimizer = reference.build(seed=1), reference.optimizer
if sys.argv[1:]:
    file, device = sys.argv[1:]
    if plugin := targets.get(device).plugin:
        importlib.import_module(plugin)
    port = runpy.run_path(file)
    original, model = model, port["Model"]()
    parity.copy_weights(original, model)
    model, make_optimizer, reference.loss = model.to(device), port["optimizer"], port["loss"]
torch.manual_seed(0)  # building the port drew more random numbers
reference.train(model, make_optimizer(model.parameters()), range(1))
