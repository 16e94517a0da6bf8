# What `labutils launch` must know of a Gaudi machine.
source: "docs.habana.ai: Multiple Workloads on a Single Docker"
no_devices: "This line hid every GPU, and we know no such value for Gaudi: use the CPU."
refused_ranks: [3, 5, 6, 7]
refused_ranks_note: A job on part of a Gaudi machine must use 2 or 4 cards, not {ranks}.
reads_mpi_variables: true  # HabanaAI/gaudi-pytorch-bridge: torch/distributed/hccl
device_readers: [accelerate]  # deepspeed reads and sets CUDA_VISIBLE_DEVICES on Gaudi too
# The next three are from DeepSpeed 0.20: accelerator/hpu_accelerator.py and launcher/runner.py.
deepspeed_count: >-
  On Gaudi, deepspeed does not take its number of ranks from HABANA_VISIBLE_MODULES. Give it
  --num_gpus={devices}.
notes:
  - launcher: deepspeed
    pattern: (-i|--include|-e|--exclude) \S+:\S+
    note: "On Gaudi, {found} does not choose the cards. HABANA_VISIBLE_MODULES does."
    for_any: false  # deepspeed puts the ids in CUDA_VISIBLE_DEVICES, which anydevice translates
  - launcher: deepspeed
    pattern: -H|--hostfile
    note: deepspeed does not pass Gaudi's variables to other nodes. List them in .deepspeed_env.
  - launcher: accelerate
    pattern: --gpu-ids [0-9,]+
    note: "{found} becomes HABANA_VISIBLE_MODULES, so check that these are the module ids you mean."
    source: "accelerate 1.16: utils/launch.py"
  - launcher: accelerate
    pattern: --dynamo-backend (?i:inductor)
    note: "Gaudi does not support {found}. Its backend is hpu_backend."
    source: "docs.habana.ai: PyTorch Support Matrix"
  - launcher: srun
    pattern: --gres \S*gpu\S*|(-G|--gpus(-per-\w+)?) \S+
    note: >-
      {found} may land on NVIDIA's nodes, since Intel's Slurm lists Gaudis as gpu too. Name the
      model, as in --gres=gpu:HL-225:8.
    source: "docs.habana.ai: Using Slurm Workload Manager with Intel Gaudi"
