precision_for:
  - [✓, 'f = lambda c: [torch.float16, 1] if "310" in c or c[-1] in "AB" else [torch.bfloat16, 0]']
  - [✗ Return two things, 'f = lambda c: torch.bfloat16']
  - [✗ the dtype itself, 'f = lambda c: ("bfloat16", False)']
  - [✗ no bfloat16, 'f = lambda c: (torch.bfloat16, False)']
visible_devices:
  - [✓, 'f = lambda text: ",".join(map(str, sorted(set(map(int, re.findall(r"\d+", text))))))']
  - ["✗ It was given ''", 'f = lambda text: ",".join(map(str, sorted(map(int, text.split(",")))))']
  - [✗ after a space, 'f = lambda text: text']
