"""Put Intel's fused attention and RMSNorm into a model of transformers.

FusedSDPA.apply(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None)
    Arguments go by position only. It returns one tensor.
    The key and the value may have fewer heads than the query.
    A float mask is added to the scores: 0 keeps a key, and a large negative number hides it.
    Give a mask or is_causal, and not both. Use is_causal with as many keys as queries.
    With no scale, it uses 1 / sqrt(width).

FusedRMSNorm.apply(data_in, gamma, eps)
    Arguments go by position only. It returns one tensor. Give it both tensors in one dtype.

Source: hpex/kernels and hpex/normalization in HabanaAI/gaudi-pytorch-bridge.
"""

from typing import Any

import torch
from habana_frameworks.torch.hpex.kernels import FusedSDPA
from habana_frameworks.torch.hpex.normalization import FusedRMSNorm
from transformers import AttentionInterface, AttentionMaskInterface


def attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    """transformers calls this in each layer, with tensors of batch, heads, tokens, width.

    `attention_mask` is batch, 1, queries, keys. It is True where a query may look at a key.
    It is None if nothing is padded. Then query i must see keys 0 to i, even if there are more keys
    than queries. But a single query is the newest token of a generation, and it sees every key.
    """
    query, key = query.to(value.dtype), key.to(value.dtype)  # they differ under autocast
    is_causal = attention_mask is None and query.shape[2] > 1
    if is_causal:  # a static cache has more keys than queries, and the extra ones are empty
        key, value = key[:, :, : query.shape[2]], value[:, :, : query.shape[2]]
    mask = None
    if attention_mask is not None:
        mask = torch.where(attention_mask, 0.0, -1e4).to(query.dtype)
    result = FusedSDPA.apply(query, key, value, mask, dropout, is_causal, scaling)
    return result.transpose(1, 2), None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return FusedRMSNorm.apply(x.to(weight.dtype), weight, eps)


# What follows puts your two functions into a model. It needs no change.


class Norm(torch.nn.Module):
    def __init__(self, old: Any) -> None:
        super().__init__()
        self.weight, self.eps = old.weight, old.variance_epsilon

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return rms_norm(x, self.weight, self.eps)


def swap(model: Any) -> Any:
    AttentionInterface.register("fused", attention)
    # Without a mask function under the same name, transformers would pass no mask at all.
    AttentionMaskInterface.register("fused", AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation("fused")
    for name, module in list(model.named_modules()):
        if type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon"):
            model.set_submodule(name, Norm(module).train(module.training))
    return model
