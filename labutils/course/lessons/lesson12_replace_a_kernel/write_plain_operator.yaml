hints:
  h:
    - Follow `forward_kernel`. Its threads do all sequences and channels at once, and so can a tensor. Only the loop over tokens remains.
    - Keep a variable `state`, with the dtype of `rate`. For each `t`, compute `state = rate * state + x[:, t]`, and store it in `h[:, t]`.
    - If only long sequences or bfloat16 differ, look at the precision. `h[:, t - 1]` has been rounded to bfloat16, and `state` has not. A formula that divides by `rate ** t` overflows.
  grad_x:
    - Follow `backward_kernel`. It uses the same formula on `grad_h`, from the last token to the first.
    - Loop over `reversed(range(h.shape[1]))`. As in `forward`, keep the state in the dtype of `rate`.
  grad_rate:
    - In `backward_kernel`, which token's `h` is multiplied by the state? What happens at the first token?
    - For each `t > 0`, add `(state * h[:, t - 1]).sum(0)`. The sum is over the batch.
  result:
    - The extension returns new, contiguous tensors. `h` and `grad_x` have the shape and dtype of `x`, and `grad_rate` has those of `rate`.
    - "`torch.zeros_like` keeps the strides of its argument. `torch.zeros(x.shape, ...)` is always contiguous. `.to(dtype)` makes no copy if the dtype is already right."
  host:
    - Do not use `.item()`, `.tolist()`, `.cpu()` or `.numpy()`. They, and an `if` or an `assert` on a tensor, make the host wait for the card.
errors:
  'same device':
    - Create each new tensor on the device of the inputs, with `device=x.device`.
  'size of tensor|expanded size|shape':
    - "`x[:, t]` and the state have the axes (batch, channels). `grad_rate` has only the axis (channels)."
solution:
  - Your file does not have to be the same as this one.
  - The loop runs once for each token, and each of its operators does all sequences and channels. The state has the dtype of `rate`, so only the stored results are rounded to bfloat16.
