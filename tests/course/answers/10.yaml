# test_lesson10.py tries many more answers to fuse_operators, in one process.
port_a_trainer:
  - is: the solution
    target: hpu
    settings: &short {options: --steps 4}
    says: ✓ took every step on hpu
  - is: flash attention kept on an Ascend
    target: npu
    settings: *short
    from: start
    edits:
      "fp16=mixed,\n        tf32=mixed": bf16=mixed
      torch.float16: torch.bfloat16
      paged_adamw_8bit: adamw_torch
      '"cuda"': '"npu"'
    says: ✓ in 4 steps.*bfloat16
  - is: bfloat16 weights under a float16 Trainer
    target: npu
    settings: *short
    edits: {bf16=mixed: fp16=mixed}
    says: ✗ uses a gradient scaler
  - is: float16 on a Gaudi
    target: hpu
    settings: *short
    edits: {bf16=mixed: fp16=mixed, torch.bfloat16: torch.float16}
    says: ✗ verdict is no-go.*grad-scaler
fuse_operators:
  - {is: the solution, target: npu, saved_by: Notepad, says: ✓ used the fused operator on npu}
  - is: a pair for a tensor
    target: npu
    edits: {'eps)[0]': eps)}
    says: ✗ 'tuple' object
