lazy_step:
  - [✓, 'f = lambda m, o, x, y, mark: (mark(), m(x).sum().backward(), mark(), o.step(), mark(), m.zero_grad())']
  - [✗ Keep zero_grad, 'f = lambda m, o, x, y, mark: (m(x).sum().backward(), mark(), o.step(), mark())']
  - [✗ after loss.backward(), 'f = lambda m, o, x, y, mark: (mark(), m(x).sum().backward(), o.step(), mark())[0]']
pad_batch:
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.nn.functional.pad(y, (0, n - len(y)), value=-100))']
  - [✗ refuses the labels, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.nn.functional.pad(y, (0, n - len(y)), value=-1))']
  - [✗ whole numbers, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.cat([y, -100 * torch.ones(n - len(y))]))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], y.new_tensor(y.tolist() + [-100] * (n - len(y))))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.cat([y, y.new_tensor([-100] * (n - len(y)))]))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.cat([y, torch.full((n - len(y),), -100).to(y.device)]))']
  - [✗ on the CPU alone, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.cat([y, torch.full((n - len(y),), -100)]))']
  - [✗ on the CPU alone, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)].cpu(), torch.nn.functional.pad(y, (0, n - len(y)), value=-100))']
