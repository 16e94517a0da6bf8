# What a scan knows about other people's libraries. Each value is a rule in rules.yaml.

# Packages that need CUDA, by the name that is imported.
packages:
  apex: apex
  bitsandbytes: bitsandbytes
  cupy: cupy
  cupyx: cupy
  flash_attn: flash-attn
  flash_attn_3: flash-attn
  flash_attn_interface: flash-attn
  xformers: flash-attn
  sageattention: flash-attn
  natten: flash-attn
  triton: triton
  cutlass: kernel-language
  tilelang: kernel-language
  helion: kernel-language
  kernels.get_kernel: hub-kernel
  pycuda: cuda-extension
  numba.cuda: cuda-extension
  cuda: cuda-extension
  tensorrt: nvidia-library
  tensorrt_llm: nvidia-library
  torch_tensorrt: nvidia-library
  transformer_engine: nvidia-library
  nvidia: nvidia-library
  cudf: nvidia-library
  cuml: nvidia-library
  cugraph: nvidia-library
  isaacgym: nvidia-library
  isaacgymenvs: nvidia-library
  isaaclab: nvidia-library
  isaacsim: nvidia-library
  kaolin: nvidia-library
  MinkowskiEngine: nvidia-library
  nvdiffrast: nvidia-library
  tinycudann: nvidia-library
  nvtx: nvidia-library
  pynvml: nvml
  py3nvml: nvml
  nvidia_smi: nvml
  nvitop: nvml
  GPUtil: nvml
  gpustat: nvml
  liger_kernel: kernel-library
  unsloth: kernel-library
  mamba_ssm: kernel-library
  causal_conv1d: kernel-library
  fla: kernel-library
  deep_gemm: kernel-library
  deep_ep: kernel-library
  flashinfer: kernel-library
  flash_mla: kernel-library
  grouped_gemm: kernel-library
  megablocks: kernel-library
  tutel: kernel-library
  cut_cross_entropy: kernel-library
  auto_gptq: kernel-library
  awq: kernel-library
  exllamav2: kernel-library
  spconv: kernel-library
  gsplat: kernel-library
  diff_gaussian_rasterization: kernel-library
  quack: kernel-language
  sgl_kernel: kernel-library
  gptqmodel: kernel-library
  marlin: kernel-library
  simple_knn: kernel-library
  nerfacc: kernel-library
  pykeops: kernel-library
  pytorch3d.ops: kernel-library
  pytorch3d.renderer: kernel-library
  pytorch3d.loss: kernel-library
  pointnet2_ops: kernel-library
  pointops: kernel-library
  torch_scatter: kernel-library
  torch_sparse: kernel-library
  torch_cluster: kernel-library
  torch_spline_conv: kernel-library
  pyg_lib: kernel-library
  torchsparse: kernel-library
  mmcv.ops: kernel-library
  detectron2._C: kernel-library
  MultiScaleDeformableAttention: kernel-library
  spatial_correlation_sampler: kernel-library
  inplace_abn: kernel-library
  k2: kernel-library
  warp_rnnt: kernel-library
  fbgemm_gpu: kernel-library
  horovod: kernel-library
  deepspeed.ops.adam.FusedAdam: kernel-library
  deepspeed.ops.lamb: kernel-library
  deepspeed.ops.transformer: kernel-library
  torchao.float8: float8
  torch.nn.attention.flex_attention: flex-attention
  vllm: inference-engine
  sglang: inference-engine
  jax: other-framework
  flax: other-framework

# The same, where pip knows a package by another name.
imported_as:
  autoawq: awq
  flash_linear_attention: fla
  flashinfer_python: flashinfer
  jaxlib: jax
  nvidia_cutlass_dsl: cutlass
  nvidia_ml_py: pynvml
  nvidia_ml_py3: pynvml
  quack_kernels: quack

# These are one job with the package that they build on.
part_of: {flax: jax, isaacgymenvs: isaacgym, quack: cutlass}

# PyTorch's own types and operators, by their last name. Only a text that has `word` is searched.
operators:
- {word: float8, pattern: 'float8_\w+', rule: float8}
- {word: _scaled_, pattern: '_scaled_(grouped_)?mm', rule: float8}
- {word: int4pack, pattern: '_weight_int4pack_mm|_convert_weight_to_int4pack', rule: int4}
- {word: to_sparse, pattern: 'to_sparse(_\w+)?', rule: sparse, is_method: true}
- {word: sparse, pattern: 'sparse(_\w+_tensor)?', rule: sparse}
- {word: spmm, pattern: 'h?spmm', rule: sparse}

# These take "cuda", but not the name of another PyTorch device.
without_torch_devices: [catboost, ctranslate2, cv2, faiss, faster_whisper, jax, lightgbm, llama_cpp,
  mindspore, numba, onnxruntime, open3d, paddle, taichi, tensorflow, tvm, warp, xgboost]

# In these, a name or a keyword with "gpu" in it asks for NVIDIA's.
with_gpu_names: [easyocr, faiss, llama_cpp, modal, paddleocr, ray, spacy, thinc]

# In a file that imports one of these, a keyword that begins so asks for NVIDIA's cards.
gpu_keywords: {ultralytics: 'device=["''\[]?\d', submitit: 'gpus_per_node='}

lightning: [lightning, pytorch_lightning, lightning_fabric]

# Options that mean the same in a call, in a file of settings and on a command line. `key` and
# `value` are patterns, and the key may have its parents before it. `unless` is a fact in a vendor's
# porting.yaml. With `own: true`, scripts have flags of their own by that name, so in Python it
# counts only in a call of a library. With `unknown: true`, any value but False counts.
# `name` is the package that the option loads.
options:
- {key: '_?attn_impl(ementation)?', value: 'flash_attention_\d', rule: flash-attention-option}
- {key: '_?attn_impl(ementation)?', value: 'flex_attention', rule: flex-attention}
- {key: '_?attn_impl(ementation)?', value: 'kernels-community/.*', rule: hub-kernel}
- {key: use_flash_attention_2, value: 'true', rule: flash-attn}
- {key: '(use_)?flash_attn|(use_)?flash_attention', value: 'true|fa\d', rule: flash-attn, own: true}
- {key: quantization_bit, value: '4|8', rule: bitsandbytes, own: true}
- {key: 'optim(izer)?', value: '\w*_(4|8)bit|paged_\w+', rule: bitsandbytes}
- {key: 'optim(izer)?', value: adamw_apex_fused, rule: apex}
- {key: 'load_in_[48]bit', value: 'true', rule: bitsandbytes, unknown: true}
- {key: quant_method, value: 'bitsandbytes|bnb', rule: bitsandbytes}
- {key: 'use_liger(_kernel)?|enable_liger_kernel', value: 'true', rule: kernel-library, name: liger_kernel}
- {key: use_unsloth, value: 'true', rule: kernel-library, name: unsloth}
- {key: use_vllm, value: 'true', rule: inference-engine, name: vllm}
- {key: tf32, value: 'true', rule: tf32-option, own: true}
- {key: torch_compile, value: 'true', rule: compile-option, own: true}
- {key: '(dynamo|torch_compile)_backend', value: 'inductor|cudagraphs|tensorrt', rule: compile-option}
- {key: 'fp16(\.enabled)?', value: 'true', rule: float16, own: true, unless: scaler}
- {key: mixed_precision, value: fp16, rule: float16, own: true, unless: scaler}
- {key: precision, value: 16-mixed, rule: float16, unless: scaler}
- {key: mixed_precision, value: fp8, rule: float8, own: true}
- {key: 'optimizer\.type', value: '(onebit|zeroone)(adam|lamb)', rule: kernel-library, name: deepspeed.ops}
- {key: distributed_type, value: multi_gpu, rule: accelerate-config}
- {key: multi_gpu, value: 'true', rule: accelerate-config, own: true}
- {key: accelerator, value: 'gpu|cuda', rule: lightning}
- {key: 'accelerators|gpu_type', value: '[abhltv]\d+[gs]?([-:].*)?', rule: gpu-request}
- {key: 'nproc_per_node', value: gpu, rule: command-line}
- {key: tree_method, value: gpu_hist, rule: gpu-option}
