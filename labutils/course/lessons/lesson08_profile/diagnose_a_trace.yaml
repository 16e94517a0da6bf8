hints:
  start:
    - Look only at the compute row. Where are its gaps, and which of them add up to the most? Move the slider, since steps may differ.
    - For the widest gaps, look straight up and down. What are the host and the network doing at that moment?
causes:
  input starvation: The loader costs time only while the compute row under it is empty.
  exposed communication: A collective costs time only while the compute row above it is empty.
  synchronisation: A wait costs only the gap that follows it. While the host waits, the device is busy.
  recompilation: Compiling has a colour of its own in the host's row. Does any step show it?
  host bound launches: That shows as a small gap after nearly every kernel, under a host that never stops sending.
jobs:  # times are in microseconds
  - {loading: 2000, all_reduce: 11000, buckets: [9], reads: [10], after_a_read: 600}
  - {loading: 1200, launch: 900, speed: 6, all_reduce: 2400}
  - {loading: 6000, queue: 9000, compiling: [0, 0, 45000, 0]}
  - {all_reduce: 6000, reads: [0, 1, 3, 4, 6, 7, 10], after_a_read: 1100}
variants:
  1:
    solution:
      - The cause is exposed communication. The one all-reduce begins when the backward pass has ended, and no kernel runs beside it.
      - The longest bar is the host's wait, but the device is at work for all of that time. Smaller gradient buckets would let the all-reduce start earlier.
  2:
    solution:
      - The cause is host-bound launches. Each kernel ends before the host has sent the next one, so there is a small gap after every kernel.
      - No one gap is wide, but together they are most of the step. Send fewer and larger kernels, with a larger batch or `torch.compile`.
  3:
    solution:
      - The cause is recompilation, and only the third step shows it. The device stands still while the host compiles.
      - The loader looks slow, but after the first step the device still has queued work while it runs. Look for a shape that changes.
  4:
    solution:
      - The cause is synchronisation. The host reads a value several times in the backward pass, and each read leaves the queue empty.
      - Some communication is exposed too, but it costs much less. Look for a hook or a check that calls `.item()` on each layer.
