hints:
  verdict:
    - "`labutils rehearse --strict` gives the same verdict for this file. Change the line that the message names."
  cpu:
    - Print `device` after you set it. If your code tests for a card, what does that test return?
    - "`torch.cuda.is_available()` is False on an Ascend. Use the device `\"npu\"`, and move the model there before you make the optimizer."
  shim:
    - A shim, such as `transfer_to_npu`, makes CUDA calls work on an Ascend. In this task, your script must work without one.
    - Remove that import, `TORCH_TRANSFER_TO_NPU`, and any line that replaces a function of `torch`. Then fix the errors that appear.
  leftover:
    - On an Ascend this line raises no error, but it does nothing or returns a wrong value.
    - Delete the two `cudnn` lines, and keep your line for HF32. Change each `torch.cuda.NAME` to `torch.npu.NAME`.
  hf32:
    - An Ascend ignores `cudnn.allow_tf32`. It has its own faster, less precise float32, which is called HF32.
    - Write `torch.npu.conv.allow_hf32 = not args.fp32`. Do not switch on `torch.npu.matmul.allow_hf32` with `--fp32`.
  index:
    - As with CUDA, each process must choose its own card.
    - Write `torch.device("npu", local_rank)` and `torch.npu.set_device(device)`.
  autocast:
    - Look at the `autocast` line. It must name this device, and it must be enabled only when `--fp32` is not given.
    - Write `torch.autocast("npu", dtype=dtype, enabled=not args.fp32)`, where `dtype` depends on the chip.
  dtype:
    - One file must work on both kinds of chip. Call `torch.npu.is_bf16_supported()` when the script runs, and choose the dtype from its result.
    - Write `dtype = torch.bfloat16 if torch.npu.is_bf16_supported() else torch.float16`, and give that to `autocast`.
  scaler:
    - Only float16 needs a scaler. A disabled scaler passes each call through, so the training loop can stay as it is.
    - Write `torch_npu.npu.amp.GradScaler(enabled=dtype is torch.float16 and not args.fp32)`.
  float16:
    - In float16, small gradients round to zero unless a scaler makes them larger. On the older chips an overflow does not give Inf, so only Huawei's scaler can detect it.
    - Write `torch_npu.npu.amp.GradScaler(enabled=dtype is torch.float16 and not args.fp32)`. Keep the three `scaler` lines in the training loop.
  ranks:
    - The lines under `if world_size > 1` run only when a launcher starts several processes. Keep them, and port them too.
    - Write `dist.init_process_group("hccl")`, and keep the `DistributedDataParallel` line as it is.
  differs:
    - You changed something other than the device. `lab.diff("train_cuda.py", "my_port.py")` shows all your edits.
    - The message names the first part that differs. If it is the weights, the input or the loss, check the seed, the data and the precision. For any other part, check `backward`, `step` and the optimizer's settings.
    - Keep the seed. Build the model on the CPU, and then move it. If you scale the loss, call `scaler.step(optimizer)`, and not `optimizer.step()`.
errors:
  'IndentationError|SyntaxError|NameError':
    - This is an ordinary Python error, and the card is not its cause. If you removed a name or a block, look for code that still uses it.
  "module 'torch' has no attribute 'npu'|start of device string: npu":
    - PyTorch cannot use this device until you import Huawei's plugin.
    - Add `import torch_npu` below `import torch`.
  'GradScaler':
    - PyTorch's scaler takes a device as its first argument. Huawei's scaler does not take a device.
    - Write `torch_npu.npu.amp.GradScaler(enabled=...)`, with no other argument.
  'scaler\.(scale|step|update)\(':
    - With float16, each training step needs three calls of the scaler, in this order.
    - Call `scaler.scale(loss).backward()`, then `scaler.step(optimizer)`, then `scaler.update()`.
  'start of device string':
    - PyTorch does not know this name for a device. The right name is `"npu"`.
  'set_device|torch\.device\(':
    - Start with the line that names the device. As with CUDA, the script chooses its card.
    - Add `import torch_npu` below `import torch`. Then write `torch.device("npu", local_rank)` and `torch.npu.set_device(device)`.
    - Replace the two `cudnn` lines with `torch.npu.conv.allow_hf32 = not args.fp32`.
  'init_process_group|DistributedDataParallel\(':
    - This line runs only when a launcher starts several processes. Each process needs its own card, and Huawei's backend.
    - Write `torch.device("npu", local_rank)` and `dist.init_process_group("hccl")`.
  '\.cuda\(':
    - The script calls the method `.cuda()` four times, on three lines.
    - Change each to `.to(device)`. Keep `non_blocking=True` where the script has it.
  'get_device_capability':
    - An Ascend has no compute capability, so that function returns None.
    - Call `torch.npu.is_bf16_supported()` instead.
  'torch\.cuda\.':
    - Most functions of `torch.cuda` exist in `torch.npu` with the same name.
    - "Rename them all now: `Event`, `synchronize`, `max_memory_allocated`, `empty_cache` and `get_device_name`."
  'same device|two devices|Expected NPU tensor|should be the same':
    - One of the tensors on that line is on another device.
    - The model, each batch and the held-out images all need `.to(device)`. Move `guesses` back with `.cpu()`.
solution:
  - This is `train_npu.py`. Your file does not have to match it.
  - Most changes replace `cuda` with `npu`. The script asks whether the chip has bfloat16. It enables Huawei's scaler only when it has to use float16. With `--fp32`, it switches HF32 off, as the CUDA script does with TF32.
  - It also has one change that the task does not ask for. It saves CPU tensors, so that any machine can load the checkpoint.
