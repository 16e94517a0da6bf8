# How MindSpore's layers correspond to PyTorch's, in PyTorch's terms.
source: mindspore/nn/layer/ in the mindspore 2.10.0 wheel. Each default was run on its CPU backend.

# A MindSpore class, and the PyTorch class that it stands for. The rest have the same name.
classes:
  Dense: Linear
  BiDense: Bilinear
  Conv1dTranspose: ConvTranspose1d
  Conv2dTranspose: ConvTranspose2d
  Conv3dTranspose: ConvTranspose3d
  SequentialCell: Sequential
  CellList: ModuleList
  CellDict: ModuleDict
  HSigmoid: Hardsigmoid
  HSwish: Hardswish
  SoftmaxCrossEntropyWithLogits: CrossEntropyLoss

# By layer type: MindSpore's name for a parameter or a child, and PyTorch's.
names:
  BatchNorm: &norm
    {gamma: weight, beta: bias, moving_mean: running_mean, moving_variance: running_var}
  InstanceNorm: *norm
  LayerNorm: *norm
  GroupNorm: *norm
  Embedding: {embedding_table: weight}
  PReLU: {w: weight}
  TransformerEncoderLayer: &dense {dense1: linear1, dense2: linear2}
  TransformerDecoderLayer: *dense

# MindSpore's defaults, where the advice below makes sense only for the default.
defaults:
  {padding: same, stride: 1, eps: 1.0e-7, approximate: tanh, negative_slope: 0.2, reduction: none}

# By layer type: what to say when a setting or a parameter differs.
advice:
  Conv:
    padding: &same >-
      MindSpore's "same" keeps the size, and with a stride may pad one side only. Write pad_mode="pad" with padding=,
      or pad_mode="valid".
    bias: MindSpore's convolutions have no bias unless you write has_bias=True.
  MaxPool: &pool
    stride: MindSpore's pooling has stride 1 unless you give one.
    padding: *same
  AvgPool: *pool
  BatchNorm:
    momentum: MindSpore's momentum is the fraction of the old value that is kept. For PyTorch's 0.1, write 0.9.
  LayerNorm:
    eps: MindSpore's default epsilon is 1e-7.
  GELU:
    approximate: MindSpore's default is the tanh approximation. Write approximate=False.
  LeakyReLU:
    negative_slope: MindSpore's default alpha is 0.2.
  Dropout:
    p: MindSpore's first argument is the fraction to keep. Write p= to give the fraction to drop.
  CrossEntropyLoss:
    reduction: SoftmaxCrossEntropyWithLogits gives a loss for each row unless you write reduction="mean".
  Embedding:
    weight: MindSpore initializes an embedding with a standard deviation of 0.01, and PyTorch with 1.

model: a MindSpore Cell  # what to call a model in a message

# What to say when the modes or the optimizers' steps differ.
not_training: A new Cell is in evaluation mode until you call set_train().
no_bias_correction: MindSpore's nn.AdamWeightDecay has no bias correction.
undecayed: [gamma, beta]  # the ends of the names that get no weight decay
undecayed_note: MindSpore's nn optimizers do not decay a parameter with gamma or beta in its name, unless it is in a parameter group.

rough_tanh_on: [cpu]  # MindSpore 2.10's is off by up to 1e-4 there, near -5 and 5
