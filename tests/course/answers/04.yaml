port_to_ascend:
  - {is: the solution, settings: &short {epochs: 1}, says: '✓ bfloat16 and float16\. It also trains in 2 processes \(rehearsal\)\.\n\Z'}
  - is: a shim of the reader's own
    settings: *short
    edits:
      'make_model().to(device)': make_model().cuda()
      'torch.manual_seed(0)': "torch.manual_seed(0); nn.Module.cuda = lambda model: model.to('npu')"
    says: ✗ shim
  - {is: another rate, settings: *short, edits: {lr=3e-3: lr=3.1e-3}, says: ✗ Step 1 differs .* learning rate}
  - is: HF32 left on
    settings: *short
    edits: {torch.npu.conv.allow_hf32 = not args.fp32: pass}
    says: ✗ HF32 must be off
  - is: a device for Huawei's scaler
    settings: *short
    edits: {GradScaler(: 'GradScaler("npu", '}
    says: ✗ line 89.*init_scale.*does not take a device
  - is: PyTorch's scaler
    settings: *short
    edits: {torch_npu.npu.amp.GradScaler(: 'torch.amp.GradScaler("npu", '}
    says: "✗ line 89: this is PyTorch's scaler"
  - {is: another name for the device, settings: *short, edits: {'torch.device("npu"': 'torch.device("ascend"'}, says: ✗ does not know this name}
