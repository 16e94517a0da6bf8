"""Four ways to train a language model under FSDP2, for count_memory.py and measure_memory.py."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoConfig, AutoModelForCausalLM

RECIPES = ("full", "full+recompute", "lora", "lora+recompute")


class Refused(Exception):
    """These scripts cannot give a reliable number for this model."""


def require_supported(config: Any) -> None:
    is_text_only = config.get_text_config() is config and not config.is_encoder_decoder
    if not is_text_only or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise Refused(f"A {config.model_type} is not a causal language model for text only.")
    if getattr(config, "quantization_config", None):
        raise Refused("The model has quantised weights, which these recipes do not support.")


def read_config(name: str) -> Any:
    """From a config.json, its folder, or a model's name on the Hub."""
    path = Path(name).expanduser()
    if not path.exists() and (path.is_absolute() or path.suffix == ".json"):
        sys.exit(f"There is no {name}. For a file in another folder, give its full path.")
    try:
        config = AutoConfig.from_pretrained(path if path.exists() else name)
        require_supported(config)
    except (OSError, ValueError, Refused) as error:
        sys.exit(f"Cannot use the config of {name}: {str(error).splitlines()[0]}")
    return config


def build(config: Any, recipe: str, **options: Any) -> Any:
    """Trained weights are kept in float32, and frozen weights in bfloat16."""
    config.use_cache = False
    lora = recipe.startswith("lora")
    dtype = torch.bfloat16 if lora else torch.float32
    model = AutoModelForCausalLM.from_config(config, dtype=dtype, **options)
    if recipe.endswith("+recompute"):
        # Early releases of transformers 5 have only the second name.
        enable = getattr(model, "activation_checkpointing_enable", None)
        (enable or model.gradient_checkpointing_enable)()
    if lora:
        from peft import LoraConfig, inject_adapter_in_model  # slow to import

        inject_adapter_in_model(LoraConfig(r=16, target_modules="all-linear"), model)
        for weight in model.parameters():
            if weight.requires_grad:
                weight.data = weight.data.float()
    return model.train()


def layers_of(model: Any) -> list[Any]:
    """The repeated blocks. Each model in transformers lists the names of their classes."""
    names = model._no_split_modules or ()
    return [p for p in model.modules() if type(p).__name__.removeprefix("FSDP") in names]


def shard(model: Any, mesh: Any) -> None:
    """Compute in bfloat16, and add up the ranks' gradients in float32."""
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    for part in [*layers_of(model), model]:
        fully_shard(part, mesh=mesh, mp_policy=policy)
