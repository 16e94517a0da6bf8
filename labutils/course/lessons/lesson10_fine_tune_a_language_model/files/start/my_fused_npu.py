"""Put Huawei's fused attention and RMSNorm into a model of transformers.

npu_fusion_attention(query, key, value, head_num, input_layout, ...)
    The layout "BNSD" is batch, heads, tokens, width. The key and the value may have fewer heads.
    It returns seven values, and the first is the result. These are some of its keywords:
    atten_mask=None    True hides a key. It is queries, keys; or batch, 1, queries, keys.
    scale=1.0          The scores are multiplied by it.
    keep_prob=1.0      The share of the weights that dropout keeps.
    sparse_mode=0      2 is causal, and takes a 2048 x 2048 mask that is True above its diagonal.
                       With no atten_mask, the mode is ignored.
    Huawei documents it for training only, on an A2 or a 950DT.

npu_rms_norm(x, gamma, epsilon=1e-06)
    It returns a pair, and the first is the result. Huawei marks it as beta.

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
    """transformers calls this in each layer, with tensors of batch, heads, tokens, width.

    `attention_mask` is batch, 1, queries, keys. It is True where a query may look at a key.
    It is None if nothing is padded. Then query i must see keys 0 to i, even if there are more keys
    than queries. But a single query is the newest token of a generation, and it sees every key.
    """
    query, key = query.to(value.dtype), key.to(value.dtype)  # they differ under autocast
    # 1. This first try runs without an error, and is wrong.
    result = torch_npu.npu_fusion_attention(
        query, key, value, query.shape[1], "BNSD", atten_mask=attention_mask
    )[0]
    return result.transpose(1, 2), None


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    # 2. This is right, but it takes many small operators. Use the fused one.
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype)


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
