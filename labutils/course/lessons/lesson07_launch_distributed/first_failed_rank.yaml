hints:
  start:
    - Search for `Error`. For each error, ask two questions. Did that rank continue to train? Is the message about that rank, or about another rank (a "peer")?
    - An error in `all_reduce` says only that another rank did not call it. Find the last step in the log. Which rank began that step, but never logged "reducing"?
    - Search backwards from the end for `[rank0] INFO`, and then do the same for each other rank. One of those four lines differs from the other three.
  cause:
    - Does that rank have its own traceback in the last step? The lines of a traceback begin with `[rankN]:`.
    - Find that rank's `exitcode` in the report at the end. The code -15 means that `torchrun` stopped a rank that was still running. The code -9 means that something else killed it.
faults:
  - {rank: 2, step: 137, cause: error}
  - {rank: 1, step: 163, cause: stuck}
  - {rank: 3, step: 118, cause: killed}
causes:
  error:
    if_not: it raised no error. It has no traceback in the last step.
    signs:
      - Rank {rank} raised an error in step {step}, because a label was out of range.
      - In that step, its traceback is the only one that is not in `all_reduce`. The other ranks lost their connection to it, so they are victims. The error in step 40 was caught, and that rank continued.
      - The "Root Cause" at the end is the first rank that `torchrun` saw exit. Rank {rank} was slow to clean up, so a victim exited before it.
  stuck:
    if_not: it was not stuck. The other ranks did not wait for it until their time limit.
    signs:
      - Rank {rank} was stuck in step {step}, while it loaded a batch.
      - It is the only rank that never logs "reducing" in that step. The other ranks waited in `all_reduce` until their time limit of ten seconds, and `torchrun` names one of them as the cause.
      - A stuck rank raises no error. It was still running at the end, so `torchrun` stopped it with `SIGTERM`, which gives the exit code -15.
  killed:
    if_not: it was not killed from outside. If a signal stopped it, torchrun sent that signal after the job had failed.
    signs:
      - Rank {rank} was killed in step {step}, in the way that Linux kills a process when there is no memory left.
      - It never logs "reducing" in that step. It has no traceback, because a process cannot catch `SIGKILL`. Its exit code at the end is -9. On a real node, `dmesg` would say whether memory was the reason.
