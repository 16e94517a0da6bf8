hints:
  start:
    - Search for `Error`. For each one, ask whether that rank went on training afterwards, and whether the message is about itself or about a peer.
    - An error in `all_reduce` says only that some other rank did not come. Find the last step in the log. Which rank began it, and never got as far as reducing?
    - Search backwards from the end for `[rank0] INFO`, and then for each other rank. Three of those four lines are alike.
  cause:
    - Does that rank have a traceback of its own? Its lines would begin with `[rankN]:`.
    - Find that rank's `exitcode` in the report at the end. The code -15 is `torchrun` ending a rank that was still alive, and -9 is a kill from outside.
faults:
  - {rank: 2, step: 137, cause: error}
  - {rank: 1, step: 163, cause: stuck}
  - {rank: 3, step: 118, cause: killed}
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
