# What `labutils launch` and the lessons must know of an Ascend machine.
source: "hicann/hccl: docs/zh/user_guide/hccl_env; torch 2.13: torch/distributed/run.py"
every_card: npu  # for torchrun's --nproc_per_node
# accelerate 1.16: commands/launch.py; DeepSpeed 0.20: launcher/runner.py and launcher/launch.py
device_readers: [accelerate, deepspeed]
# By default, every job on the machine wants the same ports.
ports: {variable: HCCL_IF_BASE_PORT, count: 32}
notes:
  - launcher: srun
    pattern: --gres \S*gpu\S*|(-G|--gpus(-per-\w+)?) \S+
    note: >-
      {found} asks Slurm for GPUs. The resource for an Ascend has whatever name your cluster gave
      it: `sinfo -o "%N %G"` shows it.
    source: "Slurm 22.05: srun(1)"
