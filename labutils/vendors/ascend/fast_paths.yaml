# What takes the place of each of CUDA's fast paths, for the page of `labutils report`.

Flash attention:
  text: Start with PyTorch's scaled_dot_product_attention. Huawei's fused kernel is torch_npu.npu_fusion_attention, whose mask and scale differ.
  source: 'Ascend/op-plugin: docs/zh/custom_APIs, torch_npu-npu_fusion_attention.md'
Triton:
  text: Use Triton-Ascend, a separate package that replaces Triton. A kernel may need different block sizes to fit the card's limits.
  source: 'triton-lang/triton-ascend: docs/en, migrate_from_gpu.md and FAQ.md'
CUDA graphs:
  text: Use torch.npu.NPUGraph, or torch.compile with backend="npugraphs".
  source: 'torch-npu 2.13: npu/__init__.py; Ascend/pytorch: docs/zh/user_guide/torch_compile'
Inductor (torch.compile):
  text: Inductor works only with Triton-Ascend, a separate package. The other backends include npugraphs and TorchAir.
  source: 'Ascend/pytorch: docs/zh/user_guide/torch_compile'
