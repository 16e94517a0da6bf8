"""The rules of an Ascend A2 (910B1 to 910B4): bf16, and Inf and NaN as IEEE has them."""

import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from labutils.rehearsal import settings
from labutils.rehearsal.device import card, memory, torch_patches
from labutils.vendors.ascend import variables

_COMPATIBLE = os.environ.get("TORCH_NPU_USE_COMPATIBLE_IMPL") == "1"  # read once, at import
_MAX_PROGRAMS = 65_535  # docs/en/migration_guide/migrate_from_gpu.md in triton-lang/triton-ascend
CUBE_CORES, VECTOR_CORES = 24, 48  # chips differ: these are from profiling.md in the same manual
_CHANNELS_LAST = (torch.channels_last, torch.channels_last_3d)
_REDUCIBLE = {
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32),
}


def _casts_on_device(given: dict[str, Any]) -> bool:
    """`given` has the arguments of `copy_` or `_to_copy`."""
    if "src" in given:
        source, dtype, device = given["src"], given["self"].dtype, given["self"].device
    else:
        source, dtype, device = given["self"], given["dtype"], given["device"]
    is_on_device = torch.is_tensor(source) and not source.is_cpu  # `copy_` takes a number too
    stays = is_on_device and (device is None or device.type != "cpu")
    return stays and dtype not in (None, source.dtype)


def _widen_classes(args: list[Any], tensors: object) -> list[Any]:
    """The card takes a loss's classes as int32 too."""
    return memory.map_tensors(lambda t: t.long() if t.dtype is torch.int32 else t, args)


def _check_allocator_settings() -> None:
    own, common = map(os.environ.get, ("PYTORCH_NPU_ALLOC_CONF", "PYTORCH_ALLOC_CONF"))
    if own is not None and common is not None:
        raise RuntimeError(
            "Both PYTORCH_NPU_ALLOC_CONF and PYTORCH_ALLOC_CONF have been set: set only one."
        )
    setting = (own or common or "").replace(" ", "")
    clashes = "max_split_size_mb:" in setting or "garbage_collection_threshold:" in setting
    if "expandable_segments:True" in setting and clashes:
        raise RuntimeError(
            "`max_split_size_mb` or `garbage_collection_threshold`, cannot be enabled with "
            "`expandable_segments`."
        )


class Ascend(card.Card):
    name = "npu"
    float64_hint = "On an Ascend a cast gives float32, and some operators refuse it."
    memory_gib = 64
    shares_memory = True
    tile_buffer_bytes = 192 * 1024  # docs/en/programming_guide.md in triton-lang/triton-ascend
    adapters = {
        f"nll_loss{axes}_{direction}": _widen_classes
        for axes in ("", "2d")
        for direction in ("forward", "backward")
    }
    backend_methods = (
        "_get_stream_id abort_hccl_comm get_coll_stream_id get_hccl_comm get_hccl_comm_name "
        "get_p2p_stream_id resume_hccl_comm set_watchdog_status"
    )
    conditions = {
        "channels_last": lambda given: given["memory_format"] in _CHANNELS_LAST,
        "casts": _casts_on_device,
        "not_a_float32_sum": lambda given: (
            (given["reduce"], given["self"].dtype, given["include_self"])
            != ("sum", torch.float32, True)
        ),
        "scaled": lambda given: given["found_inf"] is not None,
        "projects": lambda given: given["hx"][0].shape != given["hx"][1].shape,
        "drops_out": lambda given: given["train"] and given["dropout"] and given["num_layers"] > 1,
        "exact_gelu": lambda given: given["approximate"] == "none" and not _COMPATIBLE,
    }
    compile_backends = ("npu", "npugraphs", "npugraph_ex")
    autocast_dtype = torch.float16
    mixed_devices_hint = (
        " Expected NPU tensor, please check whether the input tensor device is correct."
    )
    # torch_npu/csrc/aten/AutoCastOps.cpp in Ascend/pytorch.
    autocast_policies = {
        "low": "_convolution addbmm addmm addmv addr baddbmm bmm chain_matmul conv1d conv2d conv3d "
        "conv_tbc conv_transpose1d conv_transpose2d conv_transpose3d convolution einsum gru_cell "
        "linalg_multi_dot linear lstm_cell matmul mm mv prelu rnn_relu_cell rnn_tanh_cell "
        "scaled_dot_product_attention _thnn_fused_gru_cell _thnn_fused_lstm_cell",
        "float32": "acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss "
        "cosine_similarity cumprod cumsum dist erfinv exp expm1 frobenius_norm group_norm "
        "hinge_embedding_loss huber_loss kl_div l1_loss layer_norm linalg_matrix_norm "
        "linalg_vector_norm log log10 log1p log2 log_softmax logsumexp margin_ranking_loss "
        "mse_loss multi_margin_loss multilabel_margin_loss native_layer_norm nll_loss nll_loss2d "
        "norm nuclear_norm pdist poisson_nll_loss pow prod reciprocal renorm rsqrt sinh "
        "smooth_l1_loss soft_margin_loss softmax softplus sum tan triplet_margin_loss",
        "widest": "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add "
        "tensordot",
        "banned": "binary_cross_entropy",
    }

    def __init__(self) -> None:
        super().__init__()
        self._bad_fork = self._follows_index = False
        self._may_fall_back = os.environ.get("TORCH_NPU_FALLBACK_CPU_DISABLE") != "1"
        os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._bad_fork = self._bad_fork or self.initialized
        self.initialized = False

    def count_visible(self) -> int:
        setting = os.environ.get(variables.VISIBLE)
        installed = self.count_installed()
        if setting is None:
            return installed
        # A list that anydevice took from CUDA's is about the reader's GPUs, which may be many.
        is_cudas = os.environ.get(settings.GROWS) and f"ANYDEVICE_{variables.VISIBLE}" in os.environ
        return min(
            installed, variables.count_visible(setting, math.inf if is_cudas else installed)[0]
        )

    def init(self) -> None:
        if self.initialized:
            return
        if self._bad_fork:
            raise RuntimeError(
                "Cannot re-initialize NPU in forked subprocess. Use the 'spawn' start method."
            )
        self._check_index(self.index)
        _check_allocator_settings()
        self.initialized = True

    def _check_index(self, index: int) -> None:
        if index >= self.count_visible():
            raise RuntimeError(
                f"Invalid device ID {index}, error code is 107001. (Rehearsal: this process sees "
                f"{self.count_visible()} of {self.count_installed()} devices, numbered from 0.)"
            )

    def set_device(self, index: int) -> None:
        self._check_index(index)
        self.index = index
        if index and not self._follows_index:
            self._follows_index = True
            torch_patches.default_to_current_index(self)

    def resolve_index(self, index: int | None) -> int:
        if index is None or index == self.index:
            return self.index
        self._check_index(index)
        return index

    def on_fallback(self, operator: str, is_certain: bool) -> None:
        if is_certain and not self._may_fall_back:
            raise RuntimeError(
                f"{operator} has no NPU kernel, but CPU fallback is disabled by "
                "TORCH_NPU_FALLBACK_CPU_DISABLE=1."
            )
        warnings.warn(
            f"CAUTION: The operator '{operator}' is not currently supported on the NPU backend "
            "and will fall back to run on the CPU. This may have performance implications.",
            stacklevel=1,
        )

    def make_out_of_memory_error(self, size: int, in_use: int, index: int) -> Exception:
        wanted, total, taken = (f"{n / 2**30:.2f} GiB" for n in (size, self.memory_bytes, in_use))
        return torch.OutOfMemoryError(
            f"NPU out of memory. Tried to allocate {wanted} (NPU {index}; {total} total capacity; "
            f"{taken} already allocated). (Rehearsal: only live tensors are counted.)"
        )

    def resolve_cast(self, dtype: torch.dtype) -> torch.dtype:
        if dtype is not torch.float64:
            return dtype
        message = "Device do not support double dtype now, dtype cast replace with float."
        warnings.warn(message, stacklevel=1)  # from one place, so Python shows it once
        return torch.float32

    def synchronize(self) -> None:
        card.require(
            self.capture is None,
            "ACL stream synchronize failed, error code:107027 (Rehearsal: while a graph is being "
            "captured, the host cannot wait for the device, as .item() or a blocking copy does.)",
        )

    on_blocking_upload = synchronize

    def check_triton_launch(self, kernel: str, programs: int) -> None:
        is_lifted = os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() in ("1", "true")
        if programs > _MAX_PROGRAMS and not is_lifted:
            raise RuntimeError(
                f"coreDim={programs} can't be greater than UINT16_MAX. (Rehearsal: a launch of "
                f"{kernel} may have at most {_MAX_PROGRAMS:,} programs. Launch fewer, and loop in "
                "each. Or set TRITON_ALL_BLOCKS_PARALLEL=1, if the programs may run in any order.)"
            )

    def describe_tile_overflow(self, launch: card.TritonLaunch) -> str:
        return (
            f"ub overflow, requires {8 * launch.tile_bytes} bits while {8 * launch.buffer_bytes} "
            f"bits available! (Rehearsal: this counts only the largest tile of {launch.kernel}. "
            "Loop over smaller tiles in each program.)"
        )

    def check_collective(self, name: str, tensors: Sequence[torch.Tensor], op: str | None) -> None:
        if op in ("BAND", "BOR", "BXOR"):
            raise RuntimeError(f"Cannot use ReduceOp.{op} with HCCL")
        if name == "recv_any_source":
            raise RuntimeError("HCCL cannot receive from any source: name the rank.")
        for tensor in tensors:
            if op and tensor.dtype not in _REDUCIBLE:
                raise RuntimeError(f"HCCL {name}: Unsupported data type {tensor.dtype}")
        if op and not all(_is_dense(tensor) for tensor in tensors):
            raise RuntimeError("Tensors must be contiguous")


def _is_dense(tensor: torch.Tensor) -> bool:
    layouts = (torch.contiguous_format, *_CHANNELS_LAST)
    return any(tensor.is_contiguous(memory_format=layout) for layout in layouts)
