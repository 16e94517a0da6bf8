seconds_per_step:
  - [✗ Return one number, 'f = lambda step, wait, clock: (clock(), clock())']
  - [✗ never called step, 'f = lambda step, wait, clock: clock() - clock()']
  - [✓, 'f = lambda step, wait, clock: min(-clock() + (step(), wait(), clock())[2] for _ in range(5))']
  - [✗ what you divide by, 'f = lambda step, wait, clock: -(step(), wait(), clock())[2] + (step(), step(), wait(), clock())[3]']
  - [✗ which compiles, 'f = lambda step, wait, clock: -clock() + (step(), wait(), clock())[2]']
  - [✗ Only that clock, 'f = lambda step, wait, clock: 20']
  - [✗ earlier work was still queued, 'f = lambda step, wait, clock: (-(step(), clock())[1] + ([step() for _ in range(1000)], wait(), clock())[2]) / 1000']
busy_time:
  - ['✗ busy_time([]) raised ValueError', 'f = lambda spans: max(b for a, b in spans)']
  - [✓, 'f = lambda spans: len({t for a, b in spans for t in range(a, b)})']
  - [✗ is right, 'f = lambda spans: sum(sum(({a: 1 for a, _ in spans} | {b: -1 for _, b in spans}).get(u, 0) for u in range(t + 1)) > 0 for t in range(20))']
  - [✗ is right, 'f = lambda spans: sum(b - a for a, b in spans)']
exposed_time:
  - [✓, 'f = lambda c, k: sum(any(a <= t < b for a, b in c) > any(a <= t < b for a, b in k) for t in range(99))']
  - [✗ is right, 'f = lambda c, k: len({t for a, b in c for t in range(a, b)})']
