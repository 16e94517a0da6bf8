# What test_trials.py expects of the programs in idioms.txt, where it is not simply their result on
# the pretend GPU.

# By the values of `--to`: every idiom that has manual findings, and their rules.
manual:
  hpu npu any:
    attr-table: device-spelling
    backends-available: cuda-switch
    dict-keywords-table: device-spelling
    eval: unclear
    file-by-device: linked-literal
    file-by-real-device: linked-literal
    first-letter: device-spelling
    flag-from-device: linked-literal
    forward-argument: unclear
    getattr-cuda: unclear
    getattr-device-method: unclear
    key-joined-from-the-device: linked-literal
    literal-through-a-file: unclear
    method-as-a-value: cuda-method
    method-by-the-name-of-the-device: unclear
    methodcaller: unclear
    name-cut-at-a-fixed-place: device-spelling
    own-batch-from-loader: own-cuda-method
    own-is_cuda-property: is-cuda
    reexport: cuda-import
    sorted-first: device-spelling
    text-file-setting: unparsed
    through-a-file: unclear
    type-string: tensor-type
  hpu any:
    cache-emptied-through-the-module: cuda-call-without-twin
    numpy-after-autocast: bfloat16-numpy
    tensor-alias: tensor-type
  hpu npu:
    several: several-devices
  any:
    json-string: device-spelling
    list-in-a-string: device-spelling
    optional-index: device-spelling
    pattern: device-spelling linked-literal
    sys-argv: device-spelling
    upper-case: device-spelling
    yaml-list-of-devices: fixed-device
    yaml-splat: unread-setting
    yaml-string: device-spelling linked-literal
    yaml-table: several-devices

# These need a GPU as they are, and their result depends on a test of the device. Told to use the
# CPU, they must take the other branch. Each value is what that branch of the idiom computes.
cpu_branch:
  across-files: [1, 1]
  attribute: [2, 2]
  class-attr: [1, 1]
  configparser: [1, 1]
  counter: [0, 0]  # no tensor is on a card
  dataclass: [1, 1]
  default-that-is-tested-and-used: [1, 1]
  dispatch-by-type: [1, 1]
  environment-with-a-default: [1, 1]
  helper-test: [1, 1]
  in-repr: [1, 1]
  kwargs-get: [1, 1]
  map-function: [1, 1]
  match: [1]
  namedtuple-test: [1, 1]
  nested-table: [1]
  next-parameter: [-0.272, 0.190]  # the bias, not doubled
  not-cpu: [1, 1]
  option-with-choices: [1, 1]
  queue: [1, 1]
  saved-and-loaded-device: [1, 1]
  self-device-string: [1, 1]
  set-intersection: [1, 1]
  setattr-from-dict: [1, 1]
  star-args-test: [1, 1]
  table-by-the-type-of-a-device: [1, 1]
  table-returned: [0, 0]  # the default of `get`
  thread: [1, 1]
  vars-splat: [1, 1]
  yaml-to-namespace: [1, 1]

# These have no meaning without a card. Told to use the CPU, they must stop with this error.
needs_a_card:
  defaultdict:
    error: IndexError
    reason: It asks for the first tensor that is on a card.
  get-device:
    error: RuntimeError
    reason: It moves to the number of a tensor's card, which is -1 for the CPU.
  gpu-ids-list:
    error: AssertionError
    reason: It asserts that there is a card.
  housekeeping:
    error: AssertionError
    reason: It prints the card's name and memory.
  index-parsed:
    error: ValueError
    reason: It parses the card's number out of the device's name.
  keys-of-a-saved-state:
    error: AssertionError
    reason: It saves the state of the card's generator.
  module-by-its-name:
    error: AttributeError
    reason: It calls manual_seed of the module that the device names, and torch.cpu has none.
  results-by-device:
    error: KeyError
    reason: It asks for the card's entry in a table of results.
  stream:
    error: RuntimeError
    reason: It makes a stream on the card.
  table-that-is-looped-over:
    error: AssertionError
    reason: It runs on the CPU, and then on the card, by name.
  timing:
    error: RuntimeError
    reason: It records an event on the card.
  walrus:
    error: KeyError UnboundLocalError  # the second within a function
    reason: It computes OUT only if there is a card, as the original does.
