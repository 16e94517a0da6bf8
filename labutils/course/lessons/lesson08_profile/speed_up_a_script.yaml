hints:
  loader:
    - The loader runs several operators for each of the 48 reviews in a batch. Which of them give the same answer every time?
    - Look at `__getitem__`. Its work does not depend on the step.
    - Replace the rare words once, in `__init__`. Then `__getitem__` only looks a review up.
  operators:
    - The model has three layers, yet a step sends the card hundreds of operators, each too small to keep it busy. Look for a Python loop over tensors.
    - "`forward` takes the mean of each review on its own. One sum could serve the whole batch, if the padding added nothing to it."
    - Make a mask with `(words != PADDING).unsqueeze(2)`. The means are then `(hidden * mask).sum(1) / mask.sum(1)`.
  reads:
    - There is no `.item()` in this script. Where else does Python need the value of a tensor that is on the device?
    - "`if tensor`, `int(tensor)`, `float(tensor)`, `.tolist()` and `.cpu()` are all reads. As given, the loop has two."
    - Scale the gradients in every step, by `(0.2 / norm).clamp(max=1)`. Add up `right` as a tensor, and read it after the loop.
  shapes:
    - Print `words.shape` in the loop.
    - "`pad_sequence` pads to the longest review of the batch, which keeps changing."
    - In `collate`, pad further, to `LONGEST` or to the next multiple of 32. `nn.functional.pad(words, (0, extra))` adds columns of zeros.
  cpu:
    - Keep `"{target}"` as the device. If you began this file for another target, `lab.restore("my_reviews.py")` starts it again for this one.
  profiler:
    - The check reads the script's own trace. Leave the three `profiler` lines in the script, and the schedule in `tracing.py`, as they were.
  differs:
    - A faster script must still be the same script. Undo your last change, and see whether the results come back.
    - A gap at step 0 means other data or another forward pass. Does the padding count in a mean? A later gap means the update, so look at the gradients' clipping.
    - &reports Keep what the script reports. Every loss, and the count of right answers over all steps, can wait on the device until the loop ends.
  reports: [*reports]
goals:
  loader:
    count: Operators in the data loader, each step
    at_most: 60
  operators:
    count: Other operators, each step
    at_most: 120
  reads:
    count: Values read back to the host, each step
    at_most: 0.3
  shapes:
    count: Steps that brought new shapes
    at_most: 3
errors:
  'not JSON serializable':
    - The results that go in the file must be plain numbers. Read each tensor once, after the loop, with `.item()` or `.tolist()`.
  'same device|two devices':
    - A tensor on that line is still on the CPU. Move it with `.to(device)`, or make it from one that is already there.
  'No module named .(habana_frameworks|torch_npu)':
    - If you began this file for another target, `lab.restore("my_reviews.py")` starts it again for this one.
solution:
  - The loader replaced the rare words each time that it fetched a review. That is now done once, before the loop.
  - Each batch was padded to its own longest review, so most steps had a new shape. One fixed length wastes some arithmetic, and a few fixed lengths would waste less.
  - The model took each review's mean in a Python loop, which cost several operators for each row, forward and backward. A mask does it for the whole batch.
  - "`if norm > 0.2` and `int(...)` each made Python wait for the device. `clamp` needs no `if`, and the count can stay a tensor. `nn.utils.clip_grad_norm_` also clips without a read."
