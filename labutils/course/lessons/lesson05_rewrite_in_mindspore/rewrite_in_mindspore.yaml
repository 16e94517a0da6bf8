hints:
  weights:
    - Which parameter does PyTorch's `Conv2d` have, that MindSpore's leaves out by default?
    - Give both convolutions `has_bias=True`, and keep every layer's sizes as they were.
  model:
    - The layers are numbered from 0, in the order of `make_model`, which is shown above the task.
    - Look that layer up in the table of defaults. If it is right, compare the order in `construct` with the original's.
    - After the pooling come `conv2`, `gelu`, `flatten` and `dense`. The GELU needs `approximate=False`, and the pooling `stride=2`.
  optimizer:
    - This is TODO 2. Which optimizer matched PyTorch's AdamW, earlier in the lesson?
    - Import `AdamW` from `mindspore.experimental.optim`, and give it `lr=3e-3`. Its other defaults are PyTorch's.
  step:
    - Each call must find the loss and the gradients of one batch, give the gradients to the optimizer once, and return that loss.
    - Write `loss, grads = loss_and_grads(images, labels)`, then `optimizer(grads)`, then `return loss`. The loss is `ops.cross_entropy(net(images), labels)`.
errors:
  "NameError: name 'AdamW'":
    - It is not in `nn`. Write `from mindspore.experimental.optim import AdamW`.
  'IndentationError|SyntaxError|NameError':
    - That is a slip in Python, and has nothing to do with MindSpore. If you removed a name or a block, look for what still uses it.
  'pad_mode':
    - Begin with TODO 1. You met this error at the top of the lesson.
    - '`padding` counts only with `pad_mode="pad"`. Both convolutions need it.'
  'MatMul|Dense|self\.dense':
    - The last layer expects 32 channels of 4 x 4, flattened. Print `x.shape` after each layer.
    - In MindSpore a pooling layer moves one pixel at a time, unless you give it a `stride`.
  'learning_rate|keyword argument .lr.':
    - The optimizers in `nn` call it `learning_rate`. Those in `experimental.optim` call it `lr`, as PyTorch does.
  'zero_grad|backward|\.step\(':
    - This is TODO 3. A MindSpore loss does not remember how it was made. What do you differentiate?
    - Move the loss into a function of `images` and `labels`. Give that function to `ms.value_and_grad`, with `None` and `net.trainable_params()`.
    - The result returns the loss and the gradients. Then `optimizer(grads)` takes the step, and nothing needs zeroing.
  'Unsupported statement|Cannot join':
    - The script compiles your step with `ms.jit`, and a graph refuses some Python. See *PyNative and graph mode*.
solution:
  - This is `train_mindspore.py`, which the next cell runs. Yours need not match it.
  - Six keywords undo defaults that differ from PyTorch's. Without the two biases, or with the other GELU, the script would train with no error, as another model.
  - The optimizer comes from `experimental.optim`, since `nn.AdamWeightDecay` has no bias correction. The step differentiates a function, and hands the gradients to the optimizer.
