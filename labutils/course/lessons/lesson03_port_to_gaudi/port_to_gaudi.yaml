hints:
  verdict:
    - "`labutils rehearse --strict` gives the same verdict for this file. Change the line that the message names."
  cpu:
    - Print `device` after you set it. If your code tests for a card, what does that test return?
    - "`torch.cuda.is_available()` is False on a Gaudi. Use the device `\"hpu\"`, and move the model there before you make the optimizer."
  shim:
    - A shim, such as Intel's toolkit, makes CUDA calls work on a Gaudi. In this task, your script must work without one.
    - Remove `PT_HPU_GPU_MIGRATION`, and any line that replaces a function of `torch`. Then fix the errors that appear.
  leftover:
    - On a Gaudi this line raises no error, but it does nothing or returns a wrong value.
    - Delete the two `cudnn` lines and the `empty_cache` line. Change each other `torch.cuda.NAME` to `torch.hpu.NAME`.
  index:
    - Each process gets one Gaudi automatically, so the script does not choose a card.
    - Write `torch.device("hpu")` and `DistributedDataParallel(net)`, and delete the `set_device` line.
  autocast:
    - Look at the `autocast` line. It must name this device, and it must be enabled only when `--fp32` is not given.
    - Write `torch.autocast("hpu", dtype=torch.bfloat16, enabled=not args.fp32)`.
  dtype:
    - In float16, small gradients round to zero unless a scaler makes them larger. Intel's plugin has no scaler. Which 16-bit format does not need one?
    - Give `autocast` the dtype `torch.bfloat16`, and delete the scaler.
  scaler:
    - float16 needs a scaler, because its small gradients round to zero. bfloat16 has the same range as float32, so it does not.
    - Use bfloat16, and delete the scaler. Then call `loss.backward()` and `optimizer.step()` directly.
  ranks:
    - The lines under `if world_size > 1` run only when a launcher starts several processes. Keep them, and port them too.
    - Write `dist.init_process_group("hccl")`, and train `DistributedDataParallel(net)`.
  differs:
    - You changed something other than the device. `lab.diff("train_cuda.py", "my_port.py")` shows all your edits.
    - The message names the first part that differs. If it is the weights, the input or the loss, check the seed, the data and the precision. For any other part, check `backward`, `step` and the optimizer's settings.
    - Keep the seed. Build the model on the CPU, and then move it.
errors:
  'IndentationError|SyntaxError|NameError':
    - This is an ordinary Python error, and the card is not its cause. If you removed a name or a block, look for code that still uses it.
  "module 'torch' has no attribute 'hpu'|No module named 'torch.hpu'|not linked with support for hpu":
    - PyTorch cannot use this device until you import Intel's plugin.
    - Add `import habana_frameworks.torch.core` to the imports.
  'start of device string':
    - PyTorch does not know this name for a device. The right name is `"hpu"`.
  'set_device|torch\.device\(':
    - Start with the line that names the device. Each process gets one Gaudi automatically, so the script does not choose a card.
    - Add `import habana_frameworks.torch.core` to the imports. Then write `torch.device("hpu")`, with no index.
    - Delete the `set_device` line, and the two `cudnn` lines below it.
  'init_process_group|DistributedDataParallel\(':
    - This line runs only when a launcher starts several processes. See the last two rows of the table above the task.
    - Write `dist.init_process_group("hccl")` and `DistributedDataParallel(net)`.
  'empty_cache':
    - The cell above the task shows some names that `torch.hpu` does not have.
    - A Gaudi has no such function, and needs no replacement. Delete the line.
  'synchronize\(\) takes':
    - This function has the same name as CUDA's, but different arguments.
    - A process has only one card, so `torch.hpu.synchronize()` takes no device.
  '\.cuda\(':
    - The script calls the method `.cuda()` four times, on three lines.
    - Change each to `.to(device)`. Keep `non_blocking=True` where the script has it.
  'torch\.cuda\.':
    - Most functions of `torch.cuda` exist in `torch.hpu` with the same name.
    - "Rename them all now: `Event`, `synchronize`, `max_memory_allocated` and `get_device_name`. The check will tell you if one works differently."
  '\.hpu\(':
    - Tensors and models have no method `.hpu()`.
    - Change each `.hpu()` to `.to(device)`.
  'GradScaler':
    - Intel's plugin has no gradient scaler, and bfloat16 does not need one.
    - Delete the scaler. Then call `loss.backward()` and `optimizer.step()` directly.
  'same device|two devices|should be the same':
    - One of the tensors on that line is still on the CPU.
    - The model, each batch and the held-out images all need `.to(device)`. Move `guesses` back with `.cpu()`.
solution:
  - This is `train_hpu.py`. Your file does not have to match it.
  - "The device is `\"hpu\"`, with no index. bfloat16 replaces float16, so the scaler is deleted. For several processes it uses `\"hccl\"`, with no `device_ids`."
  - It also has changes that the task does not ask for. It saves CPU tensors, in a pickle protocol that plain PyTorch can read. It sets `pin_memory_device` for older releases of torch, which assume CUDA. The next section explains `LAZY` and `--compile`.
