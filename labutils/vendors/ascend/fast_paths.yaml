# What takes the place of each of CUDA's fast paths, for the page of `labutils report`.

Flash attention:
  text: Start with PyTorch's scaled_dot_product_attention. Huawei's fused kernel is torch_npu.npu_fusion_attention, whose mask and scale differ.
  source: 'Ascend/op-plugin: docs/zh/custom_APIs, torch_npu-npu_fusion_attention.md'
Triton:
  text: Triton-Ascend, a separate install that takes the place of Triton. A kernel may need other block sizes, to fit the card's limits.
  source: 'triton-lang/triton-ascend: docs/en, migrate_from_gpu.md and FAQ.md'
CUDA graphs:
  text: torch.npu.NPUGraph, or torch.compile with backend="npugraphs".
  source: 'torch-npu 2.13: npu/__init__.py; Ascend/pytorch: docs/zh/user_guide/torch_compile'
Inductor (torch.compile):
  text: Inductor works only with Triton-Ascend, a separate install. The other back ends include npugraphs and TorchAir's.
  source: 'Ascend/pytorch: docs/zh/user_guide/torch_compile'
