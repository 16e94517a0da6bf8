rewrite_in_mindspore:
  - {is: the solution, says: ✓ one epoch reaches}
  - is: another right rewrite
    from: start
    saved_by: Notepad
    edits:
      padding=1: has_bias=True
      nn.GELU(): nn.GELU(False)
      AvgPool2d(2): AvgPool2d(2, 2)
      'return x  #': 'return self.dense(ops.gelu(self.conv2(x)).reshape(-1, 512))  #'
      nn.AdamWeightDecay(parameters, learning_rate=3e-3): ms.experimental.optim.AdamW(parameters, 0.003)
      "# TODO 3: this step still uses PyTorch's calls.": >-
        differentiate = ms.value_and_grad(nn.WithLossCell(net, nn.CrossEntropyLoss()), None, optimizer.parameters)
      loss = ops.cross_entropy(net(images), labels): loss, gradients = differentiate(images, labels)
      "optimizer.zero_grad()\n        loss.backward()\n        optimizer.step()": optimizer(gradients)
    says: ✓ follows PyTorch's loss for all 22 steps
  - {is: no bias, edits: {', has_bias=True': ''}, says: ✗ 0.bias}
  - {is: the default GELU, edits: {approximate=False: ''}, says: ✗ tanh}
  - {is: the default stride, edits: {', stride=2': ''}, says: '✗ my_rewrite.py, line \d+:\s+return self.dense'}
  - {is: an unfinished construct, edits: {'self.dense(self.flatten(self.gelu(self.conv2(x))))': x}, says: ✗ differs from PyTorch's model}
  - is: the other Adam
    edits: {'AdamW(parameters, lr=3e-3)': 'nn.AdamWeightDecay(parameters, 3e-3)'}
    says: ✗ bias correction
  - is: PyTorch's step
    edits: {'optimizer(grads)': optimizer.step()}
    says: '✗ line \d+:\s+optimizer.step'
  - {is: no update, edits: {'optimizer(grads)': pass}, says: ✗ at step 2 .*updates}
  - {is: a summed loss, edits: {'net(images), labels)': 'net(images), labels, reduction="sum")'}, says: ✗ at step 1 .*loss that the step computes}
  - is: Adam, which has no decay
    edits: {'AdamW(parameters, lr=3e-3)': 'nn.Adam(parameters, 3e-3)'}
    says: ✗ weight decay is weaker
  - {is: the default learning rate, edits: {', lr=3e-3': ''}, says: ✗ 0.333 times .*learning rates}
  - is: a main that makes another optimizer
    edits: {'make_optimizer(net.trainable_params())': 'AdamW(net.trainable_params(), lr=4e-3)'}
    says: ✗ at step 2 .*optimizer that `main` gives
