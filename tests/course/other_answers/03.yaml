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
  - [✗ works only on the CPU, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.cat([y, torch.full((n - len(y),), -100)]))']
  - [✗ your images are on the CPU, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)].cpu(), torch.nn.functional.pad(y, (0, n - len(y)), value=-100))']
  - [✗ your labels are on the CPU, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.tensor(y.tolist() + [-100] * (n - len(y))))']
  - [✗ your labels are on the CPU, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.tensor([*y] + [-100] * (n - len(y))))']
  - [✗ your labels are on the CPU, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.LongTensor(y.tolist() + [-100] * (n - len(y))))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.tensor(y.tolist() + [-100] * (n - len(y)), device=y.device))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.tensor(y.tolist() + [-100] * (n - len(y))).to(y))']
  - [✓, 'f = lambda x, y, n: (x[torch.arange(n) % len(x)], torch.as_tensor(y.tolist() + [-100] * (n - len(y))).type_as(y))']
  - [✓, 'f = lambda x, y, n: (torch.stack([*x] + [torch.zeros_like(x[0])] * (n - len(x))), torch.cat([y.cpu(), torch.full((n - len(y),), -100)]).to(y.device.type))']
  - [✗ works only on the CPU, 'f = lambda x, y, n: (torch.cat([x, torch.zeros(n - len(x), 1, 8, 8)]), y.new_tensor(y.tolist() + [-100] * (n - len(y))))']
  - [✗ the shapes, 'f = lambda x, y, n: (x[torch.arange(8) % len(x)], y.new_tensor(y.tolist() + [-100] * (n - len(y))))']
  - - ✓
    - |
      def f(x, y, n):
          images = torch.zeros((n, *x.shape[1:]), dtype=x.dtype, device=x.device)
          labels = torch.full((n,), -100, device=y.device)
          images[: len(x)].copy_(x)
          labels[: y.size(0)] = y
          return images, labels
  - - ✗ your labels are on the CPU
    - |
      def f(x, y, n):
          images = torch.zeros((n, *x.shape[1:]), dtype=x.dtype, device=x.device)
          labels = torch.full((n,), -100)
          images[: len(x)].copy_(x)
          labels[: y.size(0)] = y
          return images, labels
