find_the_fault:
  - {is: the solution, says: ✓ One epoch on cpu .*case 1 of 6}
  - is: the original's own norm
    from: start
    saved_by: Notepad
    edits: {Norm(): 'nn.RMSNorm(WIDTH, eps=1e-6)'}
    says: ✓ all agree
  - is: another way to pair the channels
    case: 2
    from: start
    edits: {speeds.repeat_interleave(2): 'torch.cat([speeds, speeds])'}
    says: ✓ case 2 of 6
  - is: betas by keyword
    case: 3
    from: start
    edits: {'[group], lr': '[group], betas=betas, lr'}
    says: ✓ case 3 of 6
  - is: PyTorch's own loss
    case: 5
    from: start
    edits:
      '    surprise = ': "    return nn.functional.cross_entropy(logits, labels, label_smoothing=0.05)\n    surprise = "
    says: ✓ case 5 of 6
  - is: a comment and no more
    from: start
    edits: {class Norm: "# here?\nclass Norm"}
    says: ✗ Find out where
  - is: detach for data
    from: start
    edits: {wide.data: wide.detach()}
    says: ✗ Find out where
  - is: a right line changed
    from: start
    edits: {triu(3): triu(2)}
    says: ✗ Your edit changed.*'attention'
  - is: a norm that drops its scale
    edits: {' * self.weight': ' + 0 * self.weight'}
    says: ✗ 'norm1'
  - is: a slip in Python
    edits: {'wide = x.float()': 'wide = y.float()'}
    says: ✗ port_1.py, line.*NameError
  - is: a slip in the loss
    edits: {'-logits.float()': '-logit.float()'}
    says: ✗ NameError
  - is: a layer of another size
    edits: {'nn.Linear(8, WIDTH)': 'nn.Linear(9, WIDTH)'}
    says: ✗ embed.weight is 32x8
  - is: a part that is imported from the original
    edits: {'def loss(': "from reference import Standardise\n\n\ndef loss("}
    says: ✗ imports reference.py
  - is: a loss that is right for one batch size
    edits: {'labels[:, None]).mean()': 'labels[:, None]).sum() / 64'}
    says: ✗ In one epoch of training.*first in the loss
  - is: no optimizer
    edits: {def optimizer: def optimiser}
    says: ✗ no longer has `optimizer`
