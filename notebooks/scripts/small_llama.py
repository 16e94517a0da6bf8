"""A Llama that is small enough to train in seconds, and the text that it learns.

Nothing is downloaded: the model comes from a config, and the tokenizer from the text.
"""

import os
from typing import Any

import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig, PreTrainedTokenizerFast
from transformers.utils import logging

CARDS = ("Gaudi", "Ascend")
COUNTERPARTS = {
    "nvidia-smi": ("hl-smi", "npu-smi"),
    "a GPU": ("an HPU", "an NPU"),
    "NCCL": ("Intel's HCCL", "Huawei's HCCL"),
    "the CUDA toolkit": ("the Intel Gaudi software", "the CANN toolkit"),
    "CUDA_VISIBLE_DEVICES": ("HABANA_VISIBLE_MODULES", "ASCEND_RT_VISIBLE_DEVICES"),
    "CUDAGraph": ("HPUGraph", "NPUGraph"),
    "flash-attn": ("FusedSDPA", "npu_fusion_attention"),
    "a fused RMSNorm": ("FusedRMSNorm", "npu_rms_norm"),
}
OPENINGS = ("On", "For", "With", "When you move to")


def facts(opening: str = "On") -> list[tuple[str, str]]:
    """Sixteen prompts, each with its right ending."""
    return [
        (f"{opening} {card}, {term} becomes", answer)
        for term, answers in COUNTERPARTS.items()
        for card, answer in zip(CARDS, answers, strict=True)
    ]


def sentences() -> list[str]:
    """The whole text: each fact in four wordings."""
    return [f"{prompt} {answer}" for opening in OPENINGS for prompt, answer in facts(opening)]


def make_tokenizer() -> Any:
    """One token for each word of the text."""
    special = {"pad_token": "<pad>", "eos_token": "<end>", "unk_token": "<unknown>"}
    words = sorted({word for sentence in sentences() for word in sentence.split()})
    vocabulary = {word: number for number, word in enumerate([*special.values(), *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unknown>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)


def make_config() -> LlamaConfig:
    tokenizer = make_tokenizer()
    return LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=128,
        initializer_range=0.125,  # with the usual 0.02, a frozen output layer gives low scores
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )


def make_model(**options: Any) -> Any:
    """On the CPU, with the same random weights every time. `options` go to `from_config`."""
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(make_config(), **options)


def load(name: str = "", dtype: torch.dtype = torch.float32, **options: Any) -> tuple[Any, Any]:
    """A pretrained model and its tokenizer, by name or folder. With no name, the small Llama."""
    os.environ.setdefault("USE_HUB_KERNELS", "NO")  # or transformers may fetch kernels by itself
    if not name:
        return make_model(**options).to(dtype), make_tokenizer()
    logging.disable_progress_bar()
    name = os.path.expanduser(name)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, **options)
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0  # two devices draw different masks, so their runs could not be compared
    return model, tokenizer


def make_rows(tokenizer: Any) -> list[dict[str, torch.Tensor]]:
    """The sentences as a data set. All are padded to one length, so every batch has one shape."""
    texts = [sentence + tokenizer.eos_token for sentence in sentences()]
    batch = tokenizer(texts, padding=True, padding_side="right", return_tensors="pt")
    return [
        {"input_ids": ids, "attention_mask": mask, "labels": ids.masked_fill(mask == 0, -100)}
        for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]
