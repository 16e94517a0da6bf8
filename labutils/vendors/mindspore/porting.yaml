# How a port to this stack differs, and the stack's own text for the rules in porting/rules.yaml.

# For a field that neither a rule below nor porting/rules.yaml has.
defaults:
  remedy: Choose the device once, with mindspore.set_device("Ascend"), and remove the code that moves each tensor.
  message: This is specific to CUDA, and MindSpore does not use it.
  source: MindSpore 2.10, on the CPU

rules:
  float64:
    message: Some of MindSpore's layers, such as Dense, refuse float64.
    source: MindSpore 2.10, on the CPU
  nccl:
    remedy: Call mindspore.communication.init(), and launch with msrun.
    source: MindSpore 2.10, on the CPU
  data-parallel:
    message: MindSpore has no single-process DataParallel.
    remedy: Launch with msrun, and sum gradients with nn.DistributedGradReducer.
    source: MindSpore 2.10, on the CPU
  variable-without-twin:
    source: 'hicann/hccl: docs/zh/user_guide/hccl_env'
  status-tool:
    remedy: Use `npu-smi info`, whose options and output differ.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  nvml:
    remedy: Use `npu-smi info`.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  gpu-request:
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  cuda-install:
    source: 'torch-npu 2.13: __init__.py'
  cuda-extension:
    remedy: First look for an operator in the framework. If there is none, write plain tensor code, or use one of the vendor's fused operators. Writing a new kernel is a large, separate project.
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  triton:
    remedy: Write the kernel with mindspore.ops.
    source: 'Ascend/pytorch: docs/zh/user_guide/torch_compile'
  apex:
    remedy: Use mindspore.amp and MindSpore's own optimizers.
    source: 'torch-npu 2.13: optim'
  flash-attn:
    remedy: Write attention with mindspore.ops, and compare it with the original.
    source: 'Ascend/pytorch: docs/zh/api/native_api, torch-nn-functional.md'
  bitsandbytes:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  cupy:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  nvidia-library:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  cuda-image:
    remedy: Start from Huawei's image, quay.io/ascend/cann.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  mindspore-twin:
    message: '{name} is {new} in MindSpore.'
    remedy: We know of no default that differs. Check it with labutils.parity.compare.
  mindspore-differs:
    message: '{name} is {new} in MindSpore, and differs. {note}'
    remedy: Correct for that difference, and check the result with labutils.parity.compare.
  mindspore-no-twin:
    message: '{name} has no counterpart in MindSpore. {note}'
    remedy: Lesson 05 shows how MindSpore does this.
  mindspore-unlisted:
    message: '{name} is not in our table of counterparts.'
    remedy: Look it up in Huawei's table. Much of mindspore.mint, which that table prefers, has no CPU kernel.
    source: 'mindspore-ai/docs: docs/mindspore/source_en/note/api_mapping/pytorch_api_mapping.md'
