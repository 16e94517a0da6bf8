# How a port to this stack differs, and the stack's own text for the rules in porting/rules.yaml.

plugin_import: torch_npu
next_step: "Next: `labutils rehearse --as npu --report report.json SCRIPT`."
indexed: true
pins_by_name: false
scaler: true
tensor_types: true
properties: true
out_of_memory: true
profiler: torch_npu.profiler
compiler: aot_eager
refused_compilers: [cudagraphs, tensorrt]
marker: mstx
marks: [mark, range_push, range_pop, range_start, range_end]
switches:
  cuda.matmul.allow_tf32: matmul.allow_hf32
  cudnn.allow_tf32: conv.allow_hf32
channels_last: false
complex: true
accelerator_memory: true
keywords: {device: device_name, msg: message, cuda_graph: npu_graph}  # where the card's own calls differ
signatures: {}
calls:
  CUDAGraph: {rename: NPUGraph, fix: review, note: Use NPUGraph.}
  CUDAPluggableAllocator: {manual: true, note: NPUPluggableAllocator needs an allocator built for CANN.}
  get_device_properties: {fix: review, note: "Use only the fields name and total_memory, and not CUDA's other fields."}

# For a field that neither a rule below nor porting/rules.yaml has.
defaults:
  source: 'torch-npu 2.13: npu/__init__.py'

rules:
  cuda-method:
    remedy: Write .to("npu"), or .npu(index).
  error-text:
    remedy: Look for "NPU out of memory".
    source: 'torch-npu 2.13: lib/libtorch_npu.so'
  integer-device:
    message: A plain number does not say which kind of device it means, so torch and its plugins decide.
  plugin-import:
    source: 'Ascend/pytorch: README.md'
  capability:
    message: On Ascend the capability is None, unless you set a value in TORCH_NPU_DEVICE_CAPABILITY.
  device-properties:
    message: An Ascend's properties differ from a GPU's. It has no compute capability, so major and minor mean nothing.
    remedy: Use get_device_name(), mem_get_info() or is_bf16_supported() of torch.npu. For the number of cores, read the field vector_core_num.
  cuda-version:
    source: 'torch-npu 2.13: __init__.py'
  cuda-switch:
    source: 'torch-npu 2.13: __init__.py'
  tf32:
    message: Ascend ignores the TF32 settings. Its own faster, less precise format is HF32, which rounds differently.
    remedy: Set torch.npu.{new}. Turn it off when you compare runs.
    source: 'torch-npu 2.13: npu/npu_config.py'
  autocast:
    remedy: Use torch.npu.amp.
    source: 'torch-npu 2.13: npu/amp'
  float16:
    source: 'torch-npu 2.13: npu/amp'
  grad-scaler:
    message: CUDA's scaler turns itself off. PyTorch's generic scaler misses an overflow on chips that give the largest finite value instead of Inf.
    remedy: Use torch.npu.amp.GradScaler. Its fifth argument is `dynamic`, so pass `enabled` as a keyword.
    source: 'torch-npu 2.13: npu/amp'
  scaler-state:
    message: Huawei's scaler raises a KeyError for a state that was saved on a GPU, because that state has no key "dynamic".
    remedy: Add that key when you load the state.
    source: 'torch-npu 2.13: npu/amp/grad_scaler.py'
  fused-optimizer:
    message: Ascend's fused AdamW does not accept the arguments that a gradient scaler passes to it.
    remedy: Remove fused=True.
    source: 'Ascend/pytorch: docs/zh/api/native_api, torch-optim.md'
  float64:
    message: On an Ascend a cast to float64 gives float32, and some operators refuse float64.
    source: 'Ascend/pytorch: torch_npu/csrc/aten/common/ToKernelNpu.cpp'
  nccl:
    source: 'torch-npu 2.13: _init/registry/distributed.py'
  data-parallel:
    message: Huawei lists DataParallel as unsupported.
    source: 'Ascend/pytorch: docs/zh/api/native_api, torch-nn.md'
  compile:
    message: On Ascend the default backend, inductor, needs Triton-Ascend, which you must install separately.
    remedy: Start with backend="aot_eager", which needs no other package but is no faster. Then try "inductor", or "npugraphs" for fixed shapes.
    source: 'Ascend/pytorch: docs/zh/user_guide/torch_compile'
  profiler:
    remedy: Use torch_npu.profiler, with ProfilerActivity.NPU.
    source: 'torch-npu 2.13: profiler'
  profiler-table:
    message: Huawei's profiler has no key_averages().
    source: 'torch-npu 2.13: profiler'
  nvtx:
    remedy: Use torch.npu.mstx, or torch.profiler.record_function.
    source: 'torch-npu 2.13: npu/mstx.py'
  variable-without-twin:
    source: 'hicann/hccl: docs/zh/user_guide/hccl_env'
  status-tool:
    remedy: Remove this call, or use `npu-smi info`, whose options and output differ. A rehearsal has no npu-smi, so in Python call it only under `if shutil.which("npu-smi"):`.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  nvml:
    remedy: Use torch.npu.mem_get_info() for memory. For other values, run `npu-smi info` in a terminal.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  gpu-request:
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  cuda-install:
    source: 'torch-npu 2.13: __init__.py'
  cuda-extension:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  triton:
    remedy: Install Huawei's Triton-Ascend, and keep the kernel. A rehearsal runs it, and checks the card's limits on its grid and its tiles. Lesson 12 shows how to meet them.
    source: 'triton-lang/triton-ascend: docs/en/migration_guide/migrate_from_gpu.md'
  apex:
    remedy: Use torch.autocast, torch.nn.LayerNorm and DistributedDataParallel. For fused optimizers, use torch_npu.optim.
    source: 'torch-npu 2.13: optim'
  flash-attn:
    source: 'Ascend/pytorch: docs/zh/api/native_api, torch-nn-functional.md'
  flash-attention-option:
    source: 'Ascend/pytorch: docs/zh/api/native_api, torch-nn-functional.md'
  bitsandbytes:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  cupy:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  nvidia-library:
    source: 'torch-npu 2.13: contrib/transfer_to_npu.py'
  float8:
    message: An Ascend A2 can store float8, but cannot cast it or compute with it. An Ascend 950 can do both.
    source: CANN's page on aclnnCast
  int4:
    source: 'torch-npu 2.13: its list of operators'
  sparse:
    message: On Ascend an operator on a sparse tensor raises an error if it has no kernel. It does not fall back to the CPU.
    source: 'Ascend/pytorch: VariableFallbackKernel.cpp'
  channels-last:
    source: 'Ascend/pytorch: torch_npu/csrc/aten/common/ToKernelNpu.cpp'
  cuda-image:
    remedy: Start from Huawei's image, quay.io/ascend/torch-npu or quay.io/ascend/cann.
    source: 'Ascend/pytorch: docker/OVERVIEW.md'
  torch-pin:
    source: 'torch-npu 2.13: __init__.py'
  accelerate-config:
    remedy: Set distributed_type to MULTI_NPU in accelerate's settings, and leave out --multi_gpu.
  compile-option:
    message: '{name} selects inductor. On Ascend, inductor needs Triton-Ascend, which you must install separately.'
    remedy: Turn compilation off at first.
    source: 'Ascend/pytorch: docs/zh/user_guide/torch_compile'
  inference-engine:
    remedy: For vLLM, install its plugin vllm-ascend. For another engine, look in its manual. Test the engine on a card, and not in a rehearsal.
    source: 'vllm-project/vllm-ascend'
