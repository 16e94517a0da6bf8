"""Put Huawei's fused attention and RMSNorm into a transformers model.

npu_fusion_attention(query, key, value, head_num, input_layout, ...)
    The layout "BNSD" is batch, heads, tokens, width.
    The key and the value may have fewer heads than the query.
    It returns seven values, and the first is the result.
    Huawei documents it for training only, on an A2 or a 950DT.
    These are some of its keyword arguments:
    atten_mask=None  A bool tensor, where True hides a key. Its axes are
                     queries, keys; or batch, 1, queries, keys.
    scale=1.0        The scores are multiplied by it.
    keep_prob=1.0    The fraction of the weights that dropout keeps.
    sparse_mode=0    2 means causal, and needs a 2048 x 2048 mask that is
                     True above its diagonal. If there is no atten_mask,
                     the mode is ignored.

npu_rms_norm(x, gamma, epsilon=1e-06)
    It returns two values, and the first is the result.
    `gamma` is the weight. Huawei marks this operator as beta.

Source: docs/zh/custom_APIs/torch_npu in Ascend/op-plugin.
"""

from typing import Any

import torch
import torch_npu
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
    queries, keys, hidden = query.shape[2], key.shape[2], None
    if attention_mask is not None:
        hidden = ~attention_mask
    elif queries > 1:
        hidden = torch.ones(queries, keys, dtype=torch.bool, device=query.device).triu(1)
    scale = scaling or query.shape[-1] ** -0.5
    result = torch_npu.npu_fusion_attention(
        query, key, value, query.shape[1], "BNSD",
        atten_mask=hidden, scale=scale, keep_prob=1 - dropout
    )[0]
    return result.transpose(1, 2), None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return torch_npu.npu_rms_norm(x, weight, eps)[0]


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
