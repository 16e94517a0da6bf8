hints:
  cpu:
    - Keep `"{target}"` as the device. If you began this file for another target, `lab.restore("my_ranks.py")` starts it again for this one.
  group:
    - "`torchrun` only starts two copies of the script. What did `ranks.py` call, to make them one job?"
    - &backend Call `dist.init_process_group(...)` once the device is chosen, with the back end from the table above the task.
  backend: [*backend]
  card:
    - Here the script chooses its card, and `torchrun` tells it which one in a variable.
    - Make the device with the index `int(os.environ["LOCAL_RANK"])`, and give it to `set_device`.
  share:
    - Each step should still see 64 images, but 32 on each rank. Where does the script decide which images it reads?
    - Use a `DistributedSampler` in place of `order`, or give each rank `order[rank::world_size]`.
  batch:
    - A loader's `batch_size` is for one rank. How many images does a step see over both?
    - Divide 64 by the world size.
  gradients:
    - Each rank has learnt from its own half. What makes them take the mean of their gradients?
    - Wrap the model in `DistributedDataParallel` after it is on the device, and call the wrapper in the loop.
  saves:
    - The ranks hold the same weights, so one of them is enough to save them.
    - Put the last three lines, unchanged, under `if dist.get_rank() == 0:`.
  differs:
    - Each step must see the same 64 images as on one card, from the same first weights, with the same learning rate.
    - If you use a `DistributedSampler`, call `set_epoch(epoch)`, or it repeats its first order for ever. If you slice `order` yourself, take every second image.
    - If you reduce the gradients yourself, take their mean and not their sum.
errors:
  'IndentationError|SyntaxError|NameError':
    - That is a slip in Python, and has nothing to do with ranks. Have you imported all that you use?
  'No module named .(habana_frameworks|torch_npu)':
    - If you began this file for another target, `lab.restore("my_ranks.py")` starts it again for this one.
  'terminate called without an active exception':
    - A rank exited while its last collective was still being released. End the file as `ranks.py` does, with `dist.barrier()` and then `dist.destroy_process_group()` on every rank.
  '(?i)nccl|backend|hccl':
    - Look at the back end's row in the table above the task.
    - The name is `"hccl"` on a Gaudi and an Ascend, `"nccl"` on a GPU, and `"gloo"` on the CPU.
  'process group has not been initialized':
    - That line needs the group, so it must come after `init_process_group`, and before `destroy_process_group`.
  'device_ids|set_device|device index|hpu:1':
    - Look at how a rank takes its card, in the table above the task. On a Gaudi or the CPU, give no index and no `device_ids`.
  'sampler option is mutually exclusive':
    - The sampler does the shuffling, so the loader takes no `shuffle=True`.
  '^':
    - Compare the first lines of your file with `ranks.py`, which works.
    - If it hangs, one rank is waiting in a collective that the other never calls. Look at what stands under `if rank == 0`.
solution:
  - Each rank takes a card and joins the group. The sampler gives it every second image, and it takes half a batch, so a step sees the same 64 images as before.
  - DDP takes the mean of the two gradients during `backward`. Only rank 0 saves, and it saves `net`, because the wrapper would put `module.` before every name.
