port_to_gaudi:
  - {is: the solution, settings: &short {epochs: 1}, says: '✓ float32 and bfloat16\. It also trains in 2 processes \(rehearsal\)\.\n\Z'}
  - is: a short port that leaves the settings of cuDNN
    from: start
    saved_by: Notepad
    settings: *short
    edits:
      'torch.device("cuda", local_rank)': '"hpu"'
      'torch.cuda.set_device(device)': import habana_frameworks.torch
      '.cuda()': .to(device)
      '.cuda(non': .to(device, non
      'torch.cuda.synchronize(device)': torch.hpu.synchronize()
      'torch.cuda.empty_cache()': ''
      'torch.cuda.': torch.hpu.
    says: ✗ works only on CUDA.*line 69
  - is: the toolkit
    from: start
    settings: *short
    edits:
      import numpy: "os.environ['PT_HPU_GPU_MIGRATION'] = '1'\nimport habana_frameworks.torch.core\nimport numpy"
    says: ✗ shim
  - is: a method that only CUDA has
    settings: *short
    edits: {.to(device): .hpu()}
    says: ✗ no attribute 'hpu'.*have no method
  - is: no import of the plugin
    settings: *short
    edits: {import habana_frameworks.torch.core as htcore: ''}
    says: ✗ until you import Intel
  - is: a fall back to the CPU
    settings: *short
    edits: {'torch.device("hpu")': 'torch.device("hpu" if torch.cuda.is_available() else "cpu")'}
    says: ✗ weights on cpu
  - {is: nccl, settings: *short, edits: {hccl: nccl}, says: ✗ line 76.*when a launcher starts}
  - {is: float16, settings: *short, edits: {torch.bfloat16: torch.float16}, says: '✗ It used float16\. Its autocast is in my_port\.py, line \d+'}
