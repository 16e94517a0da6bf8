choose_part:
  - [✓, 'f = lambda parts, step, speed: next((n for s, n in sorted((mb / speed - ms, n) for n, (ms, mb) in parts.items()) if -s > step / 10), None)']
  - [✗ less than 10% of the step, 'f = lambda parts, step, speed: max(parts, key=lambda n: parts[n][0] - parts[n][1] / speed)']
