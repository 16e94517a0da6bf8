hints:
  weights:
    - Which parameter does PyTorch's `Conv2d` have that MindSpore's does not have by default?
    - Give both convolutions `has_bias=True`. Do not change the size of any layer, and do not add a layer that has weights.
  model:
    - The layers are numbered from 0, in the order of `make_model`, which is shown above the task.
    - Find that layer in the table of defaults. If the layer is right, compare the order of the layers in `construct` with the original.
    - The GELU needs `approximate=False`, and the pooling needs `stride=2`. After the pooling, `construct` must call `conv2`, `gelu`, `flatten` and `dense`.
  optimizer:
    - This is TODO 2. Earlier in the lesson, which optimizer matched PyTorch's AdamW?
    - Import `AdamW` from `mindspore.experimental.optim`, and give it `lr=3e-3`. Its other defaults are the same as PyTorch's.
  step:
    - Each call must compute the loss and the gradients of one batch, give the gradients to the optimizer once, and return that loss.
    - Write `loss, grads = loss_and_grads(images, labels)`, then `optimizer(grads)`, then `return loss`. The loss is `ops.cross_entropy(net(images), labels)`.
errors:
  "NameError: name 'AdamW'|has no attribute 'AdamW'":
    - "`AdamW` is not in `nn`. Write `from mindspore.experimental.optim import AdamW`."
  'IndentationError|SyntaxError|NameError':
    - This is a Python mistake, and it is not specific to MindSpore. If you removed a name or a block, look for code that still uses it.
  'pad_mode':
    - Begin with TODO 1. The table of defaults has a row for `padding`.
    - MindSpore accepts `padding` only together with `pad_mode="pad"`. Both convolutions need it.
  'MatMul|Dense|self\.dense':
    - The last layer expects 32 channels of 4 x 4 pixels, flattened. Print `x.shape` after each layer.
    - In MindSpore, a pooling layer moves one pixel at a time unless you give it a `stride`.
  'learning_rate|keyword argument .lr.':
    - The optimizers in `nn` name this argument `learning_rate`. Those in `experimental.optim` name it `lr`, as PyTorch does.
  'zero_grad|backward|\.step\(':
    - This is TODO 3. MindSpore computes the gradients of a function, and not of a loss tensor. Which function do you need?
    - Move the loss into a function of `images` and `labels`. Give that function to `ms.value_and_grad`, with `None` and `net.trainable_params()`.
    - You get a new function, which returns the loss and the gradients. Then `optimizer(grads)` updates the weights. You do not need `zero_grad`.
  'HyperMap':
    - The optimizer needs one gradient for each of its parameters, and nothing else.
    - Give `ms.value_and_grad` your loss function, then `None`, then `net.trainable_params()`. The new function returns the loss and the gradients.
  'Unsupported statement|Cannot join':
    - 'The script compiles your step with `ms.jit`, which does not accept all Python. See *Reference: more about graph mode*, below.'
solution:
  - This is `train_mindspore.py`. Your file does not need to have the same text.
  - Six keywords replace defaults that differ from PyTorch's. Without the two biases, or with the default GELU, the script would train a different model and give no error.
  - The optimizer comes from `experimental.optim`, because `nn.AdamWeightDecay` has no bias correction. The step computes the gradients of a function, and gives them to the optimizer.
