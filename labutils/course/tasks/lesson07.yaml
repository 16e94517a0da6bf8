two_ranks:
  script_chooses_the_card: [cuda, npu]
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
  group:
    - "`torchrun` only starts two copies of the script. What did `ranks.py` call, to make them one job?"
    - Call `dist.init_process_group(...)` once the device is chosen, with the back end from the table above the task.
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
  fixes:
    "images, on one card.": "images, on each rank that torchrun starts."
    "from torch import nn\n": "import torch.distributed as dist\nfrom torch import nn\n"
    "DataLoader, TensorDataset": "DataLoader, DistributedSampler, TensorDataset"
    "\ntorch.manual_seed(0)\n": "dist.init_process_group(\"BACKEND\")\n\ntorch.manual_seed(0)\n"
    "model = nn.Sequential": "net = nn.Sequential"
    "optimizer = ": "model = nn.parallel.DistributedDataParallel(net)\noptimizer = "
    "for epoch in": "sampler = DistributedSampler(data)\nfor epoch in"
    "    # A DistributedSampler shuffles in just this way.\n": ""
    "order = torch.randperm(len(data), generator=torch.Generator().manual_seed(epoch)).tolist()": "sampler.set_epoch(epoch)"
    "batch_size=64, sampler=order": "batch_size=64 // dist.get_world_size(), sampler=sampler"
    "\nweights = ": "\nif dist.get_rank() == 0:\n    weights = "
    "model.named_parameters": "net.named_parameters"
    "\nargs.out.write": "\n    args.out.write"
    "\nprint(\"saved the weights\")\n": "\n    print(\"saved the weights\")\ndist.barrier()\ndist.destroy_process_group()\n"
  solution:
    - Each rank takes a card and joins the group. The sampler gives it every second image, and it takes half a batch, so a step sees the same 64 images as before.
    - DDP takes the mean of the two gradients during `backward`. Only rank 0 saves, and it saves `net`, because the wrapper would put `module.` before every name.

first_failed_rank:
  faults:
    - {rank: 2, step: 137, cause: error}
    - {rank: 1, step: 163, cause: stuck}
    - {rank: 3, step: 118, cause: killed}
  start:
    - Search for `Error`. For each one, ask whether that rank went on training afterwards, and whether the message is about itself or about a peer.
    - An error in `all_reduce` says only that some other rank did not come. Find the last step in the log. Which rank began it, and never got as far as reducing?
    - Search backwards from the end for `[rank0] INFO`, and then for each other rank. Three of those four lines are alike.
  cause:
    - Does that rank have a traceback of its own? Its lines would begin with `[rankN]:`.
    - Find that rank's `exitcode` in the report at the end. The code -15 is `torchrun` ending a rank that was still alive, and -9 is a kill from outside.
  causes:
    error:
      if_not: it raised no error. It has no traceback at the last step.
      signs:
        - Rank {rank} raised an error in step {step}, on a label that was out of range.
        - Its traceback is the only one at that step that is not in `all_reduce`. The others lost their peer, so they are victims. The error at step 40 was caught, and that rank went on.
        - The "Root Cause" at the end is the rank that `torchrun` first saw end. Rank {rank} was slow to clean up, so a victim ended before it.
    stuck:
      if_not: it was not stuck. The others did not have to wait for it until their time limit.
      signs:
        - Rank {rank} was stuck in step {step}, while it loaded a batch.
        - It is the only rank that never says "reducing" in that step. The others waited in `all_reduce` until a time limit of ten seconds passed, and `torchrun` blames one of them.
        - A stuck rank raises nothing. It was still alive at the end, so `torchrun` ended it with `SIGTERM`, exit code -15.
    killed:
      if_not: it was not killed from outside. If a signal ended it, that was torchrun's, after the job had failed.
      signs:
        - Rank {rank} was killed in step {step}, as Linux kills a process when memory runs out.
        - It never says "reducing" in that step, and it has no traceback, since `SIGKILL` cannot be caught. Its exit code at the end is -9. On a real node, `dmesg` would say whether memory was the reason.
