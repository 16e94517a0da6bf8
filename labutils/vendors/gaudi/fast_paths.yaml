# What takes the place of each of CUDA's fast paths, for the page of `labutils report`.

Flash attention:
  text: Start with PyTorch's scaled_dot_product_attention. Intel's fused kernel is FusedSDPA, in habana_frameworks.torch.hpex.kernels.
  source: 'HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/hpex/kernels/FusedSDPA.py'
Triton:
  text: We found no Triton backend in Intel's software. Write plain tensor code, or a TPC kernel in C through Intel's CustomOp API.
  source: 'docs.habana.ai: PyTorch CustomOp API'
CUDA graphs:
  text: Use HPU Graphs in lazy mode, and torch.compile in eager mode. Each works only in that mode.
  source: 'docs.habana.ai: PyTorch Support Matrix'
Inductor (torch.compile):
  text: Gaudi does not support inductor. Intel's compiler is backend="hpu_backend", in eager mode.
  source: 'docs.habana.ai: PyTorch Support Matrix'
