state_bytes:
  - [✓, 'f = lambda trained, frozen, ranks: (trained * (4 + 4 + 2 * 4) + frozen * 2) // ranks']
  - [✗ Frozen weights are sharded too, 'f = lambda trained, frozen, ranks: 16 * trained / ranks + 2 * frozen']
rank_loss:
  - [✓, 'f = lambda summed, own, every, ranks: torch.tensor(summed / own) * (own * ranks / every)']
  - [✗ one process would have 1, 'f = lambda summed, own, every, ranks: summed']
