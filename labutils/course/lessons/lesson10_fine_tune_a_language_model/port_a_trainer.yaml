hints:
  verdict:
    - "`labutils rehearse --strict` gives this file the same verdict. Change the line that the message names."
    - If the message is about the gradient scaler, replace `fp16=mixed` with `bf16=mixed`, and load the model with `torch.bfloat16`.
  dtype:
    - Two places set the precision. They are the Trainer's arguments, and the `dtype` that the model is loaded with. Both must depend on `mixed`.
    - Write `bf16=mixed` in place of `fp16=mixed`, and `dtype=torch.bfloat16 if mixed else torch.float32`.
  kept:
    - Keep both calls of `quiz`, and the lines that save the adapter. `lab.diff("finetune_cuda.py", "my_finetune.py")` shows all your edits.
  cpu:
    - The Trainer finds the card automatically, unless you tell it to use the CPU.
    - Keep `use_cpu=args.cpu` as it was.
  shim:
    - The script must run without a shim. Remove the shim, and then fix the errors that appear.
  differs:
    - An edit has changed what the script computes. `lab.diff("finetune_cuda.py", "my_finetune.py")` shows all your edits.
    - The message names the first part that differs. Keep the weights and the data as they were. The optimizer must be an AdamW with the same settings.
errors:
  'IndentationError|SyntaxError|NameError':
    - This is a Python error in your edit. The card is not the cause.
  'tf32 requires':
    - TF32 is a number format of NVIDIA's cards. The Trainer refuses it on every other device.
    - Delete the line that sets `tf32`.
  'At most one of fp16 and bf16':
    - Keep `bf16=mixed`, and delete `fp16=mixed`.
  'FlashAttention|flash.attn':
    - The package flash-attn has CUDA kernels only. In the cell above the task, which attention did transformers choose by default?
    - Write `attn_implementation="sdpa"`.
  'bitsandbytes':
    - The 8-bit optimizers come from the package bitsandbytes, which has none for this card. With LoRA, few weights have optimizer state, so a normal AdamW needs little memory.
    - Write `optim="adamw_torch"`.
  'not compiled with CUDA|NVIDIA driver|No CUDA GPUs|\.to\("cuda':
    - The Trainer has moved the model to the card. But this line of the script still names CUDA.
    - Write `batch.to(model.device)`.
  'unscale FP16|same dtype|share one of|grad_scaler':
    - The model and the Trainer must both use bfloat16, which needs no gradient scaler.
    - Load the model with `torch.bfloat16`, and write `bf16=mixed` in place of `fp16=mixed`.
  'not a local folder|Repo id must':
    - The lesson's parameter `pretrained` must be a name on the Hugging Face Hub, or the full path of a folder.
solution:
  - This is `finetune.py`. Your file does not have to be the same.
  - It names no device, so it runs on both cards, and still on a GPU. On an Ascend, you can also keep `flash_attention_2`.
