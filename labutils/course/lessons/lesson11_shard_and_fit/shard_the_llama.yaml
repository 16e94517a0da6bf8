hints:
  start:
    - "`fully_shard` takes the place of `DistributedDataParallel`. It changes a module where it is, and needs no wrapper around it."
    - Make the mesh with `init_device_mesh(device.type, (WORLD_SIZE,))`, from `torch.distributed.device_mesh`.
    - Call `fully_shard(part, mesh=mesh)`, from `torch.distributed.fsdp`, on each of `llama.model.layers`, and last on `llama` itself, which covers the embedding and the output layer.
  layers:
    - Each call of `fully_shard` makes one group, and a group's weights are gathered together. How many groups have you made, and is each freed after its turn?
    - Call it on each of `llama.model.layers` first, and then on `llama`. Leave `reshard_after_forward` as it is, so that a layer is freed after its turn.
  optimizer:
    - "`fully_shard` replaces each weight with a new one. Which ones was the optimizer given?"
    - Make the optimizer after the last call of `fully_shard`.
  cpu:
    - The mesh decides where the shards are kept. Make it with `device.type`, and use no offloading.
  differs:
    - Sharding changes where the numbers are kept, and not the numbers. What else did you change?
    - Keep float32, the learning rate and `Steps` as they were, and give the optimizer all of the model's weights.
  file: &file
    - A sharded weight is a `DTensor`, and `.cpu()` moves only this rank's part of it.
    - &collective "`weight.full_tensor()` gathers the whole weight. It is a collective, so every rank must call it, though only rank 0 saves the result."
    - &state_dict Above `if RANK == 0`, write `weights = get_model_state_dict(llama, options=StateDictOptions(full_state_dict=True, cpu_offload=True))`. Both names are in `torch.distributed.checkpoint.state_dict`.
  collective: [*collective, *state_dict]
errors:
  'IndentationError|SyntaxError|NameError|ImportError':
    - That is a slip in Python. `fully_shard` is in `torch.distributed.fsdp`, and `init_device_mesh` in `torch.distributed.device_mesh`.
  'full_tensor|state_dict|\.cpu\(\)|torch\.save': *file
  'mixed torch.Tensor and DTensor':
    - A sharded weight was used before it was gathered. FSDP gathers a group when its module is called.
    - Call `fully_shard` on the layers and on `llama`, and call the model as `model(...)`, never `model.forward(...)`.
  'DistributedDataParallel':
    - FSDP averages the gradients itself. Remove `DistributedDataParallel`, and train `llama` directly.
  'has already been applied|distinct composable':
    - Shard from the inside out, and each module once. The layers come first, and `llama` last.
  '^$': *file
solution:
  - Each layer is a group of its own, so only one is whole at a time. The last call takes what is left over.
  - The optimizer comes after the sharding, which replaces the weights. Every rank takes part in gathering them, and rank 0 alone saves them.
