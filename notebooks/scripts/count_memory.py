"""Count the memory that one rank needs to train a language model, without allocating any.

A meta tensor has a shape and a dtype, but no values. A trial takes one training step of the whole
model on meta tensors, and notes the bytes in use after each allocation. Each of those numbers has
three parts: one is fixed, one grows with the tokens, and one grows with the pairs of tokens.
Three trials give the three parts. Three more trials test the result, and the script refuses a model
that fails this test. FSDP2's own tensors are added by the rules in `Step`.
"""

import argparse
import gc
import json
import math
import os
import sys
import weakref
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"  # the count needs no card

import numpy as np
import torch
from recipes import RECIPES, Refused, build, layers_of, read_config
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SHORTEST, LONGEST = 128, 32768  # tokens in a row
MAX_ERROR = 0.05
MAX_KNOWN_VALUES = 2**21
MAX_ALLOCATIONS_IN_LAYER = 2000

# FSDP splits each weight by rows, and pads it until the ranks have equal numbers of rows. So a size
# is kept as {number of rows: bytes of the weights that have that many}.
Size = Counter[int]


def fused(query: Any, key: Any, value: Any, attn_mask: Any = None, **options: Any) -> Any:
    """A fused kernel keeps its inputs, its mask and its output, but no scores."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype)
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    if value.shape[-1] == query.shape[-1]:
        return kernel(query, key, value, attn_mask=attn_mask)[0]
    padded = torch.nn.functional.pad(value, (0, query.shape[-1] - value.shape[-1]))
    return kernel(query, key, padded, attn_mask=attn_mask)[0][..., : value.shape[-1]]


ATTENTION = {"fused": fused, "plain": torch.nn.functional.scaled_dot_product_attention}


def describe(value: Any) -> Any:
    """All that decides the shape of an operator's result."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype
    if isinstance(value, (list, tuple)):
        return tuple(map(describe, value))
    return type(value), value


class Tracker(TorchDispatchMode):
    """Adds up the bytes of the meta tensors that are in use."""

    layouts: dict[Any, Any] = {}  # it is slow to work out a result's shape again

    def __init__(self, existing: Iterable[torch.Tensor]) -> None:
        super().__init__()
        self.total = 0
        self.totals: list[int] = []
        self.storages = weakref.WeakSet(tensor.untyped_storage() for tensor in existing)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.ops.aten._local_scalar_dense.default:
            if args[0].is_meta and not hasattr(args[0], "known"):
                raise Refused("Its work depends on the values in its tensors.")
            return getattr(args[0], "known", args[0]).item()
        result = self.run(func, args, kwargs)
        for tensor in result if isinstance(result, (list, tuple)) else [result]:
            if isinstance(tensor, torch.Tensor) and tensor.is_meta:
                self.add(tensor.untyped_storage())
        if isinstance(result, torch.Tensor) and result.is_meta:
            compute_if_known(func, args, kwargs, result)
        return result

    def run(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func.is_view:
            return func(*args, **kwargs)
        key = func, describe(args), describe(list(kwargs.items()))
        if key in self.layouts:
            shape, stride, dtype = self.layouts[key]
            return torch.empty_strided(shape, stride, dtype=dtype, device="meta")
        result = func(*args, **kwargs)
        is_meta = isinstance(result, torch.Tensor) and result.is_meta
        if is_meta and result.untyped_storage() not in self.storages:
            self.layouts[key] = describe(result)
        return result

    def add(self, storage: torch.UntypedStorage) -> None:
        if storage not in self.storages:
            self.storages.add(storage)
            weakref.finalize(storage, self.remove, storage.nbytes())
            self.total += storage.nbytes()
            self.totals.append(self.total)

    def remove(self, size: int) -> None:
        self.total -= size


def compute_if_known(func: Any, args: Any, kwargs: Any, result: Any) -> None:
    """A model may read its mask or its positions, so small constant tensors keep their values."""
    is_small = result.dim() <= 2 and result.numel() <= MAX_KNOWN_VALUES
    if is_small and all(map(is_known, [*args, *kwargs.values()])):
        args, kwargs = tree_map_only(torch.Tensor, lambda one: one.known, (args, kwargs))
        on_cpu = {"device": "cpu"} if "device" in kwargs else {}
        result.known = func(*args, **kwargs | on_cpu)
    else:
        vars(result).pop("known", None)  # the operator may have changed it in place


def is_known(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(is_known, value))
    return not isinstance(value, torch.Tensor) or hasattr(value, "known")


def measure(weights: Iterable[torch.Tensor], bytes_each: int) -> Size:
    size: Size = Counter()
    for weight in weights:
        size[len(weight)] += weight.numel() * (bytes_each or weight.element_size())
    return size


@dataclass
class Group:
    """The weights that FSDP gathers together: one layer's, or all those outside the layers."""

    weights: list[torch.nn.Parameter]

    def __post_init__(self) -> None:
        self.gathered = measure(self.weights, 2)
        self.gradients = measure((weight for weight in self.weights if weight.requires_grad), 4)


@dataclass
class Phase:
    """A part of the step in which FSDP's own tensors stay the same."""

    gathered: Size
    """Whole weights, and whole gradients that are being added up over the ranks."""
    buffers: Size
    """Where weights arrive from the other ranks."""
    sent: Size
    """This rank holds a shard of these while it sends that shard to the others."""
    gradients: Size
    """This rank keeps only a shard of these."""
    totals: list[int] = field(default_factory=list)
    """The bytes of all other tensors, after each allocation."""


class Step:
    """One training step, with the tensors that FSDP2 would hold in each phase of it."""

    def __init__(self, model: Any, batch: int, length: int) -> None:
        layers = layers_of(model)
        self.groups = [Group(list(layer.parameters())) for layer in layers]
        inside = {weight for group in self.groups for weight in group.weights}
        self.root = Group([weight for weight in model.parameters() if weight not in inside])
        uses = sum(weight in inside for _, weight in model.named_parameters(remove_duplicate=False))
        if uses > len(inside):
            raise Refused("A layer shares a weight, so FSDP cannot shard each layer by itself.")
        self.tracker = Tracker(model.parameters())
        for buffer in model.buffers():  # FSDP does not shard these
            self.tracker.add(buffer.untyped_storage())
        self.phases: list[Phase] = []
        self.order: list[int] = []
        self.reducing: Size = Counter()
        self.gradients: Size = Counter()
        self.is_in_backward = False
        self.current: Group | None = None  # the layer that the backward pass is in

        hooks = []
        for number, layer in enumerate(layers):
            enter = partial(self.enter_layer, number)
            hooks.append(layer.register_forward_pre_hook(enter, with_kwargs=True))
            hooks.append(layer.register_forward_hook(partial(self.leave_layer, number)))
        with self.tracker:
            tokens = torch.zeros(batch, length, dtype=torch.long, device="meta")
            self.begin_phase(self.root.gathered, self.root.gathered)
            loss = model(input_ids=tokens, labels=tokens).loss
            if not layers or self.order != list(range(len(layers))):
                raise Refused("It does not run a list of layers, once each and in order.")
            self.is_in_backward = True
            loss.backward()
            self.reduce(self.current, self.root.gathered, Counter())
            self.begin_phase(self.root.gathered + self.reducing, Counter())
            self.reduce(self.root, Counter(), Counter())
        for hook in hooks:
            hook.remove()

    def begin_phase(self, gathered: Size, buffers: Size, sent: Size | None = None) -> None:
        if len(self.tracker.totals) > MAX_ALLOCATIONS_IN_LAYER:
            raise Refused("It loops over the tokens, so its operators change with the length.")
        self.tracker.totals = [self.tracker.total]
        phase = Phase(gathered, buffers, sent or Counter(), self.gradients, self.tracker.totals)
        self.phases.append(phase)

    def enter_layer(self, number: int, _layer: Any, args: Any, kwargs: Any) -> Any:
        """A layer's buffer is freed only when the next layer's weights are ready to use."""
        if not self.is_in_backward:
            self.order.append(number)
            own, before = self.groups[number], [self.root, *self.groups][number]
            self.begin_phase(self.root.gathered, before.gathered + own.gathered, sent=own.gathered)
            self.begin_phase(self.root.gathered + own.gathered, before.gathered + own.gathered)
            self.begin_phase(self.root.gathered + own.gathered, own.gathered)
        return tree_map_only(torch.Tensor, to_bfloat16, (args, kwargs))

    def leave_layer(self, number: int, _layer: Any, _args: Any, output: Any) -> None:
        if not self.is_in_backward:
            self.begin_phase(self.root.gathered, self.groups[number].gathered)
            tree_leaves(output)[0].register_hook(lambda _: self.return_to_layer(number))

    def return_to_layer(self, number: int) -> None:
        """In the backward pass, the next layer's weights arrive while this layer runs."""
        own = self.groups[number].gathered
        self.reduce(self.current, self.root.gathered, own)
        self.current = self.groups[number]
        gathered = self.root.gathered + own + self.reducing
        self.begin_phase(gathered, own)
        following = self.groups[number - 1].gathered if number else Counter()
        self.begin_phase(gathered, following, sent=following)
        self.begin_phase(gathered, following)

    def reduce(self, group: Group | None, gathered: Size, buffers: Size) -> None:
        """The gradients are copied to float32. The copy is kept until the next one is needed."""
        if group:
            self.reducing = group.gradients
            self.begin_phase(gathered + self.reducing, buffers)
            for weight in group.weights:
                weight.grad = None
            self.gradients = self.gradients + group.gradients
            self.begin_phase(gathered + self.reducing, buffers)


def to_bfloat16(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.bfloat16() if tensor.is_floating_point() else tensor


def list_terms(batch: int, length: int) -> list[int]:
    return [1, batch * length, batch * length**2]


def fit(model: Any, shortest: int, longest: int) -> list[list[Any]]:
    """Return the moments that may be the step's peak, for rows of these lengths.

    A moment is a list: fixed bytes, gradients, bytes for each token and for each pair of tokens,
    the shortest row, the optimizer's temporary tensors, and the three other sizes of its phase.
    """
    spacing = min(SHORTEST, max((longest - shortest) // 2, 1))
    sizes = [(2, shortest + n * spacing) for n in range(3)]
    trials = [Step(model, *size).phases for size in sizes]
    fitted = []
    for same_phase in zip(*trials, strict=True):
        totals = [phase.totals for phase in same_phase]
        if len(set(map(len, totals))) > 1:
            raise Refused("Its operators change with the length of a row.")
        parts = np.linalg.solve([list_terms(*size) for size in sizes], totals).T
        fitted.append(np.unique(parts.round(3), axis=0))

    middle = math.isqrt(shortest * longest)
    for batch, length in ((32, shortest + spacing // 2), (1, middle), (1, longest)):
        counted = real = 0
        for parts, phase in zip(fitted, Step(model, batch, length).phases, strict=True):
            held = (phase.gathered + phase.buffers).total()
            counted = max(counted, held + max(parts @ list_terms(batch, length)))
            real = max(real, held + max(phase.totals))
        if abs(counted / real - 1) > MAX_ERROR:
            raise Refused(
                f"For {batch} x {length} tokens, the formula gives {counted / real:.0%} of the "
                "memory that a trial used."
            )
    return [
        [row[0], phase.gradients, *row[1:], shortest, 0, phase.gathered, phase.buffers, phase.sent]
        for parts, phase in zip(fitted, trials[0], strict=True)
        for row in parts.tolist()
        if (parts >= row).all(axis=1).sum() == 1  # no other is as large in every part
    ]


def list_length_ranges(config: Any, longest: int) -> list[tuple[int, int]]:
    """A row that fills an attention window needs a mask, so longer rows get their own formula."""
    if not getattr(config, "rope_parameters", None):  # it may have a table of positions
        longest = min(longest, getattr(config, "max_position_embeddings", None) or longest)
    windows = {getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")}
    starts = sorted({SHORTEST, *(w for w in windows if w and SHORTEST < w <= longest)})
    return list(zip(starts, [start - 1 for start in starts[1:]] + [longest], strict=True))


def count_update(trained: list[torch.Tensor], device: str) -> Size:
    """The temporary tensors of AdamW, in the form that PyTorch chooses for the device."""
    if device == "npu":  # `foreach`: one for each weight, all at once
        return measure(trained, 4)
    # One weight at a time: two for this weight, and one that is left from the weight before.
    pairs = zip(trained, trained[1:], strict=False)
    return max((measure([before, own, own], 4) for before, own in pairs), key=Counter.total)


def count(config: Any, recipe: str, attention: str, device: str, longest: int) -> dict[str, Any]:
    """Return what the file holds for one recipe, or raise `Refused`."""
    try:
        with torch.device("meta"):
            model = build(config, recipe)
        weights = measure(model.parameters(), 0)
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        for weight in model.parameters():
            weight.data = weight.data.bfloat16()  # as FSDP gathers it
        moments, update = [], count_update(trained, device)
        with (
            patch("torch.nn.functional.scaled_dot_product_attention", ATTENTION[attention]),
            patch("torch.autocast", lambda *_, **__: nullcontext()),  # it has no meta device
        ):
            for first, last in list_length_ranges(config, longest):
                moments += fit(model, first, last)
                moments.append([0, measure(trained, 4), 0, 0, first, update])
    except Refused:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise Refused(f"The recipe {recipe} fails on meta tensors, with {reason}") from error
    optimizer = measure(trained, 8)
    return {"weights": weights, "optimizer": optimizer, "moments": moments, "longest": last}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a config.json, its folder, or a model's name on the Hub")
    parser.add_argument("--device", choices=("hpu", "npu"), default="npu", help="for AdamW")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=RECIPES)
    parser.add_argument("--attention", nargs="+", choices=ATTENTION, default=["fused"])
    parser.add_argument("--longest", type=int, default=LONGEST, help="tokens in the longest row")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    if args.longest < 2 * SHORTEST:
        parser.error(f"--longest must be {2 * SHORTEST} or more.")
    args.out.unlink(missing_ok=True)  # so that an older count is never taken for this model's
    config = read_config(args.config)
    gc.freeze()  # or Python's garbage collector searches the libraries again and again
    try:
        counts = {
            kind: {
                recipe: count(config, recipe, kind, args.device, args.longest)
                for recipe in args.recipes
            }
            for kind in args.attention
        }
    except Refused as reason:
        sys.exit(f"Cannot count this {config.model_type} reliably. {reason}")
    args.out.write_text(json.dumps({"format": 1, "counts": counts}))
    print(f"Counted a {config.model_type} of {config.num_hidden_layers} layers.")


if __name__ == "__main__":
    main()
