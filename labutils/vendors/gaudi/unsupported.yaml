# What operators.json cannot say. rehearsal/schemas.py has the fields.
# Paths are in HabanaAI/gaudi-pytorch-bridge, release 1.19.

plugin: Gaudi software

# Classes of torch.nn, and attributes of torch's modules.
source: "docs.habana.ai: PyTorch Support Matrix; for DataParallel, inferred from one card to a process"
layers: {DataParallel: []}
names:
  torch.jit: [script, trace]
  torch.onnx: [export]

no_fallback:
  env: {PT_HPU_PLACE_ON_CPU: none}
  error: is not yet supported on HPU

# PyTorch itself serves these for the bridge, or only the CPU's route reaches them.
also_present: _to_copy is_set_to _fused_sdp_choice

whole: ""

disputed:
  # docs/Pytorch_Operators_Split_Dtypes.rst at bcc5172, which builds for torch 2.10. It lists few
  # backward operators, so those are here on the strength of their forward ones.
  - operators: >-
      _cdist_backward _fused_adam _fused_adamw _pdist_backward adaptive_max_pool2d
      adaptive_max_pool2d_backward adaptive_max_pool3d adaptive_max_pool3d_backward angle
      cholesky_inverse digamma glu_jvp histc histogram igamma igammac im2col max_unpool2d
      max_unpool3d narrow_copy renorm
    says: Intel's table for release 1.24 lists a kernel, so this depends on your release.
  - operators: >-
      _embedding_bag _embedding_bag_backward _embedding_bag_dense_backward
      _embedding_bag_forward_only _embedding_bag_per_sample_weights_backward
    says: Intel's table lists embedding_bag as supported, but its code registers no kernel.

# hpu_ops/cpu_fallback_internal.h. The table's integer columns omit much that the code takes.
other_dtypes:
  dtypes: bfloat16 float16 float8_e4m3fn float8_e5m2
  status: kernel
  says: Intel's table omits {dtype}, so the card may compute it in float32 and cast back.

limits:
  - &no_complex
    dtypes: complex32 complex64 complex128
    status: refused
    error: Complex datatype is not supported on HPU device.
    says: A Gaudi has no complex numbers. Keep the real and imaginary parts as two tensors.
    source: backend/helpers/tensor_utils.cpp
  - <<: *no_complex
    operators: view_as_complex complex polar _fft_r2c linalg_eig _linalg_eigvals
    dtypes: ""
  - operators: _amp_foreach_non_finite_check_and_unscale _amp_update_scale
    status: fallback
    kind: grad-scaler
    says: A Gaudi has no kernels for a gradient scaler. Train in bfloat16, with no scaler.
    source: Gaudi software 1.19; Intel's toolkit turns the scaler off, and optimum-habana refuses float16
  - operators: addbmm addmm baddbmm bmm convolution mm mv put scatter_reduce
    dtypes: int8 int16 int32 int64 bool
    status: fallback
    says: &no_integers "{operator} has no kernel for {dtype}, and runs on the CPU."
    source: &both_tables Intel's tables for 1.19 and 1.24
  - operators: tril triu logical_or logical_xor
    dtypes: int16 int32 int64
    status: fallback
    says: *no_integers
    source: *both_tables
  - operators: sort topk kthvalue median
    dtypes: int8 bool
    status: fallback
    says: *no_integers
    source: *both_tables
  - operators: index_select masked_select
    rank_over: 5
    status: fallback
    says: "{operator} runs on the CPU for more than 5 axes, and this call has {rank}."
    source: &checks the checks of arguments in Gaudi software 1.19
  - operators: binary_cross_entropy_with_logits
    rank_over: 4
    status: fallback
    says: "{operator} runs on the CPU for more than 4 axes, and this call has {rank}."
    source: *checks
  - operators: embedding
    when: sparse_or_scaled
    status: fallback
    says: embedding runs on the CPU with sparse=True or scale_grad_by_freq=True.
    source: Gaudi software 1.19 and 1.24
  - operators: index_reduce
    when: not_amax_of_rows
    status: fallback
    says: index_reduce runs on the CPU, unless it is "amax" along axis 0 with include_self.
    source: *checks
  - operators: sort
    when: long_stable_sort
    status: fallback
    says: A stable sort runs on the CPU along axis 0, or along an axis longer than 37.
    source: *checks
  - operators: unique_dim
    when: sorted
    status: fallback
    says: unique along an axis runs on the CPU, unless sorted=False.
    source: *checks
  - operators: unfold
    when: lazy
    status: fallback
    says: Tensor.unfold has a kernel in eager mode only, so in lazy mode it runs on the CPU.
    source: inferred from habana_eager/ops/view.cpp; vllm-project/vllm-gaudi pull 786
  - operators: index
    when: indices_on_cpu
    status: disputed
    silent: true
    says: >-
      An index tensor on the CPU was reported to send the indexing there, though the code of
      release 1.19 does not. Move the indices to the device.
    source: huggingface/optimum-habana pull 1998
  - operators: batch_norm_stats
    when: eager
    status: undocumented
    says: >-
      In eager mode, release 1.19 has no kernels for SyncBatchNorm, and nor has the CPU. Later
      releases may have them.
    source: habana_eager/unused_link_symbols.cpp
