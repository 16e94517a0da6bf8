# CUDA's environment variables that have a counterpart here. The pairings are ours; each `source`
# documents the vendor's side. `convert` names a function in variables.py beside this file.
counterparts:
  CUDA_VISIBLE_DEVICES:
    name: HABANA_VISIBLE_MODULES
    convert: convert_to_module_ids
    read_at_import: true  # HabanaAI/gaudi-pytorch-bridge: torch/distributed/hccl/__init__.py
    caveat: "takes module ids, which are not device indices: see `hl-smi -Q index,module_id -f csv`."
    source: "docs.habana.ai: Multiple Workloads on a Single Docker"
  NCCL_SOCKET_IFNAME:
    name: HCCL_SOCKET_IFNAME
    source: "HabanaAI/Model-References: PyTorch/computer_vision/classification/torchvision/README.md"

# This stack's own variables. A launch line for another stack drops them.
own:
  - pattern: (HABANA|PT_HPU|HLS|GC_KERNEL)_.*|PT_ENABLE_INT64_SUPPORT|HCCL_(OVER_.*|COMM_ID)|ENABLE_CONSOLE|LOG_LEVEL_(ALL|PT).*
    owner: Intel's Gaudi software
    source: "docs.habana.ai: Runtime Environment Variables; HabanaAI/hccl_demo: README.md"
