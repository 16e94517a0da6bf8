write_plain_operator:
  - {is: the solution, target: hpu, saved_by: Notepad, says: ✓ match the kernels' formulas}
  - is: the state read back from the result
    target: npu
    edits: {"state = rate * state + x[:, t]": "state = rate * h[:, t - 1] * (t > 0) + x[:, t]"}
    says: ✗ bfloat16, h is wrong
  - is: the wrong token's h
    target: hpu
    edits: {"h[:, t - 1]": "h[:, t]"}
    says: ✗ grad_rate is wrong
  - is: the work done on the CPU
    target: npu
    edits: {"h[:, t] = state": "h[:, t] = state.cpu()"}
    says: ✗ copy values to the CPU
  - is: a test of a tensor's value
    target: hpu
    edits: {"    return h\n": "    assert (rate < 2).all()\n    return h\n"}
    says: ✗ copy values to the CPU
register_operator:
  - {is: the solution, target: hpu, says: ✓ PyTorch chooses the extension in both passes}
  - is: a fake kernel with the input's layout
    target: npu
    edits: {"x.new_empty(x.shape)": "torch.empty_like(x)"}
    says: ✗ fails test_faketensor
  - is: the same in the backward pass
    target: hpu
    edits: {"h.new_empty(h.shape)": "torch.empty_like(h)"}
    says: ✗ decay_backward fails test_faketensor
  - is: a gradient that CUDA would compute in plain PyTorch
    target: npu
    edits: {"return decay_backward(grad_h, h, rate)": "return decay_plain.backward(grad_h, h, rate)"}
    says: ✗ would not use decay_cuda.backward
port_gate:
  - {is: the solution, target: npu, says: ✓ within both limits. Only the card's compiler}
  - {is: the solution for Gaudi, target: hpu, says: ✓ as one graph}
  - is: another backend
    target: hpu
    edits: {hpu_backend: eager}
    says: ✗ hpu_backend compiled nothing
  - is: a formula whose gradient overflows
    target: hpu
    edits: {"torch.nn.functional.silu(a.float())": "a / (1 + (-a.float()).exp())"}
    says: ✗ grad_a has NaN
  - is: only the device changed
    target: npu
    from: start
    edits: {torch.cuda: torch.npu}
    says: ✗ it starts 300 programs, for 48 vector cores
  - is: tiles that are too large
    target: npu
    edits: {"2048": "16384"}
    says: ✗ a tile takes 65,536 bytes
  - is: a backward pass in plain PyTorch
    target: npu
    edits:
      "launch(backward_kernel, a, b, grad.contiguous(), grad_a, grad_b)": "s = a.float().sigmoid(); grad_a[:] = grad * b * s * (1 + a * (1 - s)); grad_b[:] = grad * a * s"
    says: ✗ does not do the backward pass
