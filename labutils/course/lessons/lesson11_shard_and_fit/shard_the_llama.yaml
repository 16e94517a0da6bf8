hints:
  start:
    - "`fully_shard` replaces `DistributedDataParallel`. It changes the module in place, so you need no wrapper. Does one of your calls cover each weight?"
    - Make the mesh with `init_device_mesh(device.type, (WORLD_SIZE,))`, from `torch.distributed.device_mesh`.
    - Call `fully_shard(part, mesh=mesh)`, from `torch.distributed.fsdp`, on each of `llama.model.layers`. Then call it on `llama`, which covers the embedding and the output layer.
  layers:
    - Each call of `fully_shard` makes one group, and the weights of a group are gathered together. How many groups have you made? Is each group freed after it has run?
    - Call it on each of `llama.model.layers` first, and then on `llama`. Keep the default of `reshard_after_forward`, so that a layer is freed after it has run.
  copy:
    - Does a variable hold a second model on the card, or gathered weights?
    - Keep only the sharded model during training. Gather its weights once, after the last step.
  optimizer:
    - "`fully_shard` replaces each weight with a new one. Did the optimizer get the old weights or the new ones?"
    - Make the optimizer after the last call of `fully_shard`.
  cpu:
    - The mesh decides where the shards are kept. Make it with `device.type`, and do not offload the shards to the CPU.
  differs:
    - Sharding changes where the numbers are kept. It does not change the numbers. What else did you change?
    - Keep float32, the optimizer's settings and the lines that use `Steps` as they were. Give the optimizer all of the model's weights.
  verdict:
    - The message names something that would go wrong on the card, or that the check could not confirm. Change the line that it names.
  writers:
    - Every rank must take part in gathering the weights. Only the call of `torch.save` belongs under `if RANK == 0`.
  file: &file
    - A sharded weight is a `DTensor`, and `.cpu()` moves only this rank's part of it.
    - &collective "`weight.full_tensor()` gathers the whole weight. It is a collective, so every rank must call it, although only rank 0 saves the result."
    - &state_dict Above `if RANK == 0`, write `weights = get_model_state_dict(llama, options=StateDictOptions(full_state_dict=True, cpu_offload=True))`. Both names are in `torch.distributed.checkpoint.state_dict`.
  collective: [*collective, *state_dict]
errors:
  'NameError|ImportError':
    - Check your names and imports. `fully_shard` is in `torch.distributed.fsdp`, and `init_device_mesh` is in `torch.distributed.device_mesh`.
  'full_tensor|state_dict|\.cpu\(\)|torch\.save': *file
  'mixed torch.Tensor and DTensor':
    - A sharded weight was used together with an ordinary tensor. FSDP gathers a group only when the group's module is called.
    - Call `fully_shard` on the layers and on `llama`, and then make the optimizer. Call the model as `model(...)`, and not as `model.forward(...)`.
  'DistributedDataParallel':
    - FSDP averages the gradients itself. Remove `DistributedDataParallel`, and train `llama` directly.
  'has already been applied|distinct composable':
    - Shard each module only once. Shard the layers first, and `llama` last.
  '^$': *file
solution:
  - Each layer is a separate group, so the layers are gathered one at a time. The last call makes a group of the remaining weights.
  - The optimizer is made after the sharding, because sharding replaces the weights. Every rank takes part in gathering the weights, and only rank 0 saves them.
