seconds_per_step:
  - [✗ Return one number, 'f = lambda step, wait, clock: (clock(), clock())']
  - [✗ never called step, 'f = lambda step, wait, clock: clock() - clock()']
  - [✓, 'f = lambda step, wait, clock: min(-clock() + (step(), wait(), clock())[2] for _ in range(5))']
  - [✗ what you divide by, 'f = lambda step, wait, clock: -(step(), wait(), clock())[2] + (step(), step(), wait(), clock())[3]']
  - [✗ which compiles, 'f = lambda step, wait, clock: -clock() + (step(), wait(), clock())[2]']
  - [✗ No other clock, 'f = lambda step, wait, clock: 20']
busy_time:
  - ['✗ busy_time([]) raised ValueError', 'f = lambda spans: max(b for a, b in spans)']
  - [✓, 'f = lambda spans: len({t for a, b in spans for t in range(a, b)})']
  - [✗ is right, 'f = lambda spans: sum(b - a for a, b in spans)']
exposed_time:
  - [✓, 'f = lambda c, k: sum(any(a <= t < b for a, b in c) > any(a <= t < b for a, b in k) for t in range(99))']
  - [✗ is right, 'f = lambda c, k: len({t for a, b in c for t in range(a, b)})']
