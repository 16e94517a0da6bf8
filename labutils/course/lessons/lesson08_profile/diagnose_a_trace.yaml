hints:
  start:
    - Look only at the compute row. Where are its gaps, and which kind of gap takes the most time in total? Move the slider, because the steps may differ.
    - For the widest gaps, look at the rows above and below. What are the host and the network doing at that moment?
causes:
  input starvation: The loader wastes the device's time only while the compute row below it is empty.
  exposed communication: A collective wastes the device's time only while the compute row above it is empty.
  synchronisation: A wait wastes only the gap that follows it. While the host waits, the device is busy.
  recompilation: Compiling has its own colour in the host's row. Does any step show that colour?
  host bound launches: That cause shows as a small gap after nearly every kernel, while the host is always busy.
jobs:  # times are in microseconds
  - {loading: 2000, all_reduce: 11000, buckets: [9], reads: [10], after_a_read: 600}
  - {loading: 1200, launch: 900, speed: 6, all_reduce: 2400}
  - {loading: 6000, queue: 9000, compiling: [0, 0, 45000, 0]}
  - {all_reduce: 6000, reads: [0, 1, 3, 4, 6, 7, 10], after_a_read: 1100}
variants:
  1:
    solution:
      - The cause is exposed communication. The only all-reduce begins after the backward pass has ended, and no kernel runs at the same time.
      - The longest bar is the host's wait, but the device is working for all of that time. With smaller gradient buckets, the first all-reduce could start earlier.
  2:
    solution:
      - The cause is host-bound launches. Each kernel ends before the host has sent the next one, so there is a small gap after every kernel.
      - Each gap is narrow, but together they take most of the step. Send fewer and larger kernels, with a larger batch or with `torch.compile`.
  3:
    solution:
      - The cause is recompilation, and only the third step shows it. The device is idle while the host compiles.
      - The loader looks slow. But after the first step, the device still has queued work while the loader runs. Look for a shape that changes.
  4:
    solution:
      - The cause is synchronisation. The host reads a value several times in the backward pass, and the queue is empty after each read.
      - Some communication is exposed too, but it costs much less. Look for a hook or a check that calls `.item()` for each layer.
