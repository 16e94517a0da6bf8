# What test_trials.py expects of the programs in idioms.txt, where it is not simply their result on
# the pretend GPU.

# By the values of `--to`: every idiom that has manual findings, and their rules.
manual:
  hpu npu any:
    asked-through-getattr: is-cuda
    attr-table: device-spelling
    back-end-by-device: linked-literal several-devices
    backends-available: cuda-switch
    counter: unclear
    defaultdict: unclear
    dict-keywords-table: device-spelling
    dispatch-by-type: several-devices
    dispatch-table-of-functions: several-devices
    enumeration: unclear
    eval: unclear
    file-by-device: device-spelling
    file-by-real-device: linked-literal
    first-letter: device-spelling
    flag-as-a-keyword: unclear
    flag-from-device: device-spelling
    flags-in-a-table: several-devices
    forward-argument: unclear
    generator: unclear
    getattr-cuda: device-spelling
    getattr-device-method: device-spelling
    helper-test: unclear
    json-string: unclear
    key-joined-from-the-device: device-spelling
    keys-of-a-saved-state: several-devices unclear
    kwargs-forwarded: unclear
    label-len: unclear
    lambda-map: unclear
    list-in-a-string: unclear
    literal-through-a-file: unclear
    map-function: unclear
    method-as-a-value: cuda-method
    method-by-the-name-of-the-device: device-spelling
    methodcaller: unclear
    name-cut-at-a-fixed-place: device-spelling unclear
    namedtuple: unclear
    namedtuple-test: unclear
    nested-table: several-devices
    option-given-in-a-list: unclear
    optional-index: unclear
    own-batch: own-cuda-method
    own-batch-from-loader: own-cuda-method
    own-is_cuda-property: is-cuda
    own-method: own-cuda-method
    pairs: unclear
    pattern: unclear
    queue: unclear
    reexport: cuda-import
    registry: unclear
    results-by-device: unclear
    saved-and-loaded-device: unclear
    set-intersection: unclear
    sorted-first: unclear
    star-args-test: unclear
    subclass-init: unclear
    sys-argv: unclear
    table-by-the-type-of-a-device: unclear
    table-returned: unclear
    table-that-is-looped-over: several-devices
    text-file-setting: unparsed
    thread: unclear
    through-a-file: unclear
    type-string: tensor-type
    upper-case: unclear
    vars-splat: unclear
    walrus: unclear
    yaml-splat: unclear
    yaml-string: unclear
    yaml-table: unclear
    zip-dict: unclear
  hpu any:
    cache-emptied-through-the-module: cuda-call-without-twin
    join-index: device-index
    kind-and-index: device-index
    numpy-after-autocast: bfloat16-numpy
    tensor-alias: tensor-type
  hpu npu:
    several: several-devices
  any:
    yaml-defaults-of-a-parser: unread-setting
    yaml-list-of-devices: unread-setting
    yaml-to-namespace: unread-setting

# These need a GPU as they are, and their result depends on a test of the device. Told to use the
# CPU, they must take the other branch. Each value is what that branch of the idiom computes.
cpu_branch:
  across-files: [1, 1]
  attribute: [2, 2]
  class-attr: [1, 1]
  configparser: [1, 1]
  dataclass: [1, 1]
  default-that-is-tested-and-used: [1, 1]
  environment-with-a-default: [1, 1]
  in-repr: [1, 1]
  kwargs-get: [1, 1]
  match: [1]
  next-parameter: [-0.272, 0.190]  # the bias, not doubled
  not-cpu: [1, 1]
  option-with-choices: [1, 1]
  self-device-string: [1, 1]
  setattr-from-dict: [1, 1]

# These have no meaning without a card. Told to use the CPU, they must stop with this error.
needs_a_card:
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
  module-by-its-name:
    error: AttributeError
    reason: It calls manual_seed of the module that the device names, and torch.cpu has none.
  stream:
    error: RuntimeError
    reason: It makes a stream on the card.
  timing:
    error: RuntimeError
    reason: It records an event on the card.
