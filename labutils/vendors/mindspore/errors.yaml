# Errors of MindSpore. explain/rules.py describes the fields.

sources:
  - &ran "Run with MindSpore 2.10.0 on the CPU"
  - &graphs "mindspore-ai/docs: docs/mindspore/source_en/faq/network_compilation.md"

contexts:
  mindspore:
    signs: ["packages/mindspore/", "mindspore/{ccsrc|core|ops|nn|common|train}", "mindspore.*", "{'|\"}mindspore", "MindSpore {version|running}", "libmindspore*", "mind{nlp|formers|one|yolo|ocr|cv}", "For primitive", "device{ |_}target", "Ascend {Error Message|kernel runtime|operator}", "op info json"]
    advice:
      - rules: [ascend-float64, ascend-kernel-fault, ascend-arguments, ascend-operator, ascend-call, ascend-graph, ascend-capture]
        check: Rerun in PyNative mode after `ms.runtime.launch_blocking()`, print the shapes and dtypes on the line that fails, and read the first ERROR under ~/ascend/log/debug/plog.
      - rules: [ascend-float64, ascend-bfloat16, ascend-dtype, ascend-shapes, ascend-too-many-axes, ascend-arguments, ascend-operator, cann-operator-package, cann-operator-too-new]
        reads_operator: false
      - rules: [ascend-bfloat16]
        check: "`npu-smi info` shows the chip's name."
        fix: Load the model in float16 or float32.
      - rules: [ascend-capture]
        cause: Something that cannot be recorded ran during graph capture, such as a copy to the host.
      - rules: [ascend-graph, ascend-capture, ascend-operator-compile]
        fix: Run that part in PyNative mode, and use the CANN that matches your MindSpore.
      - rules: [cann-library]
        fix: Install the CANN that matches your MindSpore, source its set_env.sh, and start Python again.
      - rules: [ascend-memory]
        fix: Use a smaller batch, or free the card.
      - rules: [ascend-no-context]
        fix: Use the card only from the thread and the process that set the device.
      - rules: [hccl-failed]
        fix: Start the ranks with msrun, one for each card, and set HCCL_SOCKET_IFNAME for a job on several hosts.

rules:
  mindspore-missing:
    kind: missing library
    places: [torch build]
    match: ["No module named 'mindspore'", "No matching distribution found for mindspore*"]
    cause: MindSpore is not installed, or has no wheel for this Python. There is one package for every device, mindspore.
    check: Run `python -V`. MindSpore 2.10 needs Python 3.12 or older.
    fix: Run `pip install mindspore 'numpy<2'`.
    source: *ran
  mindspore-no-ascend:
    kind: missing library
    places: [runtime, version pairing]
    role: vague
    match: ["Unsupported device target", "Load dynamic library*failed", "need by mindspore-ascend", "package type mindspore*support*device_target", "Create device context failed", "device_target*{not support|only support}*"]
    cause: MindSpore could not load its plugin for the device, so only the CPU is left. For Ascend, CANN is missing, its set_env.sh was not sourced, or its version does not match MindSpore's.
    check: Read "Device load error message" below the error, and run `labutils doctor --require mindspore`.
    fix: Install the CANN that matches your MindSpore, and source its set_env.sh. If the machine has no card, call `ms.set_device("CPU")`.
    source: https://github.com/mindspore-lab/mindyolo/issues/273
  mindspore-cann:
    kind: mismatched builds
    places: [version pairing]
    even_as_warning: true
    match: ["MindSpore version*does not match", "libmindspore_ascend*undefined symbol"]
    cause: The versions of MindSpore and CANN do not match.
    check: "`labutils doctor --require mindspore` compares them."
    fix: Install the pair that mindspore.cn/install lists.
    source: "MindSpore 2.10: run_check/_check_version.py"
  mindspore-chip:
    kind: mismatched builds
    places: [version pairing]
    guess: true
    match: ["Get op info json suffix path failed"]
    cause: This build of MindSpore probably does not support this chip, such as the 310P inference chip, even if its self-check passes.
    check: Compare the chip's name in `npu-smi info` with those that your MindSpore's release notes list.
    fix: Use a release that lists the chip, or train on an Ascend 910.
    source: https://github.com/mindspore-ai/mindspore/issues/246
  mindspore-memory:
    kind: memory
    places: [script, machine]
    match: ["Malloc device memory failed", "free memory size is less than half", "Device(id:#) memory isn't enough", "Memory not enough", "Allocate*memory failed*kernel", "Out of Memory. Request memory size"]
    cause: The Ascend has too little free memory for MindSpore, which reserves most of it at the start. Another process may hold the card.
    check: Read the HBM column of `npu-smi info`.
    fix: Free the card, or choose another with DEVICE_ID. If no other process uses the card, use a smaller batch.
    source: https://blog.csdn.net/beauty0220/article/details/129155215
  mindspore-start:
    kind: memory
    places: [computation, version pairing]
    role: vague
    guess: true
    match: ["Ascend kernel runtime initialization failed"]
    cause: MindSpore could not start the Ascend. In one report the card had too little free memory. A CANN of the wrong release may also cause this.
    check: Read "Ascend Error Message" below the error, and the HBM column of `npu-smi info`.
    fix: Free the device's memory, or use another card.
    source: https://github.com/mindspore-lab/mindyolo/issues/236
  mindspore-no-kernel:
    kind: operator fallback
    places: [script]
    match: ["The kernel * unregistered", "Select {CPU|GPU|Ascend} operator*fail", "Can not {select a valid|find any available} kernel info", "Unsupported op [*] on"]
    hints: ["supported input and output data types for the current operator"]
    cause: MindSpore has no kernel for this operator or dtype on this device. Most of `mint`, and bfloat16, are unsupported on the CPU.
    check: The operator's page lists its platforms and dtypes.
    fix: Use the `mindspore.nn` or `ops` counterpart, or cast to float32.
    source: *ran
  mindspore-source:
    kind: graph compilation
    places: [script]
    match: ["can not compile temporary source code"]
    cause: Graph mode compiles a function from its source text, and code from exec, a prompt or a %%time cell has none.
    check: Where is the Cell or the jitted function defined?
    fix: Define it in a file, or in a plain notebook cell.
    source: *graphs
  mindspore-join:
    kind: graph compilation
    places: [script]
    match: ["{Type|Shape} Join Failed", "Cannot join the return values"]
    cause: In a compiled graph, two branches return different dtypes or shapes.
    check: The message gives both, and the line.
    fix: Make the branches agree, or run that part in PyNative mode.
    source: *graphs
  mindspore-syntax:
    kind: graph compilation
    places: [script]
    match: ["Unsupported {expression|statement} '", "should be initialized as a 'Parameter'", "isn't any branch that can be evaluated", "Do not support to get attribute from", "Only support comparison with 1 operator", "{not supported|not support|unsupported} in {static |}graph mode", "params of function 'bprop'"]
    hints: ["Multiply values for specific argument", "object into graph node", "The parameters number of the function is", "function construct {needs|requires}", "Exceed function call depth limit", "function construct need", "should be defined in the class '__init__'", "For {statement|syntax like} '*{support|supports}", "does not support comparison with"]
    cause: Graph mode compiles only a part of Python, and this code is outside it, or calls a function with the wrong number of arguments.
    check: See whether the same code runs in PyNative mode. "The Traceback of Net Construct Code" gives the line.
    fix: Rewrite that line, and name the first argument of construct self; or leave it out of `ms.jit`.
    source: *graphs
  mindspore-labels:
    kind: dtype
    places: [script]
    proven: ["the 'labels' should be Int32"]
    cause: "`nn.CrossEntropyLoss` takes labels of dtype int32, where PyTorch takes int64."
    check: Print the labels' dtype.
    fix: Cast with `labels.astype(ms.int32)`.
    source: *ran
  mindspore-dtype:
    kind: dtype
    places: [script]
    role: vague
    match: ["TypeError: For {primitive[|'}*{type|dtype}*{must|should} be", "all types should be same", "For {primitive[|'}*{type|dtype}*{must|should} be*{Float|Int|Bool}*but got", "For {primitive[|'}*type must be same", "For '*the type of*{must|should} be"]
    cause: A MindSpore operator does not take this dtype or type, or got inputs of different dtypes, which it does not promote as PyTorch does. NumPy's float64 and mixed precision are the usual reasons.
    check: The message lists what it takes.
    fix: Cast the inputs to one dtype, such as float32, or int32 for indices, where the tensor is made.
    source: *ran
  mindspore-arguments:
    kind: api
    places: [script]
    role: vague
    guess: true
    match: ["ValueError: For {primitive[|'}*{must|should|but got|can not broadcast|cannot broadcast}", "For {primitive[|'}*{shape|dimension|rank}*{must|should}*but got", "Failed calling * with \"*", "{Type|Value|Runtime|Index}Error: For {primitive[|'}*{but got|not support|unsupported}", "{Type|Value}Error: For Tensor,*", "proposed_shape*is invalid"]
    cause: A MindSpore operator rejected a shape or an argument. Its defaults and the order of its arguments may differ from PyTorch's.
    check: Print the shapes on that line, and read the operator's page.
    fix: Correct the input, and pass arguments by name.
    source: "MindSpore 2.10: _checkparam.py"
  mindspore-torch-habit:
    kind: api
    places: [script]
    guess: true
    match:
      - "The '*' object has no attribute '{parameters|named_parameters|modules|named_modules|train|eval|cuda|forward|step|zero_grad}'"
      - "'{Tensor|Parameter}' object has no attribute '{backward|grad|cuda|detach|device|requires_grad_}'"
      - "the method 'construct' is not defined"
      - "For '*invalid keys are passed as kwargs"
      - "For {primitive[|'}*but got*<class 'torch.*"
      - "Failed to convert the value*cuda*to enum"
    cause: The code uses PyTorch's names or objects with MindSpore's objects, and this release does not accept them. A Cell has construct in place of forward, and gradients come from a function, not from backward().
    check: Print the object's type, and look for the name in the API of your MindSpore.
    fix: Use MindSpore's own, such as `ms.value_and_grad`, `trainable_params()`, `set_train()` and learning_rate. If a library makes the call, install the MindSpore that it names.
    source: *ran
  mindspore-no-such-name:
    kind: mismatched builds
    places: [script, machine]
    role: vague
    guess: true
    match: ["module '{mindspore|mindtorch|mindnlp|mindformers}*has no attribute", "No module named 'mindspore.*", "cannot import name*from '{mindspore|mindnlp|mindformers}*", "'StubTensor' object has no attribute", "'mindspore.*' object has no attribute"]
    cause: This version of MindSpore has no such name. The code was written for another release, or it is a PyTorch name, such as nn.Module.
    check: Compare `python -m pip show mindspore` with the version that the code names.
    fix: Install that release, or use MindSpore's own name.
    source: https://github.com/mindspore-lab/mindyolo/issues/247
  mindspore-pipeline:
    kind: data
    places: [script]
    role: vague
    guess: true
    match: ["Exception thrown from {dataset pipeline|user defined Python function|PyFunc}", "Dataset Pipeline Error Message", "map operation: [*] failed"]
    cause: A step of MindSpore's data pipeline failed, on a file or in a transform.
    check: Read "Dataset Pipeline Error Message", and iterate over the dataset alone.
    fix: Correct the path, or the transform that it names.
    source: "MindSpore 2.10: the messages of its dataset engine"
  mindspore-padding:
    kind: api
    places: [script]
    proven: ["the 'pad' must be zero"]
    cause: MindSpore's Conv2d pads as "same" by default, and then refuses a padding.
    check: Look for `padding=` with no `pad_mode`.
    fix: Add `pad_mode="pad"`.
    source: *ran
  mindspore-cifar:
    kind: api
    places: [script]
    match: ["Invalid cifar10 file"]
    cause: Cifar10Dataset reads only whole binary batches of 10,000 records.
    check: Each data_batch_N.bin should have 30,730,000 bytes.
    fix: Use the whole binary files, and take fewer with `num_samples`.
    source: *ran
  mindspore-launch:
    kind: operator
    places: [unknown]
    role: vague
    guess: true
    match: ["Launch kernel failed", "Kernel launch failed", "Sync stream {failed|error}", "Run task for graph*error", "Compile graph*failed", "SyncStream failed", "run task error"]
    cause: A MindSpore kernel failed on the device, perhaps because of an index out of range. Work is asynchronous, so the traceback may point to a later line.
    check: Read "Ascend Error Message" below it, and rerun after `ms.runtime.launch_blocking()`.
    fix: Run the same batch on the CPU, and correct the input that it refuses.
    source: https://github.com/candle-org/MindAct/issues/1752
  msrun-worker:
    kind: collectives
    places: [unknown]
    role: follow-on
    match: ["Distributed job exited with exception", "The total number of timed out node", "Topology build timed out"]
    cause: A worker of msrun failed or never joined. The scheduler may name the wrong worker.
    check: Give `explain` each worker_N.log in the folder of --log_dir.
    fix: Fix the error of the first worker that failed.
    source: *ran
  mindspore-other-device:
    kind: device selection
    places: [script, machine]
    guess: true
    match: ["The device address type is wrong"]
    cause: A tensor is on another device than the one MindSpore is set to. The device was changed after tensors were made, or this installation is not right for the chip.
    check: Is `ms.set_device` called once, before any tensor is made?
    fix: Set the device first. On an inference chip, follow MindSpore Lite's installation.
    source: https://github.com/mindspore-lab/mindyolo/issues/251
  mindspore-slow-data:
    kind: data
    places: [script]
    guess: true
    even_as_warning: true
    match: ["GetNext error may be caused"]
    cause: The card timed out waiting for a batch, because the data pipeline is too slow for sink mode.
    check: Time `create_dict_iterator()` alone.
    fix: Pass `dataset_sink_mode=False`, or speed the pipeline up.
    source: https://github.com/mindspore-lab/mindocr/issues/586
  mindspore-checkpoint:
    kind: checkpoint
    places: [script]
    guess: true
    match: ["For 'load_param_into_net'", "For 'load_checkpoint'"]
    cause: The checkpoint does not fit this network, or cannot be read. A changed number of classes is the usual reason.
    check: The message names the parameter, with both shapes.
    fix: Use the settings that the checkpoint was trained with, or leave that parameter out.
    source: "MindSpore 2.10: train/serialization.py"
  mindspore-same-name:
    kind: api
    places: [script]
    match: ["Please set a unique name for the parameter"]
    cause: Two parameters of one Cell have the same name.
    check: Look for a Parameter in a tuple or a list that has no name of its own.
    fix: Give each parameter its own name.
    source: *graphs
  mindspore-internal:
    kind: operator
    places: [unknown]
    role: vague
    last_resort: true
    guess: true
    match: ["The pointer[*] is null", "Framework Unexpected Exception", "refer to 'Ascend Error Message'", "C++ Call Stack: (For framework developers)", "mindspore/{ccsrc|core|ops}/*.cc:#*{failed|error|exception}", "[{ERROR|CRITICAL}] {ME|DEVICE|KERNEL|CORE|ANALYZER|PIPELINE|RUNTIME_FRAMEWORK|GE_ADPT|PYNATIVE}(#", "MindSpore running check failed", "[ERROR] {LITE|MD}(#"]
    cause: MindSpore failed in its compiled part, and this line does not say why.
    check: Read "Ascend Error Message" if there is one, and run the same code after `ms.set_device("CPU")`.
    fix: If the CPU accepts it, check MindSpore against CANN with `labutils doctor --require mindspore`.
    source: https://github.com/candle-org/MindAct/issues/1909
  mindspore-loss-scale:
    kind: api
    places: [script]
    match: ["Only `loss_scale_manager=None` or"]
    cause: "`Model(amp_level=\"O2\")` brings a loss scale that the CPU does not support."
    check: Look for amp_level, and the device.
    fix: Pass `loss_scale_manager=None`, or use the level O1 or auto.
    source: *ran
  mindspore-compiled-part:
    kind: mismatched builds
    places: [machine]
    guess: true
    match: ["No module named 'mindspore.{_c_|version}*"]
    cause: MindSpore's compiled part cannot be found. Python picked up a source folder named mindspore, the wheel is for another Python, or two of its packages overwrote each other.
    check: Run `ls mindspore` in the working folder, and `python -m pip list | grep -i mindspore`.
    fix: Run from another folder, or uninstall every MindSpore package and install one.
    source: https://github.com/mindspore-ai/mindspore/issues/320
