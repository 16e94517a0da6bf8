"""Compare lesson 11's memory count with PyTorch's own tracker, on a step under the real FSDP2.

By default it takes every causal language model of the installed transformers, makes it small, and
trains it on real CPU tensors. With --large it takes some models at their default sizes, on fake
tensors. Either way this process is the first rank of a fake group. Names choose the families.
"""

import argparse
import contextlib
import copy
import gc
import json
import random
import sys
import warnings
from collections import Counter
from typing import Any, NamedTuple
from unittest.mock import patch

import msgspec
import torch
import torch.distributed as dist
import transformers
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from torch.distributed.device_mesh import DeviceMesh
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from torch.testing._internal.distributed.fake_pg import FakeStore
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from labutils.course import lessons
from labutils.course.views.memory import MemoryEstimate, RecipeCounts
from labutils.errors import BadInput

sys.path.insert(0, str(lessons.FOLDER / "scripts"))
import count_memory
import recipes

LIMIT = 0.1
MOST_RANKS = 64
MOST_SMALL_WEIGHTS = 30_000_000
LONGEST_SMALL_ROW = 1024
LARGE = (
    "llama mixtral mistral gemma2 qwen3_moe qwen3 olmoe phi cohere2 granitemoe gemma3_text qwen2"
)
SMALL_SIZES = {
    "hidden_size d_model": 128,
    "intermediate_size ffn_dim ffn_hidden_size decoder_ffn_dim intermediate_size_mlp": 384,
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size": 96,
    "num_hidden_layers num_layers decoder_layers": 6,
    "num_attention_heads decoder_attention_heads num_key_value_heads": 4,
    "num_experts num_local_experts n_routed_experts moe_num_experts": 6,
    "num_experts_per_tok moe_k": 2,
    "head_dim v_head_dim kv_lora_rank q_lora_rank": 32,
    "qk_rope_head_dim qk_nope_head_dim rotary_dim": 16,
    "n_group topk_group first_k_dense_replace pad_token_id bos_token_id eos_token_id": 1,
    "num_heads mamba_n_heads mamba_num_heads": 8,
    "mamba_d_head mamba_head_dim": 32,
    "n_groups mamba_n_groups": 1,
    "vocab_size": 1000,
    "sliding_window attention_chunk_size": 256,
}


class Job(NamedTuple):
    recipe: str
    ranks: int
    batch: int
    length: int
    attention: str
    device: str


class Tracker(MemTracker):
    """It would also sort the bytes by module, which fails on frozen weights."""

    def _pre_fw_hook(self, *args: Any, **kwargs: Any) -> None: ...

    _post_fw_hook = _pre_bw_hook = _post_bw_hook = _pre_fw_hook


def make_small_config(family: str) -> Any:
    usual = transformers.AutoConfig.for_model(family)
    sizes = {name: size for names, size in SMALL_SIZES.items() for name in names.split()}
    if 0 < (getattr(usual, "num_key_value_heads", 0) or 0) < usual.num_attention_heads:
        sizes["num_key_value_heads"] = 2
    if hasattr(usual, "qk_rope_head_dim"):
        sizes["head_dim"] = sizes["qk_rope_head_dim"]
    sizes = {usual.attribute_map.get(name, name): size for name, size in sizes.items()}
    given = {name: size for name, size in sizes.items() if usual.to_dict().get(name) is not None}
    config = transformers.AutoConfig.for_model(family, **given)
    with torch.device("meta"):
        if recipes.build(config, "full").num_parameters() > MOST_SMALL_WEIGHTS:
            raise ValueError("it is still too large")
    return config


def attend_fused(query: Any, key: Any, value: Any, *args: Any, **options: Any) -> Any:
    """The CPU's fused kernel has no dropout, and needs values that are as wide as the keys."""
    width = value.shape[-1]
    if width != query.shape[-1]:
        value = torch.nn.functional.pad(value, (0, query.shape[-1] - width))
    options["dropout_p"] = 0.0
    return scaled_dot_product_attention(query, key, value, *args, **options)[..., :width]


def measure_peak(config: Any, job: Job, is_fake: bool) -> int:
    mesh = DeviceMesh("cpu", list(range(job.ranks)))
    with contextlib.ExitStack() as stack:
        if is_fake:
            with torch.device("meta"):
                model = recipes.build(config, job.recipe)
            stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
            model = copy_as_fake(model)
            # It cannot see from fake positions that a row is one text, and would make a mask.
            name = "transformers.masking_utils.find_packed_sequence_indices"
            stack.enter_context(patch(name, lambda _: None))
        else:
            model = recipes.build(config, job.recipe)
        if job.attention == "fused":
            name = "torch.nn.functional.scaled_dot_product_attention"
            stack.enter_context(patch(name, attend_fused))
        else:
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        recipes.shard(model, mesh)
        optimizer = torch.optim.AdamW(model.parameters(), foreach=job.device == "npu")
        for weight in model.parameters():
            weight.grad = torch.zeros_like(weight) if weight.requires_grad else None
        optimizer.step()  # which makes its state
        optimizer.zero_grad()
        tracker = Tracker()
        tracker.track_external(model, optimizer)
        with tracker:
            tokens = torch.randint(config.vocab_size, (job.batch, job.length))
            model(input_ids=tokens, labels=tokens).loss.backward()
            optimizer.step()
    return int(tracker.get_tracker_snapshot("peak")[torch.device("cpu")]["Total"])


def copy_as_fake(model: Any) -> Any:
    """Tied weights stay tied."""
    fakes: dict[int, Any] = {id(b): torch.empty_like(b, device="cpu") for b in model.buffers()}
    for weight in model.parameters():
        empty = torch.empty_like(weight, device="cpu")
        fakes[id(weight)] = torch.nn.Parameter(empty, weight.requires_grad)
    return copy.deepcopy(model, memo=fakes)


def count_peak(config: Any, job: Job, is_large: bool) -> float:
    longest = count_memory.LONGEST if is_large else LONGEST_SMALL_ROW
    counted = count_memory.count(config, job.recipe, job.attention, job.device, longest)
    stored = msgspec.json.decode(json.dumps(counted), type=RecipeCounts)
    counts = {job.attention: {job.recipe: stored}}
    return MemoryEstimate(counts, {}).peak(*job[:-1])


def choose_job(family: str, is_large: bool, seed: int) -> Job:
    choose = random.Random(f"{family} {seed}").choice
    small = [(1, 32), (3, 100), (1, 400), (2, 300)]
    large = [(1, 512), (8, 1024), (1, 4096), (2, 8192), (1, 32768)]
    return Job(
        choose(recipes.RECIPES),
        choose([1, 2, 3, 8, 16, MOST_RANKS]),
        *choose(large if is_large else small),
        choose(["fused", "fused", "plain"]),
        choose(["hpu", "npu"]),
    )


def try_family(family: str, job: Job, is_large: bool) -> tuple[str, str]:
    """Return the outcome, and its details."""
    try:
        config = (
            transformers.AutoConfig.for_model(family) if is_large else make_small_config(family)
        )
    except Exception as error:
        return "no config", repr(error)[:100]
    try:
        recipes.require_supported(config)
        counted = count_peak(config, job, is_large)
    except (recipes.Refused, BadInput) as reason:
        return "refused", str(reason)
    try:
        measured = measure_peak(config, job, is_large)
    except Exception as error:
        return "not measured", repr(error)[:100]
    outcome = "within" if abs(counted / measured - 1) <= LIMIT else "outside"
    return outcome, f"{counted / measured:.3f} of {measured / 2**20:,.1f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="it chooses each family's job")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    dist.init_process_group("fake", rank=0, world_size=MOST_RANKS, store=FakeStore())
    gc.freeze()
    every = LARGE.split() if args.large else MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    outcomes: Counter[str] = Counter()
    for family in args.families or every:
        job = choose_job(family, args.large, args.seed)
        outcome, details = try_family(family, job, args.large)
        outcomes[outcome] += 1
        print(family, *job, f"| {outcome}: {details}", flush=True)
        gc.collect()
    print(dict(outcomes))
    sys.exit(1 if outcomes["outside"] else 0)


if __name__ == "__main__":
    main()
