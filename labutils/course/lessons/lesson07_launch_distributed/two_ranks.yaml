hints:
  cpu:
    - Keep `"{target}"` as the device. If you began this file for another target, `lab.restore("my_ranks.py")` gives you a new one for this target.
  group:
    - "`torchrun` only starts two copies of the script. Which call in `ranks.py` made them one job?"
    - &backend Call `dist.init_process_group(...)` after you choose the device. Give it the backend from the table above the task.
  backend: [*backend]
  card:
    - On this target the script chooses its card. `torchrun` gives it the card's number in an environment variable.
    - Make the device with the index `int(os.environ["LOCAL_RANK"])`, and pass it to `set_device`.
  index:
    - Each process has only one Gaudi, and the bridge has already chosen it.
    - Write `torch.device("hpu")` with no index, and call `DistributedDataParallel` without `device_ids`.
  share:
    - Both ranks must train. Each step should still use 64 images, with 32 on each rank. Where does the script decide which images it reads?
    - Use a `DistributedSampler` in place of `order`, or give each rank `order[rank::world_size]`. Use a batch size of 32.
  batch:
    - A loader's `batch_size` is for one rank. How many images do the two ranks together use in a step?
    - Divide 64 by the world size.
  gradients:
    - Each rank has learned only from its own images. What makes the ranks take the mean of their gradients?
    - Move the model to the device, and then wrap it in `DistributedDataParallel`. Call the wrapper in the loop.
  saves:
    - The ranks have the same weights, so only one of them needs to save the weights.
    - Put the line with `write_text` under `if dist.get_rank() == 0:`.
  format:
    - Keep the two lines that make `weights` and write the file. Change only which rank runs them.
  nodes:
    - On two nodes with one card each, `RANK` is 0 and 1, but `LOCAL_RANK` is 0 on both nodes. See the picture at the top of the lesson.
    - Use `LOCAL_RANK` only to choose the card. Use `dist.get_rank()` and `dist.get_world_size()` to divide the images, and to decide which rank saves.
  verdict:
    - The message above says what would go wrong on a card. Change the line that it names, and check again.
  differs:
    - Each step must use the same 64 images as on one card. The first weights and the learning rate must also stay the same.
    - If you use a `DistributedSampler`, call `set_epoch(epoch)`. Without that call, it repeats the same order in every epoch. If you slice `order` yourself, take every second image.
    - If you reduce the gradients yourself, take their mean and not their sum.
errors:
  'IndentationError|SyntaxError|NameError':
    - This is an ordinary Python error, and it is not about ranks. Check the line that it names, and your imports.
  'No module named .(habana_frameworks|torch_npu)':
    - If you began this file for another target, `lab.restore("my_ranks.py")` gives you a new one for this target.
  'terminate called without an active exception':
    - A rank exited before its last collective was released. End the file as `ranks.py` does. Every rank calls `dist.barrier()` and then `dist.destroy_process_group()`.
  'process group has not been initialized':
    - That line needs the process group. It must come after `init_process_group`, and before `destroy_process_group`.
  '(?i)nccl|backend|hccl':
    - Look at the backend in the table above the task.
    - The name is `"hccl"` on a Gaudi and on an Ascend, `"nccl"` on a GPU, and `"gloo"` on the CPU.
  'device_ids|set_device|device index|hpu:1':
    - Look at the device in the table above the task. On a Gaudi or the CPU, give no index and no `device_ids`.
  'sampler option is mutually exclusive':
    - The sampler shuffles the images, so remove `shuffle=True` from the loader.
  '^':
    - Compare the first lines of your file with `ranks.py`, which works.
    - If the job never ends, one rank may be waiting in a collective that the other rank never calls. Look at the lines under `if rank == 0`.
solution:
  - Each rank takes a card and joins the process group. The sampler gives each rank every second image, and the batch size is halved. So each step uses the same 64 images as before.
  - DDP takes the mean of the two gradients during `backward`. Only rank 0 saves. It saves `net`, because the wrapper would put `module.` before every name.
