mindspore_block:
  - - ✓
    - |
      from mindspore import nn
      f = lambda: nn.SequentialCell([nn.Conv2d(1, 4, 3, pad_mode="pad", has_bias=True), nn.MaxPool2d(2, 2), nn.LeakyReLU(0.01)])
  - - ✗ Look at the pooling
    - |
      from mindspore import nn
      f = lambda: nn.SequentialCell(nn.Conv2d(1, 4, 3, pad_mode="valid", has_bias=True), nn.LeakyReLU(0.01), nn.AvgPool2d(2, 2))
  - - ✗ Look at the activation
    - |
      from mindspore import nn
      f = lambda: nn.SequentialCell(nn.Conv2d(1, 4, 3, pad_mode="valid", has_bias=True), nn.LeakyReLU(0.011), nn.MaxPool2d(2, 2))
momentum_like_torch:
  - [✗ gamma or beta, "from mindspore import nn\nf = lambda ps: nn.Momentum(ps, 0.1, 0.9, weight_decay=0.01)"]
  - [✗ Compare the learning rates, "from mindspore import nn\nf = lambda ps: nn.Momentum([{'params': ps, 'weight_decay': 0.01}], 0.3, 0.9)"]
  - [✓, "from mindspore import nn\nf = lambda ps: nn.Momentum([{'params': [p], 'weight_decay': 0.01} for p in ps], 0.1, 0.9)"]
accumulate:
  - [✓, 'f = lambda g, x, y, n: [sum(part) / n for part in zip(*(g(x[i::n], y[i::n])[1] for i in range(n)))]']
  - [✗ Is each piece used once, 'f = lambda g, x, y, n: [g(a, b)[1] for a, b in zip(x.chunk(n), y.chunk(n))][-1]']
  - [✗ not the loss, 'f = lambda g, x, y, n: [g(a, b) for a, b in zip(x.chunk(n), y.chunk(n))][-1]']
  - [✗ used twice, 'f = lambda g, x, y, n: [g(x[: 12 // n], y[: 12 // n])[1] for _ in range(n)][0]']
