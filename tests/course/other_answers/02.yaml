to_device:
  - [✓, 'f = lambda batch, device: torch.utils._pytree.tree_map_only(torch.Tensor, lambda t: t.to(device), batch)']
  - - "✗ gave ['<tensor on cpu>', 3]"
    - |
      def f(batch, device):
          if isinstance(batch, dict):
              return {key: f(value, device) for key, value in batch.items()}
          return batch.to(device) if torch.is_tensor(batch) else batch
portable_weights:
  - [✓, 'f = lambda model: getattr(model, "module", model).cpu().state_dict()']
  - [✓, 'f = lambda m: copy.deepcopy(m.module if isinstance(m, torch.nn.DataParallel) else m).to("cpu").state_dict()']
  - [✓, 'f = lambda m: {re.sub(r"^module\.", "", k): v for k, v in copy.deepcopy(m).cpu().state_dict().items()}']
  - - ✓
    - |
      def f(model):
          if isinstance(model, torch.nn.parallel.DistributedDataParallel):
              model = model.module
          return {k: v.detach().to(device="cpu").clone() for k, v in model.state_dict().items()}
  - [✗ still on the card, 'f = lambda model: getattr(model, "module", model).state_dict()']
  - [✓, 'f = lambda m: {k.removeprefix("module."): torch.empty(v.shape, dtype=v.dtype).copy_(v) for k, v in m.state_dict().items()}']
  - [✗ the model's values, 'f = lambda m: {k.removeprefix("module."): v.cpu().half() for k, v in m.state_dict().items()}']
  - [✗ dict of tensors, 'f = lambda m: {k.removeprefix("module."): v.cpu().numpy() for k, v in m.state_dict().items()}']
  - [✗ buffers are missing, 'f = lambda model: {k: v.cpu() for k, v in model.named_parameters()}']
