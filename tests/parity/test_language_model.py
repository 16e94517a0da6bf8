"""A Hugging Face Llama with LoRA, against a copy that calls a vendor's fused operators."""

import pytest

pytest.importorskip("peft")

SWAP = """
import copy, os, types, peft, torch, transformers
import torch.nn.functional as F
from transformers.masking_utils import AttentionMaskInterface, sdpa_mask
from labutils.parity import compare, save_reference

device, trap = os.environ["LABUTILS_REHEARSAL"], None
if device == "npu":
    import torch_npu

    def attend(q, k, v, allowed, scale):
        mask = {"polarity": allowed, "mask": None}.get(trap, ~allowed)
        return torch_npu.npu_fusion_attention(q, k, v, 4, "BNSD", atten_mask=mask, scale=scale)[0]

    def norm(x, weight, eps):
        return torch_npu.npu_rms_norm(x, weight, eps)[0]
else:
    from habana_frameworks.torch.hpex.kernels import FusedSDPA
    from habana_frameworks.torch.hpex.normalization import FusedRMSNorm

    def attend(q, k, v, allowed, scale):
        mask = torch.where(~allowed if trap == "polarity" else allowed, 0, -1e4).to(q.dtype)
        return FusedSDPA.apply(q, k, v, None if trap == "mask" else mask, 0.0, False, scale)

    norm = FusedRMSNorm.apply


def attention(module, q, k, v, mask, scaling, **_):
    causal = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool, device=device)
    allowed = causal.tril(k.shape[2] - q.shape[2]) if mask is None else mask
    return attend(q, k, v, allowed, 1.0 if trap == "scale" else scaling).transpose(1, 2), None


class FusedNorm(torch.nn.Module):
    def __init__(self, old):
        super().__init__()
        self.weight, self.eps = old.weight, old.variance_epsilon

    def forward(self, x):
        return norm(x, self.weight, 1e-5 if trap == "epsilon" else self.eps)


transformers.AttentionInterface.register("fused", attention)
AttentionMaskInterface.register("fused", sdpa_mask)
torch.manual_seed(0)
config = transformers.LlamaConfig(
    vocab_size=64, hidden_size=64, intermediate_size=96, num_hidden_layers=2,
    num_attention_heads=4, num_key_value_heads=2,
)
lora = peft.LoraConfig(r=4, lora_dropout=0.1, task_type="CAUSAL_LM", init_lora_weights=False)
model = peft.get_peft_model(transformers.LlamaForCausalLM(config), lora).train()
ids = torch.randint(64, (2, 16))
inputs = {"input_ids": ids, "attention_mask": (torch.arange(16) < torch.tensor([[16], [11]])) * 1}
loss = lambda output: F.cross_entropy(output.logits.flatten(0, 1), ids.flatten())
first = "base_model.model.model.layers.0."
f32, bf16 = torch.float32, torch.bfloat16

for dtypes in ((f32, f32), (bf16, bf16), (f32, bf16)):
    reference = copy.deepcopy(model).to(dtypes[0])
    fused = copy.deepcopy(model).to(device, dtypes[1])
    fused.set_attn_implementation("fused")
    for name, module in list(fused.named_modules()):
        if name.endswith("norm"):
            fused.set_submodule(name, FusedNorm(module))
    trap = None
    result = compare(reference, fused, kwargs=inputs, loss=loss)
    assert result.ok, result
    assert any("lora_A" in r.name and r.part.startswith("gradient") for r in result.rows)
    for trap in ("polarity", "mask", "scale", "epsilon"):
        result = compare(reference, fused, kwargs=inputs)
        wanted = "input_layernorm" if trap == "epsilon" else "self_attn"
        assert result.first_divergence == first + wanted, (trap, dtypes, result)

trap = None
save_reference("reference.npz", reference, kwargs=inputs, loss=loss)
result = compare("reference.npz", fused, loss=loss)
assert result.ok, result

# A cache that is passed in is copied for each run, and one that comes out is compared.
reference.eval(), fused.eval()
cache = reference(ids).past_key_values
step = {"input_ids": ids[:, :1], "past_key_values": cache}
result = compare(reference, fused, kwargs=step)
assert result.ok and cache.get_seq_length() == 16, result
spoil = lambda _, __, out: setattr(out.past_key_values.layers[1], "keys", torch.ones(2, 2, 17, 16))
fused.register_forward_hook(spoil)
assert "['keys']" in str(compare(reference, fused, kwargs=step))
"""


@pytest.mark.slow
@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_a_fused_swap_agrees_and_each_trap_is_found(rehearse, target):
    rehearse(target, SWAP)
