# An example of each porting rule, by the section of docs/rules.md that shows it.
# `before` is CUDA code. It is Python that follows `import torch`, unless `file` says otherwise.
# `to` is the target, by default hpu. `beside` holds other files of the project.
# `by_hand` is what a reader writes for a manual finding. It must scan clean.

Devices:
  device-string: {before: 'model.to("cuda")'}
  device-test: {before: 'amp = x.device.type == "cuda"'}
  availability-test: {before: 'ok = torch.cuda.is_available()'}
  cuda-method: {before: 'x.cuda(non_blocking=True)'}
  is-cuda: {before: 'assert x.is_cuda'}
  device-index: {before: 'x.to(f"cuda:{rank}")'}
  integer-device: {before: 'x.to(local_rank)'}
  index-test: {before: 'first = str(x.device) == "cuda:1"', by_hand: 'first = rank == 1'}
  set-device: {before: 'torch.cuda.set_device(rank)'}
  pin-memory: {before: 'x.pin_memory()'}
  channels-last: {before: 'x.to(memory_format=torch.channels_last)', to: npu}
  tensor-type: {before: 'x.type(torch.cuda.LongTensor)'}
  plugin-import: {before: 'torch.accelerator.current_accelerator()', to: npu}

Code that cannot be followed, or must stay:
  unclear: {before: 'lib.run("cuda")', by_hand: 'lib.run("hpu")'}
  linked-literal:
    before: "t[f\"{x.device.type}_ms\"] = 1\nt[\"cuda_ms\"]"
    by_hand: "t[\"ms\"] = 1\nt[\"ms\"]"
  device-spelling:
    before: "d = \"cuda:0\"\nx.to(d)\nn = d[5:]"
    by_hand: "d = \"hpu:0\"\nx.to(d)\nn = torch.device(d).index"
  several-devices:
    before: 'size = {"cuda": 8, "xpu": 4}[x.device.type]'
    by_hand: 'size = {"cuda": 8, "xpu": 4, "hpu": 8}[x.device.type]'
  cuda-only-branch:
    before: "if torch.cuda.device_count() > 1:\n    m = torch.nn.DataParallel(m)"
    by_hand: ''
  own-cuda-method:
    before: "class Batch:\n    def cuda(self): ...\nbatch.cuda()"
    by_hand: "class Batch:\n    def to(self, device): ...\nbatch.to(\"hpu\")"
  cuda-only-code:
    before: "import kernels\ndef scan(x):\n    return kernels.run(x.cuda())"
    beside: {kernels.py: 'import triton'}
    by_hand: "def scan(x):\n    return x.cumsum(0)"
  anydevice-import:
    before: 'x.cuda()'
    to: any
    beside: {Dockerfile: 'COPY example.py /app/'}
    by_hand: "import anydevice\nx.to(anydevice.TYPE)"
  device-file: {before: 'ok = os.path.exists("/dev/nvidia0")', by_hand: 'ok = torch.hpu.is_available()'}
  error-text:
    before: 'full = "CUDA out of memory" in str(error)'
    by_hand: 'full = "Allocation failed" in str(error)'
  unknown-name: {before: 'lib.enable_cuda()', by_hand: 'lib.enable_cuda()  # labutils: ignore[unknown-name]'}
  unparsed: {file: run.bat, before: 'python train.py --device cuda', by_hand: 'python train.py --device hpu'}

The names of torch.cuda:
  cuda-call: {before: 'torch.cuda.manual_seed(0)'}
  cuda-call-differs: {before: 'torch.cuda.synchronize(device)'}
  cuda-call-without-twin: {before: 'torch.cuda.temperature()', by_hand: ''}
  cuda-module: {before: 'lib.use(torch.cuda)', by_hand: 'lib.use(torch.hpu)'}
  cuda-import: {before: "from torch import cuda\nn = cuda.device_count()"}
  empty-cache: {before: 'torch.cuda.empty_cache()'}
  accelerator-memory: {before: 'torch.accelerator.max_memory_allocated()'}
  capability: {before: 'bf16 = torch.cuda.get_device_capability()[0] >= 8'}
  device-properties: {before: 'torch.cuda.get_device_properties(0).name'}
  cuda-version: {before: 'bf16 = torch.version.cuda >= "11"', by_hand: 'bf16 = torch.hpu.is_bf16_supported()'}
  cuda-switch: {before: 'torch.backends.cudnn.benchmark = True'}
  tf32: {before: 'torch.backends.cuda.matmul.allow_tf32 = True', to: npu}
  determinism: {before: 'torch.backends.cudnn.deterministic = True'}

Precision:
  autocast: {before: 'torch.cuda.amp.autocast()'}
  autocast-test: {before: 'torch.is_autocast_enabled()'}
  float16: {before: 'torch.autocast(kind, torch.float16)'}
  grad-scaler: {before: 'torch.cuda.amp.GradScaler()', to: npu}
  scaler-state: {before: "s = GradScaler()\ns.load_state_dict(state)", to: npu}
  fused-optimizer: {before: "s = GradScaler()\ntorch.optim.AdamW(p, fused=True)", to: npu}
  bfloat16-numpy:
    before: "with autocast():\n    y = net(x)\ny.cpu().numpy()"
    by_hand: "with autocast():\n    y = net(x)\ny.float().cpu().numpy()"
  float64: {before: 'x.double().sum()', by_hand: 'x.cpu().double().sum()'}
  float8: {before: 'x.to(torch.float8_e4m3fn)', by_hand: 'x.to(torch.bfloat16)'}
  int4: {before: 'torch._weight_int4pack_mm(x, w, 32, s)', by_hand: 'x @ w.T'}
  sparse: {before: 'mask = mask.to_sparse()', by_hand: ''}
  complex: {before: 'torch.fft.rfft(x)', by_hand: 'torch.fft.rfft(x.cpu())'}

Several cards, compiling and profiling:
  nccl: {before: 'torch.distributed.init_process_group("nccl")'}
  unnamed-backend: {before: 'torch.distributed.init_process_group()'}
  device-ids: {before: 'torch.distributed.barrier(device_ids=[rank])'}
  data-parallel: {before: 'm = torch.nn.DataParallel(m)', by_hand: 'm = torch.nn.parallel.DistributedDataParallel(m)'}
  compile: {before: 'torch.compile(m, mode="max-autotune")'}
  profiler: {before: 'torch.profiler.ProfilerActivity.CUDA', to: npu}
  profiler-table:
    before: "p = torch_npu.profiler.profile()\np.key_averages()"
    to: npu
    by_hand: "p = torch_npu.profiler.profile()\np.export_chrome_trace(path)"
  profiler-column: {before: 'events.table(sort_by="cuda_time_total")'}
  nvtx: {before: 'torch.cuda.nvtx.range_push("step")', to: npu}

Libraries and their options:
  flash-attn: {before: 'from flash_attn import flash_attn_func', by_hand: &sdpa 'from torch.nn.functional import scaled_dot_product_attention'}
  flash-attention-option: {before: 'load(attn_implementation="flash_attention_2")', by_hand: 'load(attn_implementation="sdpa")'}
  hub-kernel: {before: 'from kernels import get_kernel', by_hand: *sdpa}
  flex-attention: {before: 'from torch.nn.attention.flex_attention import flex_attention', by_hand: *sdpa}
  attention-backend: {before: 'sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION)', by_hand: ''}
  apex: {before: 'from apex.normalization import FusedLayerNorm', by_hand: 'from torch.nn import LayerNorm'}
  bitsandbytes: {before: 'from bitsandbytes.optim import AdamW8bit', by_hand: 'from torch.optim import AdamW'}
  cupy: {before: 'import cupy as xp', by_hand: 'import numpy as xp'}
  triton: {before: 'import triton', by_hand: 'kernel = torch.compile(plain, backend="hpu_backend")'}
  kernel-language: {before: 'import tilelang', by_hand: ''}
  other-framework: {before: 'import jax', by_hand: 'import jax  # labutils: ignore[other-framework] on the CPU'}
  cuda-extension: {before: 'torch.utils.cpp_extension.load("act", ["act.cu"])', by_hand: 'act = torch.nn.functional.gelu'}
  nvidia-library: {before: 'from transformer_engine.pytorch import Linear', by_hand: 'from torch.nn import Linear'}
  kernel-library: {before: 'from liger_kernel.transformers import LigerRMSNorm', by_hand: 'from torch.nn import RMSNorm'}
  inference-engine: {before: 'import vllm', by_hand: 'import vllm  # labutils: ignore[inference-engine] with vllm-gaudi'}
  nvml: {before: 'import pynvml', by_hand: 'free, total = torch.hpu.mem_get_info()'}
  gpu-option: {before: "import xgboost\nxgboost.XGBRanker(device=\"cuda\")", by_hand: "import xgboost\nxgboost.XGBRanker(device=\"cpu\")"}
  tf32-option: {before: 'TrainingArguments(tf32=True)', by_hand: 'TrainingArguments()'}
  compile-option: {before: 'TrainingArguments(torch_compile=True)', by_hand: 'TrainingArguments(torch_compile_backend="hpu_backend")'}
  lightning: {before: 'Trainer(accelerator="gpu")', by_hand: "import lightning_card\nlightning_card.Trainer()"}

Around the Python:
  variable: {file: run.sh, before: 'export CUDA_VISIBLE_DEVICES=0,1', to: npu, by_hand: 'export ASCEND_RT_VISIBLE_DEVICES=0,1'}
  variable-without-twin: {file: run.sh, before: 'NCCL_DEBUG=INFO torchrun train.py', by_hand: 'torchrun train.py'}
  late-variable:
    before: "import os\nos.environ[\"CUDA_VISIBLE_DEVICES\"] = cards"
    by_hand: ''
  status-tool: {file: run.sh, before: nvidia-smi, by_hand: hl-smi}
  command-line: {file: run.sh, before: 'torchrun --nproc_per_node gpu train.py', by_hand: 'torchrun --nproc_per_node 8 train.py'}
  gpu-request: {file: run.sh, before: 'docker run --gpus all IMAGE', by_hand: 'docker run --runtime=habana IMAGE'}
  cuda-image: {file: Dockerfile, before: 'FROM nvidia/cuda:12.8.0-base-ubuntu24.04', to: npu, by_hand: 'FROM quay.io/ascend/torch-npu:TAG'}
  cuda-install: {file: requirements.txt, before: 'torch==2.8.0+cu128', by_hand: ''}
  torch-pin: {file: requirements.txt, before: 'torch==2.8.0', by_hand: torch}
  accelerate-config: {file: accelerate.yaml, before: 'distributed_type: MULTI_GPU', by_hand: 'distributed_type: MULTI_HPU'}
  setting: {before: 'x.to(cfg["device"])', to: any, beside: {config.yaml: 'device: cuda'}}
  unread-setting: {file: config.yaml, before: 'device: cuda', to: any, by_hand: ''}
  fixed-device: {file: run.sh, before: 'python train.py --device cuda', to: any, beside: {train.py: 'x.to(args.device)'}, by_hand: 'python train.py --device "$CARD"'}

A rewrite in MindSpore:
  mindspore-twin: {before: 'torch.nn.ReLU()', to: mindspore, by_hand: 'mindspore.nn.ReLU()'}
  mindspore-differs: {before: 'torch.nn.Conv2d(1, 2, 3)', to: mindspore, by_hand: 'mindspore.nn.Conv2d(1, 2, 3, pad_mode="pad", has_bias=True)'}
  mindspore-no-twin: {before: 'with torch.no_grad(): y = net(x)', to: mindspore, by_hand: 'y = net(x)'}
  mindspore-unlisted: {before: 'torch.cummax(x, 0)', to: mindspore, by_hand: 'mindspore.ops.cummax(x, 0)'}
