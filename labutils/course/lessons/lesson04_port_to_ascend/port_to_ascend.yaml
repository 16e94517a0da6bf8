hints:
  verdict:
    - "`labutils rehearse --strict` gives this file the same verdict. Change the line that the reason names."
  cpu:
    - Print `device` after you set it. What did your test for a card answer?
    - "`torch.cuda.is_available()` is False on an Ascend. Name `\"npu\"`, and move the model there before you make the optimizer."
  shim:
    - "`transfer_to_npu`, or a patch like it, makes CUDA's calls work. The task is a script that needs none."
    - Remove that import, `TORCH_TRANSFER_TO_NPU`, and anything that assigns to a part of `torch`. Then fix the errors that appear.
  autocast:
    - This is the silent failure of lesson 02. Which device does your `autocast` name?
    - Write `torch.autocast("npu", ...)`, with `torch.bfloat16` where `torch.npu.is_bf16_supported()`.
  scaler:
    - The scaler is still CUDA's. Which chips need one at all? See the table above the task.
    - Use `torch_npu.npu.amp.GradScaler`, and enable it only for float16.
  float16:
    - float16's small gradients round to zero unless a scaler enlarges them. See the table of chips above the task.
    - Use `torch.bfloat16` where `torch.npu.is_bf16_supported()`. Elsewhere use float16 with `torch_npu.npu.amp.GradScaler`.
  differs:
    - Something besides the device has changed. `lab.diff("train_cuda.py", "my_port.py")` shows all your edits.
    - The message names the part that differs first. For the weights, the input or the loss, look at the seed, the data and the precision. For a later part, look at `backward`, `step` and the optimizer's settings.
    - Keep the seed, build the model on the CPU and then move it, and keep `enabled=not args.fp32` in the autocast line. On a card, switch HF32 off too.
errors:
  'IndentationError|SyntaxError|NameError':
    - That is a slip in Python, and has nothing to do with the card. If you removed a name or a block, look for what still uses it.
  'set_device|torch\.device\(':
    - Start where the device is named. As with CUDA, the script chooses its card.
    - Add `import torch_npu` under `import torch`. Then write `torch.device("npu", local_rank)` and `torch.npu.set_device(device)`.
    - The two `cudnn` lines do nothing on an Ascend. The counterpart of the second is `torch.npu.conv.allow_hf32 = not args.fp32`.
  '\.cuda\(':
    - A search for the text `"cuda"` misses the `.cuda()` methods. There are four of them, on three lines.
    - Write `.to(device)` for each, and keep `non_blocking=True` where it was given.
  'get_device_capability':
    - An Ascend has no compute capability, so that call gives None.
    - Ask `torch.npu.is_bf16_supported()`.
  'torch\.cuda\.':
    - Most of `torch.cuda` has a twin of the same name in `torch.npu`.
    - Rename them all now (`Event`, `synchronize`, `max_memory_allocated`, `empty_cache`, `get_device_name`).
  'no attribute .npu.|device type at start':
    - PyTorch does not know this device until its plugin is loaded.
    - Add `import torch_npu` under `import torch`.
  'same device|two devices|Expected NPU tensor|should be the same':
    - One of the tensors on that line stayed on the CPU.
    - The model, each batch and the held-out images all need `.to(device)`. The guesses come back with `.cpu()`.
solution:
  - This is `train_npu.py`, which the rest of the lesson runs. Yours need not match it.
  - It is nearly a rename. The script asks the chip for bfloat16, and uses torch_npu's own scaler only where it must fall back to float16. HF32 is off under `--fp32`, as TF32 was.
  - "`\"hccl\"` is for lesson 07. The checkpoint holds CPU tensors, so that any machine can open it."
