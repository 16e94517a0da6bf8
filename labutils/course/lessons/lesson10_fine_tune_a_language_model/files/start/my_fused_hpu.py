"""Put Intel's fused attention and RMSNorm into a transformers model.

FusedSDPA.apply(q, k, v, attn_mask=None, dropout_p=0.0,
                is_causal=False, scale=None)
    It takes positional arguments only, and returns one tensor.
    The key and the value may have fewer heads than the query.
    attn_mask   Give it a float mask, which is added to the scores.
                0 keeps a key, and a large negative number hides it.
                A row that is all -inf gives NaN. So does a row of a
                bool mask that is all False, in a rehearsal.
    is_causal   Query i sees keys 0 to i. Do not combine it with a mask.
    scale       The default is 1 / sqrt(width).

FusedRMSNorm.apply(data_in, gamma, eps)
    It takes positional arguments only, and returns one tensor.
    `gamma` is the weight.

Source: hpex/kernels and hpex/normalization in
HabanaAI/gaudi-pytorch-bridge.
"""

from typing import Any

import torch
from habana_frameworks.torch.hpex.kernels import FusedSDPA
from habana_frameworks.torch.hpex.normalization import FusedRMSNorm  # noqa: F401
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
    """Compute attention. transformers calls this function in each layer.

    The axes of `query`, `key` and `value` are batch, heads, tokens, width.
    Return the result with the axes batch, tokens, heads, width.
    Use `dropout` and `scaling` as they are given.

    `attention_mask` is a bool tensor or None.

    If it is a tensor, always apply it, even when there is only one query.
    Its axes are batch, 1, queries, keys. True means that the query may see
    the key. It is already causal. With padding on the left, a padding
    token's row is all False. The result for that row must still be finite.

    If it is None, there are two cases:
    - With several queries, query i sees keys 0 to i. This is also true
      when there are more keys than queries.
    - With one query, the query is the newest token, and it sees every key.
    """
    # Under autocast, the three tensors can have different dtypes.
    query, key = query.to(value.dtype), key.to(value.dtype)
    # 1. This call raises no error, but its result is wrong. Fix it.
    result = FusedSDPA.apply(query, key, value, attention_mask)
    return result.transpose(1, 2), None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    # 2. This is right, but it calls many operators. Use the fused one.
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype)


# The code below puts your two functions into a model. Do not change it.


class Norm(torch.nn.Module):
    def __init__(self, old: Any) -> None:
        super().__init__()
        self.weight, self.eps = old.weight, old.variance_epsilon

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return rms_norm(x, self.weight, self.eps)


def swap(model: Any) -> Any:
    AttentionInterface.register("fused", attention)
    # transformers passes a mask only if a mask function has the same name.
    AttentionMaskInterface.register("fused", AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation("fused")
    for name, module in list(model.named_modules()):
        if type(module).__name__.endswith("RMSNorm") and hasattr(module, "variance_epsilon"):
            model.set_submodule(name, Norm(module).train(module.training))
    return model
