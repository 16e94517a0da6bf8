hints:
  loader:
    - The loader runs several operators for each of the 48 reviews in a batch. Which of them give the same result every time?
    - Look at `__getitem__`. Its work does not depend on the step.
    - Replace the rare words once, in `__init__`. Then `__getitem__` only returns a stored review.
  operators:
    - The model has three layers, but each step sends the card hundreds of small operators. Look for a Python loop over tensors.
    - "`forward` takes the mean of each review separately. One sum can serve the whole batch, if the padding adds nothing to that sum."
    - Make a mask with `(words != PADDING).unsqueeze(2)`. The means are then `(hidden * mask).sum(1) / mask.sum(1)`.
  reads:
    - Look at each line that the message names. Why does Python need the value of a tensor there?
    - "`if tensor`, `int(tensor)`, `.tolist()` and `.cpu()` are all reads. So is `tensor[mask]`, because the size of its result depends on the mask's values."
    - Scale the gradients in every step, by `(0.2 / norm).clamp(max=1)`. Add `(scores.argmax(1) == labels).sum()` to `right` as a tensor, and read it after the loop.
  shapes:
    - Print `words.shape` in the loop.
    - "`pad_sequence` pads to the longest review in the batch, and that length changes from batch to batch."
    - In `collate`, pad further, to `LONGEST` or to the next multiple of 32. `nn.functional.pad(words, (0, extra))` adds columns of zeros.
  cpu:
    - Keep `"{target}"` as the device. If you began this file for another target, `lab.restore("my_reviews.py")` gives you a new one for this target.
  profiler:
    - The check reads the script's own trace. Do not change the three `profiler` lines in the script, or the schedule in `tracing.py`.
  verdict:
    - The message above says what would go wrong on a card. Change the line that it names, and check again.
  differs:
    - A faster script must still compute the same numbers. Undo your last change, and see whether the results are the same again.
    - A gap in the first step means that the data or the forward pass has changed. Does a mean now include the padding? A later gap means that the update has changed, so look at how the gradients are clipped.
  reports:
    - The script must still report the loss of every step, and the accuracy over all steps. Keep those values on the device until the loop ends, and read them then.
goals:
  loader:
    count: Loader operators per step
    at_most: 60
  operators:
    count: Other operators per step
    at_most: 120
  reads:
    count: Reads per step
    at_most: 0.3
  shapes:
    count: Steps with new shapes
    at_most: 3
errors:
  'not JSON serializable':
    - The results in the file must be plain numbers. Read each tensor once, after the loop, with `.item()` or `.tolist()`.
  'same device|two devices':
    - A tensor on that line is still on the CPU. Move it with `.to(device)`, or make it from a tensor that is already on the device.
  'No module named .(habana_frameworks|torch_npu)':
    - If you began this file for another target, `lab.restore("my_reviews.py")` gives you a new one for this target.
solution:
  - The loader replaced the rare words each time that it fetched a review. That is now done once, before the loop.
  - Each batch was padded to its own longest review, so most steps had a new shape. Now all batches have one length. That wastes some arithmetic, and a few fixed lengths would waste less.
  - The model took each review's mean in a Python loop. That needed several operators for each review, in the forward and the backward pass. With a mask, a few operators serve the whole batch.
  - "`if norm > 0.2` and `int(...)` each made Python wait for the device. `clamp` needs no `if`, and the count can stay a tensor. `nn.utils.clip_grad_norm_` also clips without a read."
