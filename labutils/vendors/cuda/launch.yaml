# What a launch line may keep that is CUDA's own. Each vendor's launch.yaml can add `notes` too.
# launch/facts.py describes the fields.
notes:
  - launcher: accelerate
    pattern: --dynamo-backend (?i:cudagraphs|\w*nvfuser|fx2trt|tensorrt)
    note: "{found} is CUDA's own. Leave it out, or name the card's backend."
    source: &dataclasses "accelerate 1.16: utils/dataclasses.py"
  - launcher: accelerate
    pattern: --mixed-precision fp8|--fp8-backend \w+
    note: "{found} needs a library of FP8 kernels for the card. Start with bf16."
    source: *dataclasses
  - launcher: accelerate
    pattern: --enable-cpu-affinity
    note: "{found} works through CUDA, and does nothing without it."
    source: "accelerate 1.16: utils/environment.py"
  - launcher: accelerate
    pattern: --use-megatron-lm
    note: "{found} starts NVIDIA's Megatron-LM, which needs a port of its own."
    source: *dataclasses
  - launcher: accelerate
    pattern: --(deepspeed-)?config-file \S+
    note: "{found} was not read. Check the devices, precision and compiler that it names."
    source: "accelerate 1.16: commands/launch.py"
  - launcher: deepspeed
    pattern: --launcher (?i:mvapich)
    note: "{found} asks for MVAPICH2-GDR, which is built on CUDA."
    source: "DeepSpeed 0.20: launcher/multinode_runner.py"
  - launcher: srun
    pattern: --export (?=\S*[$`])\S*(CUDA|NCCL)_\S*
    note: "{found} is not known until the line runs, so its variables are not translated."
    source: &srun "Slurm 22.05: srun(1)"
  - launcher: srun
    pattern: --(gpu-bind|gpu-freq|accel-bind) \S+
    note: "{found} is for GPUs. Check that the cluster offers it for the card."
    source: *srun
  - launcher: uv
    pattern: --(extra|group|index|index-url|extra-index-url|default-index|with) \S*(cuda|cu1\d\d)\S*
    note: "{found} installs packages that are built for CUDA."
    source: "uv 0.13: uv help run"
  # In the next three, a later use of the same option would override the first.
  - pattern: --tf32[= ](?i:true|t|yes|y|1)(?!.* --tf32\b)
    note: "{found} is CUDA's own, and transformers' Trainer refuses it on any other device."
    fails: true
    source: &trainer "transformers 5.27: training_args.py"
  - pattern: --tf32(?![= ](?i:true|t|yes|y|1|false|f|no|n|0)\b)(?!.* --tf32\b)
    note: "{found} is CUDA's own. If it is on, transformers' Trainer refuses any other device."
    source: *trainer
  - pattern: (--|\+\+?)?((\w+\.)?(trainer|fabric)\.)?accelerator[= ](gpu|cuda)(?!.*\baccelerator[= ])
    note: >-
      {found} asks Lightning for a GPU, and it stops when it finds none. Use the Trainer of the
      course's lightning_card.py, and set accelerator to auto.
    fails: true
    source: "lightning 2.6: pytorch/trainer/connectors/accelerator_connector.py"
  - pattern: flash_attention_[234]|--(use[_-])?flash[_-]attn
    note: "{found} asks for flash-attn, whose kernels are CUDA's. Start with sdpa."
    source: Dao-AILab/flash-attention
  - pattern: paged_[a-z]+_(8|32)bit|[a-z_]+_8bit|--load[_-]in[_-][48]bit|bitsandbytes
    note: "{found} asks for bitsandbytes. Check that its release has this for the card."
    source: *trainer
  - pattern: --(quantization|kv[_-]cache[_-]dtype)[= ](fp8|nvfp4|\w*marlin)\w*
    note: "{found} needs kernels of its own. Check which formats the card's plugin has."
    source: "sgl-project/sglang: pull request 9189"
  - pattern: flashinfer|tensorrt|trtllm|nsys|ncu|nvprof|nvidia-smi|--gpus[= ]all|--runtime[= ]nvidia
    note: "{found} is for NVIDIA's GPUs."
    source: "docs.nvidia.com; flashinfer-ai/flashinfer"
