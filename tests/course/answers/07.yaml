two_ranks:
  - {is: the solution, target: npu, settings: &short {epochs: 2}, says: ✓ shared 1024 images}
  - is: a slice of the order, and the gradients by hand
    from: start
    target: hpu
    saved_by: Notepad
    settings: *short
    edits:
      "\ntorch.manual_seed(0)": "torch.distributed.init_process_group('hccl')\nrank = torch.distributed.get_rank()\ntorch.manual_seed(0)"
      batch_size=64, sampler=order: batch_size=32, sampler=order[rank::2]
      loss.backward(): "(loss / 2).backward()\n        for p in model.parameters():\n            torch.distributed.all_reduce(p.grad)"
      "\nweights = ": "\nif rank:\n    raise SystemExit\nweights = "
    says: ✓ on hpu \(rehearsal\)
  - is: both ranks on the first card
    target: npu
    settings: *short
    edits: {'int(os.environ["LOCAL_RANK"])': '0'}
    says: ✗ on one card, npu:0
  - is: a Gaudi named by its index, with device_ids
    target: hpu
    settings: *short
    edits:
      torch.device("hpu"): torch.device("hpu", int(os.environ["LOCAL_RANK"]))
      Parallel(net): Parallel(net, device_ids=[device.index])
    says: ✗ names a Gaudi by its number.*my_ranks.py:27, my_ranks.py:28, my_ranks.py:35
  - is: the local rank decides who writes, and only rank 0 prints
    settings: *short
    edits:
      "if dist.get_rank() == 0:": "import os\nif os.environ['LOCAL_RANK'] == '0':"
      print(: dist.get_rank() or print(
    says: ✗ not on two nodes.*Both ranks wrote
  - is: no wrapper
    settings: *short
    edits: {nn.parallel.DistributedDataParallel(net): net}
    says: ✗ end with different weights
first_failed_rank:
  - {is: the rank that raised, settings: {rank: 2, cause: error}, says: ✓ Rank 2 raised an error in step 137}
  - {is: the rank that logs the first error, case: 2, settings: {rank: 3, cause: error}, says: ✗ victim.*catches that error}
  - {is: a kill taken for a hang, case: 3, settings: {rank: 3, cause: stuck}, says: '✗ Rank 3 is right, but it was not stuck'}
