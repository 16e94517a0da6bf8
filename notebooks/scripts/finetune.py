"""Fine-tune a language model with LoRA and Hugging Face's Trainer, on the card that it finds."""

import argparse
import json
from pathlib import Path
from typing import Any

import small_llama
import torch
from peft import LoraConfig, get_peft_model
from transformers import PrinterCallback, Trainer, TrainingArguments, set_seed


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="", help="a name or a folder (default: small Llama)")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--fp32", action="store_true", help="full float32, to compare runs")
    parser.add_argument("--cpu", action="store_true", help="train on the CPU, for a reference run")
    parser.add_argument("--out", type=Path, help="write the losses and accuracy here, as JSON")
    parser.add_argument("--adapter", help="save the trained LoRA weights in this folder")
    return parser.parse_args()


def quiz(model: Any, tokenizer: Any, when: str) -> float:
    """Ask the model to complete each fact. Print one, and return the fraction that is right."""
    prompts, wanted = zip(*small_llama.facts(), strict=True)
    batch = tokenizer(list(prompts), padding=True, padding_side="left", return_tensors="pt")
    limit = max(len(tokenizer.tokenize(f" {answer}")) for answer in wanted) + 1
    options = {"max_new_tokens": limit, "do_sample": False, "pad_token_id": tokenizer.pad_token_id}
    tokens = model.eval().generate(**batch.to(model.device), **options)
    new_tokens = tokens[:, batch.input_ids.shape[1] :]
    endings = tokenizer.batch_decode(new_tokens, skip_special_tokens=True)
    right = sum(ending.strip() == answer for ending, answer in zip(endings, wanted, strict=True))
    print(f"{when}, {right} of {len(wanted)} right: {prompts[0]} {endings[0].strip()!r}")
    return right / len(wanted)


def main() -> None:
    args = parse_args()
    mixed = not args.fp32
    settings = TrainingArguments(
        bf16=mixed,
        optim="adamw_torch",
        learning_rate=2e-3 if args.model else 6e-3,
        max_steps=args.steps,
        per_device_train_batch_size=16,
        logging_steps=1,
        logging_nan_inf_filter=False,  # so that the log does not hide a NaN
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=args.cpu,
        dataloader_pin_memory=not args.cpu,
    )
    model, tokenizer = small_llama.load(
        args.model,
        dtype=torch.bfloat16 if mixed else torch.float32,
        attn_implementation="sdpa",
    )
    set_seed(0)  # LoRA's weights start with random values
    lora = LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(model, lora)

    trainer = Trainer(model, settings, train_dataset=small_llama.make_rows(tokenizer))
    trainer.remove_callback(PrinterCallback)
    quiz(model, tokenizer, "before")
    trainer.train()
    accuracy = quiz(model, tokenizer, "after")

    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    precision = trainer.accelerator.mixed_precision
    print(f"{len(losses)} steps on {model.device.type}, mixed precision: {precision}")
    if args.adapter:
        model.save_pretrained(args.adapter)
    if args.out:
        result = {"format": 1, "accuracy": accuracy, "losses": losses}
        args.out.write_text(json.dumps(result))


if __name__ == "__main__":
    main()
