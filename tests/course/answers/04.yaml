port_to_ascend:
  - {is: the solution, settings: &short {epochs: 1}, says: '✓ so in mixed precision too\.\n\Z'}
  - is: a shim of the reader's own
    settings: *short
    edits:
      'make_model().to(device)': make_model().cuda()
      'torch.manual_seed(0)': "torch.manual_seed(0); nn.Module.cuda = lambda model: model.to('npu')"
    says: ✗ a shim is switched on
  - {is: another rate, settings: *short, edits: {lr=3e-3: lr=3.1e-3}, says: ✗ Step 1 differs .* learning rate}
  - is: float16 with a scaler, and HF32 left on
    settings: *short
    edits: {torch.npu.is_bf16_supported(): 'False', torch.npu.conv.allow_hf32 = not args.fp32: pass}
    says: ✓ leaves allow_hf32 on
  - is: float16 with its scaler off
    settings: *short
    edits: {torch.npu.is_bf16_supported(): 'False', enabled=dtype is: enabled=dtype is not}
    says: ✗ float16 with no scaled loss
