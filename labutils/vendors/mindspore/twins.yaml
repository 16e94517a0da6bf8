# PyTorch's names and their counterparts in MindSpore 2.10: a name, or [name, what differs].
# Every counterpart is checked against the real package by a test. The differences were measured on its CPU
# backend, or read from its signatures; none was checked on an Ascend.

same:  # the same name, and no default that we know to differ
  torch.nn:
    module: mindspore.nn
    names: >-
      ReLU ReLU6 SiLU Sigmoid Tanh Softmax LogSoftmax ELU Mish Hardtanh Flatten Identity
      AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveMaxPool2d Dropout2d MSELoss L1Loss BCELoss
      BCEWithLogitsLoss NLLLoss LSTM GRU RNN LSTMCell GRUCell MultiheadAttention Transformer
      TransformerEncoder TransformerDecoder Upsample PixelShuffle
  torch.nn.functional:
    module: mindspore.ops
    names: >-
      relu silu sigmoid tanh softmax log_softmax cross_entropy nll_loss mse_loss l1_loss pad
      interpolate binary_cross_entropy binary_cross_entropy_with_logits gelu
  torch:
    module: mindspore.ops
    names: >-
      abs arange argmax bmm cat chunk clamp cos cumsum einsum exp eye full isnan linspace log matmul
      mean multinomial ones ones_like outer pow rand randint randn randperm rsqrt sigmoid sin softmax
      split sqrt squeeze stack sum tanh topk tril triu unsqueeze where zeros zeros_like

names:
  torch.nn.Module: [mindspore.nn.Cell, "It starts in evaluation mode: call set_train()."]
  torch.nn.Sequential: mindspore.nn.SequentialCell
  torch.nn.ModuleList: mindspore.nn.CellList
  torch.nn.ModuleDict: mindspore.nn.CellDict
  torch.nn.Parameter: mindspore.Parameter
  torch.nn.Linear: [mindspore.nn.Dense, "`bias` is `has_bias`, and float64 is refused."]
  torch.nn.Conv1d: [mindspore.nn.Conv1d, &conv 'It defaults to pad_mode="same" and has_bias=False. Write pad_mode="pad" and has_bias=True.']
  torch.nn.Conv2d: [mindspore.nn.Conv2d, *conv]
  torch.nn.Conv3d: [mindspore.nn.Conv3d, *conv]
  torch.nn.ConvTranspose2d: [mindspore.nn.Conv2dTranspose, *conv]
  torch.nn.BatchNorm1d: [mindspore.nn.BatchNorm1d, &norm "Its momentum is the fraction that is kept: 0.9 means PyTorch's 0.1. Its weights are gamma and beta."]
  torch.nn.BatchNorm2d: [mindspore.nn.BatchNorm2d, *norm]
  torch.nn.BatchNorm3d: [mindspore.nn.BatchNorm3d, *norm]
  torch.nn.GroupNorm: [mindspore.nn.GroupNorm, Its weights are gamma and beta.]
  torch.nn.LayerNorm: [mindspore.nn.LayerNorm, "Its epsilon is 1e-7, not 1e-5, and its shape must be a tuple."]
  torch.nn.Dropout: [mindspore.nn.Dropout, "Its first argument is keep_prob, the fraction to keep. Write p=."]
  torch.nn.GELU: [mindspore.nn.GELU, It defaults to the tanh approximation. Write approximate=False.]
  torch.nn.LeakyReLU: [mindspore.nn.LeakyReLU, "Its slope is 0.2, not 0.01. Write alpha=0.01."]
  torch.nn.MaxPool1d: [mindspore.nn.MaxPool1d, &pool 'Its stride defaults to 1, not the kernel size, and padding needs pad_mode="pad".']
  torch.nn.MaxPool2d: [mindspore.nn.MaxPool2d, *pool]
  torch.nn.AvgPool1d: [mindspore.nn.AvgPool1d, *pool]
  torch.nn.AvgPool2d: [mindspore.nn.AvgPool2d, *pool]
  torch.nn.Embedding: [mindspore.nn.Embedding, "It is initialized with a standard deviation of 0.01, not 1. Its weight is embedding_table."]
  torch.nn.TransformerEncoderLayer: [mindspore.nn.TransformerEncoderLayer, linear1 and linear2 are dense1 and dense2.]
  torch.nn.CrossEntropyLoss: [mindspore.nn.CrossEntropyLoss, Its labels must be int32.]
  torch.nn.functional.leaky_relu: [mindspore.ops.leaky_relu, "Its slope is 0.2, not 0.01. Write alpha=0.01."]
  torch.nn.functional.dropout: mindspore.ops.dropout
  torch.nn.functional.max_pool2d: mindspore.ops.max_pool2d
  torch.nn.functional.avg_pool2d: [mindspore.ops.avg_pool2d, "Its stride defaults to 1, not the kernel size."]
  torch.nn.functional.linear: mindspore.ops.dense
  torch.nn.utils.clip_grad_norm_: [mindspore.ops.clip_by_global_norm, It takes the gradients and returns new ones.]
  torch.nn.init: [mindspore.common.initializer.initializer, "It makes a tensor: pass that to set_data."]
  torch.nn.parallel.DistributedDataParallel: [mindspore.nn.DistributedGradReducer, "It does not wrap the model: call it on the gradients."]
  torch.optim.SGD: [mindspore.nn.Momentum, "A plain weight_decay skips gamma and beta: give it in a parameter group."]
  torch.optim.Adam: [mindspore.nn.Adam, "`lr` is `learning_rate`. On the CPU, mint.optim.Adam never changes the weights."]
  torch.optim.AdamW: [mindspore.experimental.optim.AdamW, "Do not use nn.AdamWeightDecay, which has no bias correction."]
  torch.optim.RMSprop: mindspore.experimental.optim.RMSprop
  torch.optim.Adagrad: mindspore.experimental.optim.Adagrad
  torch.optim.Adadelta: mindspore.experimental.optim.Adadelta
  torch.optim.lr_scheduler: [mindspore.experimental.optim.lr_scheduler, It works only with the experimental optimizers.]
  torch.utils.data.DataLoader: [mindspore.dataset.GeneratorDataset, "It is a pipeline of named columns: batch it with .batch()."]
  torch.utils.data.TensorDataset: mindspore.dataset.NumpySlicesDataset
  torch.utils.data.Dataset: ["", Give GeneratorDataset any object with __getitem__ and __len__ that yields NumPy arrays.]
  torch.utils.data.DistributedSampler: &shards [mindspore.dataset.DistributedSampler, Or give the dataset num_shards and shard_id.]
  torch.utils.data.distributed.DistributedSampler: *shards
  torch.distributed.init_process_group: [mindspore.communication.init, Launch with msrun.]
  torch.distributed.get_rank: mindspore.communication.get_rank
  torch.distributed.get_world_size: mindspore.communication.get_group_size
  torch.distributed.all_reduce: mindspore.mint.distributed.all_reduce
  torch.distributed.destroy_process_group: mindspore.communication.release
  torch.Tensor: mindspore.Tensor
  torch.tensor: mindspore.Tensor
  torch.from_numpy: [mindspore.Tensor.from_numpy, It shares memory on the CPU.]
  torch.flatten: [mindspore.ops.flatten, "It starts at dimension 1, not 0, and start_dim is a keyword."]
  torch.std: [mindspore.ops.std, &spread "It divides by n, not n - 1. Write ddof=1."]
  torch.var: [mindspore.ops.var, *spread]
  torch.manual_seed: [mindspore.set_seed, The same seed gives other numbers.]
  torch.save: [mindspore.save_checkpoint, It takes the Cell.]
  torch.load: [mindspore.load_checkpoint, "load_param_into_net only warns of wrong names: check the lists that it returns."]
  torch.compile: [mindspore.jit, It reads the source code and freezes the Python values in it.]
  torch.autocast: &amp [mindspore.amp.auto_mixed_precision, "It wraps the Cell, and is not a context manager."]
  torch.amp.autocast: *amp
  torch.profiler: mindspore.profiler.profile
  torch.device: [mindspore.set_device, It is chosen once for the whole process.]
  torch.cuda.is_available: mindspore.device_context.ascend.is_available
  torch.cuda.synchronize: mindspore.runtime.synchronize
  torch.cuda.empty_cache: mindspore.runtime.empty_cache
  torch.backends.cudnn.allow_tf32: mindspore.device_context.ascend.op_precision.conv_allow_hf32
  torch.amp.GradScaler: [mindspore.amp.DynamicLossScaler, "You call scale, unscale and adjust yourself."]
  torch.no_grad: &grads ["", Gradients are computed only inside value_and_grad.]
  torch.inference_mode: *grads
  torch.float32: mindspore.float32
  torch.float16: mindspore.float16
  torch.bfloat16: mindspore.bfloat16
  torch.long: mindspore.int64
  torch.int64: mindspore.int64
  torch.int32: mindspore.int32
  torchvision.transforms: [mindspore.dataset.vision, Transforms are stages of the dataset's pipeline.]
  torchvision.datasets.CIFAR10: [mindspore.dataset.Cifar10Dataset, "It reads the binary files, and its labels are uint32: cast them to int32."]
  torchvision.datasets.MNIST: mindspore.dataset.MnistDataset

methods:
  backward: [mindspore.value_and_grad, It differentiates a function and returns the gradients.]
  zero_grad: ["", Gradients do not accumulate between steps.]
  train: mindspore.nn.Cell.set_train
  eval: [mindspore.nn.Cell.set_train, Pass False.]
  parameters: mindspore.nn.Cell.trainable_params
  numpy: [mindspore.Tensor.asnumpy, "It shares memory on the CPU: copy it to keep a snapshot."]
  size: [mindspore.Tensor.shape, MindSpore's .size is the number of elements.]
  std: [mindspore.Tensor.std, *spread]
  var: [mindspore.Tensor.var, *spread]
  add_: [mindspore.ops.assign_add, "On the CPU, add_ leaves the tensor unchanged. Write +=."]
  sub_: [mindspore.ops.assign_sub, "On the CPU, sub_ leaves the tensor unchanged. Write -=."]
  mul_: [mindspore.ops.mul, "On the CPU, mul_ leaves the tensor unchanged."]
