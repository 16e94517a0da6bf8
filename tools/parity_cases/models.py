"""Small models of real architectures, with random weights of about a trained model's size."""

from collections.abc import Callable

import torch
import transformers
from torch import nn

transformers.logging.set_verbosity_error()
Inputs = dict[str, torch.Tensor]
Builder = Callable[[], tuple[nn.Module, Inputs]]
_SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
}
_DECODER = {**_SIZES, "vocab_size": 96, "num_key_value_heads": 2, "head_dim": 16}


def _make_tokens() -> Inputs:
    ids = torch.randint(3, 96, (3, 24))
    return {"input_ids": ids, "labels": ids}


def _make_padded_tokens() -> Inputs:
    return {
        **_make_tokens(),
        "attention_mask": (torch.arange(24) < torch.tensor([[24], [17], [9]])) * 1,
    }


def _make_images() -> Inputs:
    return {"pixel_values": torch.randn(6, 3, 32, 32), "labels": torch.randint(10, (6,))}


def _make_builder(name: str, inputs: Callable[[], Inputs], **settings: object) -> Builder:
    def build() -> tuple[nn.Module, Inputs]:
        kind = getattr(transformers, name)
        spread = (0.02, 0.06, 0.15)[int(torch.randint(3, ()))]  # from flat attention to sharp
        model = kind(kind.config_class(initializer_range=spread, num_labels=10, **settings))
        for parameter in model.parameters():
            if parameter.ndim == 1:  # biases start at 0 and scales at 1, which would hide faults
                parameter.data += torch.randn_like(parameter) * spread
        has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
        return model.train(has_batch_norm), inputs()

    return build


def _build_llama_with_lora() -> tuple[nn.Module, Inputs]:
    import peft

    model, inputs = _make_builder("LlamaForCausalLM", _make_tokens, **_DECODER)()
    targets = ["q_proj", "v_proj", "down_proj"]
    config = peft.LoraConfig(r=4, target_modules=targets, init_lora_weights=False)
    return peft.get_peft_model(model, config).eval(), inputs  # type: ignore[arg-type]


_RESNET = {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 2]}
ARCHITECTURES = {
    "Llama": _make_builder("LlamaForCausalLM", _make_tokens, **_DECODER),
    "Llama with LoRA": _build_llama_with_lora,
    "GPT-2": _make_builder(
        "GPT2LMHeadModel",
        _make_tokens,
        n_embd=64,
        n_layer=3,
        n_head=4,
        vocab_size=96,
        n_positions=32,
    ),
    "ViT": _make_builder(
        "ViTForImageClassification", _make_images, image_size=32, patch_size=8, **_SIZES
    ),
    "ResNet": _make_builder(
        "ResNetForImageClassification", _make_images, layer_type="basic", **_RESNET
    ),
    "BERT": _make_builder("BertForMaskedLM", _make_padded_tokens, vocab_size=96, **_SIZES),
    "Qwen3": _make_builder("Qwen3ForCausalLM", _make_padded_tokens, **_DECODER),
    "Gemma 2": _make_builder(
        "Gemma2ForCausalLM", _make_tokens, query_pre_attn_scalar=16, **_DECODER
    ),
    "GPT-NeoX": _make_builder("GPTNeoXForCausalLM", _make_tokens, vocab_size=96, **_SIZES),
    "ConvNeXt": _make_builder(
        "ConvNextForImageClassification",
        _make_images,
        num_stages=2,
        hidden_sizes=[16, 32],
        depths=[2, 2],
    ),
    "Bottleneck ResNet": _make_builder(
        "ResNetForImageClassification", _make_images, layer_type="bottleneck", **_RESNET
    ),
}
