# How a port to this stack differs, and the stack's own text for the rules in porting/rules.yaml.

plugin_import: habana_frameworks.torch.core
next_step: "Next: `labutils rehearse --as hpu --report report.json SCRIPT`. On the card, set PT_HPU_LAZY_MODE=0."
indexed: false  # a process has one card
pins_by_name: true
scaler: false
tensor_types: false  # its FloatTensor takes data, never sizes
properties: false
out_of_memory: false
profiler: null
compiler: hpu_backend
refused_compilers: [inductor, cudagraphs, tensorrt]
marks: []
switches: {}
channels_last: true
complex: false
accelerator_memory: false
keywords: {}
signatures:  # beside those in api.json
  profiler.profile: activities, debug_activities, schedule, on_trace_ready, record_shapes, profile_memory, with_stack, with_flops, with_modules, experimental_config, use_cuda
calls:  # the names of torch.cuda that are not a plain rename. `drops`: what the card's own call lacks can be left out
  set_device: {remove: set-device, fix: review}
  empty_cache: {remove: empty-cache, fix: safe}
  ipc_collect: {remove: empty-cache, fix: safe}
  synchronize: {drops: true, note: It takes no device.}
  is_bf16_supported: {drops: true, note: It takes no argument.}
  Event: {drops: true, note: It takes only enable_timing.}
  memory_summary: {drops: true, note: It takes only a device.}
  reset_max_memory_allocated: {rename: reset_peak_memory_stats}
  reset_max_memory_cached: {rename: reset_peak_memory_stats}
  memory_reserved: &pool {fix: review, note: "It returns the size of the whole memory pool, even if little of it is in use."}
  max_memory_reserved: *pool
  memory_stats: {manual: true, note: "Its keys are Limit, InUse, MaxInUse and so on."}
  OutOfMemoryError: {note: 'Catch a RuntimeError that says "Allocation failed".'}
  CUDAGraph: &graphs {manual: true, note: "HPUGraph works only in lazy mode. In eager mode, use torch.compile."}
  graph: *graphs
  make_graphed_callables: *graphs

# For a field that neither a rule below nor porting/rules.yaml has.
defaults:
  source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/hpu'

rules:
  cuda-method:
    remedy: 'Write .to("hpu"), with no index: a process has one card.'
  device-index:
    message: A Gaudi process has one card. "hpu:N" is not supported, but it gives only a warning.
    remedy: Write "hpu". If other code adds the number, make that number 0. Intel's plugin gives each rank its own card. A model that is split over cards needs one process for each card.
    source: 'HabanaAI/gaudi-pytorch-bridge: habana_eager/ops/empty.cpp'
  index-test:
    message: On Gaudi the device of every rank is just "hpu", so its index does not identify the rank or the card.
    source: 'HabanaAI/gaudi-pytorch-bridge: habana_eager/ops/empty.cpp'
  error-text:
    remedy: Look for "Allocation failed".
    source: 'HabanaAI/gaudi-pytorch-bridge: backend/synapse_helpers/device_memory.cpp'
  integer-device:
    message: A plain number selects a card of the default accelerator, but a Gaudi process has only one card.
    source: 'HabanaAI/gaudi-pytorch-bridge: habana_eager/ops/empty.cpp'
  set-device:
    message: This fails without CUDA. A Gaudi process has one card, so there is nothing to select.
    remedy: Remove it. Intel's plugin takes the card for LOCAL_RANK, or any free card.
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/distributed/hccl'
  pin-memory:
    message: Without a device argument, pinning fails an assertion in Intel's plugin (in 1.19, and in 1.24 at least in lazy mode). A rehearsal does not show this failure.
    remedy: Pass device="hpu". Recent releases of torch warn that this argument is deprecated, but they accept it.
    source: 'HabanaAI/gaudi-pytorch-bridge: habana_eager/ops/pin_memory.cpp, habana_kernels/kernels_register.cpp'
  plugin-import:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/autoload'
  empty-cache:
    message: torch.hpu has no {name}.
  capability:
    message: On Gaudi the capability is a string that holds the driver's version, so a test on it fails or means nothing.
  device-properties:
    message: On Gaudi the properties are one string, with no fields.
  cuda-version:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/__init__.py'
  cuda-switch:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/__init__.py'
  autocast:
    remedy: Write torch.autocast("hpu", dtype=torch.bfloat16).
    source: 'docs.habana.ai: Importing PyTorch Models Manually'
  float16:
    message: Gaudi has no gradient scaler, so small float16 gradients round to zero.
    source: 'docs.habana.ai: Importing PyTorch Models Manually'
  grad-scaler:
    message: Gaudi has no gradient scaler, and CUDA's scaler turns itself off.
    remedy: Disable the scaler. Make sure that the code always trains in bfloat16 or float32, and never in float16.
    source: 'docs.habana.ai: Importing PyTorch Models Manually'
  float64:
    message: On a Gaudi a float64 tensor reports float64, but its values are stored as float32.
    source: 'HabanaAI/gaudi-pytorch-bridge: backend/helpers/create_tensor.cpp'
  nccl:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/distributed/hccl'
  unnamed-backend:
    message: Intel's plugin makes the backend a required argument.
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/core/torch_overwrites.py'
  device-ids:
    message: This selects a card by its number. Gaudi does not support "hpu:N", and older releases of Intel's plugin, such as 1.19, have no device_id.
    remedy: Leave it out, as Intel's examples do.
    source: 'HabanaAI/Model-References: PyTorch/examples/computer_vision/hello_world/mnist.py'
  data-parallel:
    message: DataParallel uses several cards from one process, but a Gaudi process has only one card. (We infer this from the driver's source.)
    source: 'HabanaAI/drivers.accel.habanalabs.kernel: habanalabs_drv.c'
  compile:
    message: Gaudi does not support inductor, which is the default backend, or inductor's modes and options.
    remedy: Pass backend="hpu_backend", in eager mode.
    source: 'docs.habana.ai: PyTorch Support Matrix'
  profiler:
    remedy: Use torch.profiler with ProfilerActivity.HPU.
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/activity_profiler'
  profiler-table:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/activity_profiler'
  nvtx:
    remedy: Label a range with torch.profiler.record_function.
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/hpu'
  variable-without-twin:
    source: 'docs.habana.ai: Runtime Environment Variables'
  status-tool:
    remedy: Remove this call, or use hl-smi, whose options and output differ. A rehearsal has no hl-smi, so in Python call it only under `if shutil.which("hl-smi"):`.
    source: 'docs.habana.ai: hl-smi'
  nvml:
    remedy: Use torch.hpu.mem_get_info() for memory. For other values, run hl-smi in a terminal.
    source: 'docs.habana.ai: hl-smi'
  gpu-request:
    source: 'vllm-project/vllm-gaudi: docs/getting_started/installation.md'
  cuda-install:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/__init__.py'
  cuda-extension:
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  triton:
    remedy: Write the kernel as plain tensor code, and compile that with backend="hpu_backend". Lesson 12 shows how.
    source: 'docs.habana.ai: PyTorch Support Matrix'
  apex:
    remedy: Use torch.autocast, torch.nn.LayerNorm and DistributedDataParallel. For fused optimizers, use habana_frameworks.torch.hpex.optimizers, whose defaults differ.
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/hpex'
  flash-attn:
    source: 'HabanaAI/gaudi-pytorch-bridge: hpu_ops/autocast_helpers.h'
  flash-attention-option:
    source: 'HabanaAI/gaudi-pytorch-bridge: hpu_ops/autocast_helpers.h'
  bitsandbytes:
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  cupy:
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  nvidia-library:
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  float8:
    message: Only Gaudi 2 and 3 have float8. To train in float8, Intel provides its own package, intel_transformer_engine.
    source: 'HabanaAI/gaudi-pytorch-bridge: backend/synapse_helpers/device_helpers.cpp'
  int4:
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  sparse:
    message: Intel lists no kernel that makes a sparse tensor.
    source: 'HabanaAI/gaudi-pytorch-bridge: docs/Pytorch_Operators_Split_Dtypes.rst'
  complex:
    source: 'HabanaAI/gaudi-pytorch-bridge: backend/helpers/tensor_utils.cpp'
  late-variable:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/distributed/hccl'
  accelerator-memory:
    source: 'vllm-project/vllm-gaudi: pull request 1383'
  cuda-image:
    remedy: Start from Intel's image, vault.habana.ai/gaudi-docker/RELEASE/OS/habanalabs/pytorch-installer-TORCH.
    source: 'vllm-project/vllm-gaudi: docs/getting_started/installation.md'
  torch-pin:
    source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/__init__.py'
  accelerate-config:
    remedy: Set distributed_type to MULTI_HPU in accelerate's settings, and leave out --multi_gpu.
  compile-option:
    message: Gaudi does not support inductor. {name} selects inductor, unless the library chooses another backend for Gaudi.
    remedy: Select the backend hpu_backend, or turn compilation off at first.
    source: 'docs.habana.ai: PyTorch Support Matrix'
  inference-engine:
    remedy: For vLLM, install its plugin vllm-gaudi. For another engine, look in its manual. Test the engine on a card, and not in a rehearsal.
    source: 'vllm-project/vllm-gaudi: docs/getting_started/installation.md'
