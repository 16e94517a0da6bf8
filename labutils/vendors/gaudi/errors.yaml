# Errors of Intel's Gaudi software and its PyTorch bridge. explain/rules.py describes the fields.

sources:
  - &import "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/__init__.py"
  - &helpers "HabanaAI/gaudi-pytorch-bridge: backend/synapse_helpers"
  - &guide https://docs.habana.ai/en/latest/PyTorch/Reference/Debugging_Guide/Model_Troubleshooting.html

# How the graph compiler spells a node. Source: the bridge's name_suffix_from_type
operators:
  call: '\bnode:? (?P<call>(?P<name>[a-z]\w{1,60}))'
  additions: '_(fwd|bwd|nd|[iuf]\d{1,2}|bf16|hf8)$'
  other_names: {gemm: mm, batchgemm: bmm, mult: mul, concat: cat, spatialconvolution: convolution, softmax: _softmax, reducesum: sum, gatherelements: gather}
  unlisted: PyTorch has no operator of that name, so it is a fused operator, or a part of another operator.
  dtype: '\bnode:? \w{1,60}_([iuf]\d{1,2}|bf16|hf8)\b'
  dtypes: {f32: float32, f16: float16, bf16: bfloat16, f8: float8_e5m2, hf8: float8_e4m3fn, i8: int8, u8: uint8, i16: int16, i32: int32, i64: int64}

contexts:
  hpu:
    signs: ["habana*", "gaudi{|2|2d|3}", "synStatus", "PT_HPU_*", "MODULE:PT_*", "hpu:#", "torch.hpu", "+hpu", "hpu_*", "{on|to|for|during} hpu"]
    advice:
      - rules: [cuda-not-built, cuda-no-driver, cuda-driver-library, cuda-library, cuda-none-visible, cuda-toolkit-missing, cuda-only-package, any-cuda-assumed, any-cuda-package]
        places: [script, machine]
        cause: The code, or a package that it uses, asks for CUDA, and this job runs on a Gaudi.
        check: The last frames of the traceback name the package. `labutils scan --to hpu` finds such calls in your own code.
        fix: Use the device "hpu" there, and backend="hpu_backend" in torch.compile. If a package makes the call, turn that feature off, or use the package's CPU build or its Gaudi port.
      - rules: [nccl-not-built, wrong-backend]
        places: [script, machine]
        cause: The process group's backend is not right for a Gaudi. It is nccl, or hccl is not registered, or the tensor is on the CPU.
        fix: Import habana_frameworks.torch.distributed.hccl, use the backend "hccl", and move the tensor to the card.
      - rules: [no-bfloat16]
        cause: Every Gaudi has bfloat16. This release of the library does not count a Gaudi in its test for bfloat16, or the plugin was not loaded before that test.
        check: "`torch.hpu.is_bf16_supported()`, and the library's release."
        fix: Keep bfloat16. Upgrade the library, or use its Gaudi port, such as optimum-habana.
        source: https://github.com/huggingface/transformers/pull/37568
      - rules: [no-triton, compile-failed]
        fix: Compile with backend="hpu_backend". If a library calls a Triton kernel, turn that feature off.
        source: *guide
      - rules: [checkpoint-pickle]
        cause: The checkpoint holds more than plain tensors, or was saved in lazy mode, with a pickle protocol that the safe loader lacks.
  gaudi-compiler-in-use:
    signs: ["backend='hpu_backend'", "habana_frameworks/torch/dynamo"]
    advice:
      - rules: [compile-failed]
        fix: Keep that part out of the compiled region with `torch.compiler.disable`, or run without torch.compile.

rules:
  gaudi-plugin-missing:
    kind: missing library
    places: [plugin, runtime]
    match: ["No module named {'|}habana_*", "No matching distribution found for habana*"]
    cause: The Gaudi plugin, habana_frameworks, is not installed in this Python environment, or is too old to have that module. It is not on PyPI, and a new virtual environment does not see the image's copy.
    check: Run `python -m pip list | grep -i habana`.
    fix: Use Intel's Docker image or habanalabs-installer.sh, and make environments with --system-site-packages. If the machine has no Gaudi, use `labutils rehearse --as hpu`.
    source: https://github.com/Lightning-Universe/lightning-transformers/issues/282
  gaudi-plugin-not-loaded:
    kind: missing library
    places: [plugin, script]
    match: ["not linked with support for hpu devices", "No module named {'|}torch.hpu", "Torch not compiled with HPU enabled", "Invalid backend: 'hpu_backend'", "module 'torch' has no attribute 'hpu'"]
    hints: ["has no attribute 'hpu'"]
    cause: The Gaudi plugin, habana_frameworks, is not loaded, so PyTorch has no hpu device or hpu_backend. In lazy mode the plugin does not load automatically, and torch.compile is not available.
    check: Run `python -c 'import habana_frameworks.torch'` and `echo $PT_HPU_LAZY_MODE`.
    fix: Put `import habana_frameworks.torch.core as htcore` after `import torch`. For torch.compile, set PT_HPU_LAZY_MODE=0.
    source: "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/autoload/__init__.py"
  gaudi-library:
    kind: missing library
    places: [runtime]
    guess: true
    match: ["{libSynapse|libsynapse_|libhl-thunk|libhl_logger|libhlml|libhcl|libscal|libtpc_kernels|libaeon|libhabana}*: cannot open", "GC_KERNEL_PATH*{not set|not defined|undefined}", "Cannot find Habana modules", "{/habanalabs/|/habana_frameworks/}*cannot open shared object"]
    cause: A library of the Gaudi software cannot be found. The plugin was probably installed without that software, or in an image that is not Intel's.
    check: Run `ls /usr/lib/habanalabs`, and look for that folder in LD_LIBRARY_PATH.
    fix: Use Intel's Docker image, or install the Gaudi software of the plugin's release with habanalabs-installer.sh.
    source: "HabanaAI/Setup_and_Install: dockerfiles/base/Dockerfile.ubuntu22.04"
  gaudi-torch-replaced:
    kind: mismatched builds
    places: [version pairing, torch build]
    proven: ["Compile-time major/minor PyTorch version"]
    match: ["{habana_frameworks|libhabana}*undefined symbol"]
    cause: The version of torch does not match the one that the Gaudi plugin was built for. pip has probably replaced Intel's torch, to satisfy a package such as torchvision.
    check: Run `python -m pip show torch`. `pip install --dry-run` shows what an installation would replace.
    fix: Reinstall the torch of your Gaudi release, or start again from the image. Install other packages with --no-deps or a constraints file.
    source: *import
  gaudi-cuda-build:
    kind: mismatched builds
    places: [torch build]
    refines: [gaudi-torch-replaced]
    proven: ["neither HPU fork nor CPU upstream", "Compile-time major/minor PyTorch version*+cu#"]
    cause: This torch is a CUDA build, which the Gaudi plugin refuses. pip has probably replaced Intel's torch with PyPI's.
    check: Run `python -m pip show torch`.
    fix: Reinstall the torch release that your Gaudi software needs, as Intel's fork or as the +cpu build. Install other packages with --no-deps.
    source: *import
  gaudi-stock-lazy:
    kind: mismatched builds
    places: [torch build]
    proven: ["Stock PyTorch version * is not supported in Lazy mode"]
    cause: Lazy mode needs Intel's fork of torch, and this is the standard build.
    check: Intel's fork has +hpu or +git in `torch.__version__`.
    fix: Set PT_HPU_LAZY_MODE=0, or install Intel's fork.
    source: *import
  gaudi-mode-changed:
    kind: execution mode
    places: [script]
    proven: ["Wrong PT plugin library loaded"]
    cause: PT_HPU_LAZY_MODE was changed after the import, which had already loaded the other mode's library.
    check: Look for a line that sets PT_HPU_LAZY_MODE below `import torch`.
    fix: Set it before Python starts, or before any import, and restart the kernel.
    source: *helpers
  gaudi-lazy-only:
    kind: execution mode
    places: [script]
    match: ["available in lazy mode only"]
    hints: ["has no attribute '{wrap_in_hpu_graph|HPUGraph|ModuleCacher}'", "cannot import name '{wrap_in_hpu_graph|HPUGraph|ModuleCacher}'"]
    cause: HPU Graphs exist only in lazy mode, and this process is in eager mode, the default of recent releases.
    check: Run `echo $PT_HPU_LAZY_MODE`.
    fix: Remove the graph wrapper and use `torch.compile(model, backend="hpu_backend")`, or set PT_HPU_LAZY_MODE=1.
    source: https://github.com/huggingface/optimum-habana/pull/1334
  gaudi-no-such-name:
    kind: api
    places: [script, plugin]
    role: vague
    match: ["module '{habana_frameworks|torch.hpu}*has no attribute", "cannot import name*from 'habana_frameworks", "'_OpNamespace' 'hpu' object has no attribute"]
    cause: This version of the Gaudi plugin has no such name. Some torch.cuda names, such as empty_cache and amp, have no equivalent on a Gaudi. Other names differ by release or mode.
    check: Run `labutils scan --to hpu` on your own code, and `python -m pip show habana-torch-plugin`.
    fix: Remove or replace the call, or use the Gaudi release that the library asks for.
    source: "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/hpu"
  gaudi-busy:
    kind: device selection
    places: [computation, container]
    guess: true
    match: ["[Device not found]", "Device acquire failed. No devices found"]
    cause: There is no free Gaudi. Only one process can use a card at a time, so the card is probably busy with another process, such as an idle notebook kernel. A container without the devices fails in the same way.
    check: "`hl-smi` shows the memory in use on each card. `labutils doctor --require hpu` says whether the card is busy or is missing from the container."
    fix: Shut down the kernel or job that holds the card. Start containers with `--runtime=habana -e HABANA_VISIBLE_DEVICES=all`. If the card is free, check that the host's driver is not older than the image.
    source: https://github.com/aidotse/LeakPro/pull/425; https://github.com/opea-project/GenAIComps/issues/1038
  gaudi-acquired:
    kind: device selection
    places: [script, computation]
    match: ["Device already acquired", "synDeviceAcquire*error: 20"]
    cause: The Gaudi is already in use. A card can have only one process, and a process can have only one card. So a forked child or a second rank cannot use the same card.
    check: Run `hl-smi`. Does each rank have its own card?
    fix: Run one process for each card, start workers with spawn, and restart the kernel.
    source: https://github.com/huggingface/tgi-gaudi/issues/93
  gaudi-acquire:
    kind: old driver
    places: [version pairing, computation, kernel driver]
    role: vague
    guess: true
    match: ["Device acquire failed", "synDeviceAcquire*fail*", "hcl_device_control_factory*failed", "ibv initialization failed", "Session initialization failed", "The condition [*] failed", "synInitialize*fail*"]
    cause: The Gaudi did not start. The version of the host's driver may not match the container's Gaudi software. Or the card is busy, or the module habanalabs_ib is not loaded.
    check: Compare the two versions at the top of `hl-smi`, and read the files in $HABANA_LOGS and `dmesg`.
    fix: Use the same release on the host and in the container, and make sure that no other process holds the card.
    source: "https://github.com/huggingface/optimum-habana/issues/288 and issues/1611"
  gaudi-driver:
    kind: container
    places: [kernel driver, container, PCI device]
    guess: true
    match: ["{habanalabs|habana} driver*not loaded", "no AIPs available", "{HPUAccelerator|HPU}*{can not run on your system|accelerator is not available}", "No HPU {is currently available|devices found}", "HLMLError*", "Device get count failed", "Module habanalabs not found"]
    cause: The Gaudi driver cannot be reached, or it finds no card. The driver is not loaded on the host, the container was started without the devices, or this machine has no Gaudi.
    check: Run `lsmod | grep habanalabs` on the host, and `ls /dev/accel` here.
    fix: Run `sudo modprobe habanalabs` on the host. Start containers with `--runtime=habana -e HABANA_VISIBLE_DEVICES=all`.
    source: https://github.com/opea-project/GenAIExamples/issues/137
  hl-smi-missing:
    kind: missing library
    places: [runtime, status tool]
    guess: true
    match: ["hl-smi: {command |}not found"]
    cause: The tool hl-smi is not installed. Intel's images include it, so this environment may have none of the Gaudi software.
    check: Run `ls /usr/lib/habanalabs`, or `labutils doctor --require hpu`.
    fix: Use Intel's Docker image, or install the Gaudi software. hl-smi is in the package habanalabs-firmware-tools.
    source: "docs.habana.ai: Intel Gaudi Software Installers"
  gaudi-modules:
    kind: device selection
    places: [visibility, script]
    proven: ["There is not enough devices"]
    match: ["the only supported device idx is 0", "Trying to open device with idx", "Device acquire failed for hls_mod_id"]
    hints: ["Found only # HPU"]
    cause: A rank asked for a Gaudi that is not visible. There are more ranks than HABANA_VISIBLE_MODULES lists, or it holds device indices in place of module ids.
    check: Run `hl-smi -Q index,module_id -f csv`.
    fix: List one module id for each rank in HABANA_VISIBLE_MODULES, and write the device as "hpu", with no index.
    source: "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/distributed/hccl/__init__.py"
  gaudi-memory:
    kind: memory
    places: [script]
    match: ["Allocation failed for size", "Allocation of size*failed", "Memory Allocation failure for {workspace|persistant}", "HPU out of memory", "Defragmentation cannot be started", "synOutOfDeviceMemory", "synFailedToAllocateDeviceMemory", "synStatus*[{Out of device memory|Failed to allocate device memory}", "hcclOutOfMemory"]
    hints: ["PT_DEVMEM"]
    cause: The Gaudi is out of memory.
    check: Print `torch.hpu.max_memory_allocated()`. In lazy mode, is there a mark_step after backward and after the optimizer's step?
    fix: Use a smaller batch or activation checkpointing, and bfloat16 if the model is in float32. In lazy mode add `htcore.mark_step()`.
    source: *helpers
  gaudi-host-memory:
    kind: memory
    places: [machine, script]
    guess: true
    match: ["{Host Malloc|SynHostMalloc} failed", "synHostMap*fail*", "synOutOfHostMemory", "synStatus*[Out of host memory"]
    cause: The Gaudi software ran out of pinned memory on the host.
    check: Run `free -g` and `grep Huge /proc/meminfo`, and look at the container's memory limit.
    fix: Increase the limit, or use fewer loader workers and less pinned memory.
    source: *helpers
  gaudi-dtype:
    kind: dtype
    places: [script]
    proven: ["float16/half is not supported on Gaudi", "Complex datatype is not supported on HPU"]
    match: ["{float64|double|float16|fp16}*not supported {on|by|in} {HPU|Gaudi|optimum-habana}", "Habana doesn't support complex", "Unsupported synapse type", "Unsupported Cast operation requested in hpu*"]
    cause: The Gaudi does not support this dtype. No Gaudi has complex numbers or true float64, and the first generation has no float16.
    check: Print the dtypes on the line that fails.
    fix: Use bfloat16 or float32, and keep complex arithmetic on the CPU.
    source: "HabanaAI/gaudi-pytorch-bridge: backend/helpers/tensor_utils.cpp"
  gaudi-no-fallback:
    kind: operator fallback
    places: [script]
    proven: ["is not yet supported on HPU."]
    cause: The operator has no Gaudi kernel, and PT_HPU_PLACE_ON_CPU forbids its fallback to the CPU.
    check: Run `echo $PT_HPU_PLACE_ON_CPU`. If it lists operators, no other operator may fall back.
    fix: Unset PT_HPU_PLACE_ON_CPU, or replace the operator.
    source: "HabanaAI/gaudi-pytorch-bridge: habana_kernels/fallback_helper.h and .cpp"
  gaudi-fallback-in-graph:
    kind: operator fallback
    places: [script]
    proven: ["cpu fallback is not supported during hpu graph capturing"]
    cause: An operator falls back to the CPU, which HPU graph capture cannot record.
    check: Set ENABLE_CONSOLE=true LOG_LEVEL_PT_FALLBACK=1 to see the operator's name.
    fix: Turn HPU graphs off for that part, or replace the operator.
    source: "HabanaAI/gaudi-pytorch-bridge: the assertion in its CPU fallback; https://github.com/huggingface/optimum-habana/issues/573"
  gaudi-fallback:
    kind: operator fallback
    places: [script]
    role: warning
    match: ["CPU fallback*self=HPU*", "CPU Fallback stats"]
    cause: An operator, or its dtype, has no Gaudi kernel, so it falls back to the CPU. The result is right, but slow.
    check: '`metric_global("cpu_fallback").stats()` counts the fallbacks.'
    fix: Replace the operator or change its dtype if it is in the training loop.
    source: "docs.habana.ai: Optimizations of PyTorch Models"
  gaudi-eager-fallback:
    kind: graph compilation
    places: [script]
    proven: ["Eager fallback in nodes", "Node: * requires fallback: True"]
    cause: hpu_backend cannot compile some operators, and PT_HPU_USE_EAGER_FALLBACK=0 forbids their fallback to eager mode.
    check: The message lists them.
    fix: Unset PT_HPU_USE_EAGER_FALLBACK, or keep those operators out of the compiled part.
    source: "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/dynamo/compile_backend/passes.py and shared_layer.py"
  gaudi-collective-in-graph:
    kind: collectives
    places: [script]
    proven: ["collective nonSFG is not supported"]
    cause: A collective ran inside HPU graph capture, which needs lazy collectives.
    check: Was PT_HPU_ENABLE_LAZY_COLLECTIVES set before `import torch`?
    fix: Run `export PT_HPU_ENABLE_LAZY_COLLECTIVES=true` before Python starts, or turn HPU graphs off.
    source: "https://github.com/vllm-project/vllm/pull/10897; https://github.com/HabanaAI/vllm-fork/issues/495"
  gaudi-empty-tensor:
    kind: graph compilation
    places: [script]
    guess: true
    match: ["Empty tensor optional", "ValidateSyncInputTensors"]
    cause: A lazy-mode graph used a tensor whose storage was already freed. One known cause is an in-place operator on an intermediate tensor, under HPU graphs with the tensor cache off.
    check: See whether the same step works without HPU graphs, or with PT_HPU_LAZY_MODE=0.
    fix: Use the out-of-place operator, or leave the tensor cache on.
    source: https://github.com/huggingface/optimum-habana/pull/1181
  gaudi-no-kernel:
    kind: operator fallback
    places: [script]
    guess: true
    match: ["isn't registered in KernelRegistry"]
    cause: The graph holds an operator that has no Gaudi kernel.
    check: The message names it.
    fix: Keep that function out of the compiled part, or compile the model's parts one by one.
    source: https://github.com/huggingface/optimum-habana/pull/1935
  gaudi-node-dtype:
    kind: dtype
    places: [script]
    guess: true
    reads_operator: true
    match: ["synNodeCreate*_{i64|i16|i8|u8|f16|f8|hf8} with"]
    cause: The graph compiler has no kernel for this operator in this dtype. The dtype is the last part of the node's name. The first Gaudi has the fewest kernels, especially for int64.
    check: Print the dtypes on that line. `hl-smi` shows the card's generation.
    fix: Cast to int32, bfloat16 or float32 around that operator.
    source: https://github.com/huggingface/transformers/pull/36424
  gaudi-node:
    kind: graph compilation
    places: [unknown]
    reads_operator: true
    guess: true
    match: ["synNodeCreate*failed", "Failed to load tpc kernel", "Node * failed. synStatus", "synStatus*] Node * failed"]
    cause: The graph compiler rejected the operator that the message names, probably for its shapes or dtypes.
    check: Run that layer on the CPU, whose error for a wrong shape is clearer.
    fix: Correct the shapes, or change that operator's dtype. Match the library's version to your Gaudi release.
    source: https://github.com/huggingface/optimum-habana/issues/1314
  gaudi-matrix-product:
    kind: dtype
    places: [script]
    guess: true
    reads_operator: true
    refines: [gaudi-node]
    match: ["synNodeCreate*node: {gemm|batch_gemm|spatial_convolution} with"]
    cause: The graph compiler rejected a matrix product or a convolution. A Gaudi 2D cannot compute these in float32. On another Gaudi, the shapes of the inputs probably do not fit.
    check: "`hl-smi` shows the card's model. Print the dtypes and shapes of that layer's inputs."
    fix: On a Gaudi 2D, run the model in bfloat16, or under `torch.autocast("hpu", dtype=torch.bfloat16)`. Otherwise run that layer on the CPU, whose error gives the shapes.
    source: "https://github.com/huggingface/optimum-habana/pull/1682 and pull/1686"
  gaudi-compile:
    kind: graph compilation
    places: [unknown]
    role: vague
    guess: true
    match: ["Graph compile failed", "Can not compile graph", "Graph {creation|duplication} failed", "synGraphCompile*failed"]
    cause: The Gaudi's graph compiler rejected the graph, and this line does not say why. The traceback shows the line that ran the graph. It does not show which operator failed.
    check: Rerun with ENABLE_CONSOLE=true LOG_LEVEL_ALL=4 LOG_LEVEL_ALL_PT=1, or read the logs in $HABANA_LOGS.
    fix: Set PT_HPU_LAZY_MODE to the mode that the code was written for, then change the operator that the log names.
    source: *guide
  gaudi-collective:
    kind: collectives
    places: [unknown]
    role: follow-on
    guess: true
    match: ["Collective call returned error", "hccl{Internal|System}Error", "Comm Init Rank Error"]
    cause: An HCCL collective failed. Another rank may have failed, or the ports between the cards may be down.
    check: Find the first rank that failed, and read the logs in $HABANA_LOGS.
    fix: Fix that rank's error. For a job on several hosts, set HCCL_SOCKET_IFNAME. For a job on part of one host, use 2 or 4 cards.
    source: "HabanaAI/gaudi-pytorch-bridge; docs.habana.ai: Multiple Workloads on a Single Docker"
  gaudi-collective-dtype:
    kind: collectives
    places: [script]
    match: ["Getting size for given data type is not supported", "data type is not supported for HCCL process group"]
    cause: A collective got a tensor of a dtype that this release of the Gaudi's HCCL lacks. DDP broadcasts the model's buffers too, and old releases could not send a bool buffer.
    check: Print the dtypes of the model's buffers, and of each tensor that you send.
    fix: Store a bool buffer as uint8, and cast other tensors to float32 before the collective.
    source: "HabanaAI/gaudi-pytorch-bridge: backend/helpers/collective_utils.cpp; https://github.com/huggingface/optimum-habana/pull/353"
  gaudi-shapes:
    kind: operator
    places: [script, machine]
    guess: true
    match: ["Incompatible input shapes, broadcast not possible", "Common dimension sizes of matmul inputs", "along one of the non-cat dimensions"]
    cause: The shapes of a Gaudi operator's inputs do not fit each other. One common reason is the padding to a fixed size that Gaudi code adds. Another is a library of the wrong release.
    check: Print the shapes on that line, or run the same batch on the CPU.
    fix: Correct the shapes or the padding, and use matching releases.
    source: "HabanaAI/gaudi-pytorch-bridge: habana_kernels and hpu_ops"
  gaudi-attention:
    kind: operator
    places: [script]
    guess: true
    match: ["softmax mode is supported", "FusedSDPA*{not support|only support|unsupported}*"]
    cause: The Gaudi's fused attention does not support this combination of mask, dtype and options. It supports fewer combinations in training than in inference.
    check: Are gradients on, and is the mask causal?
    fix: Use `torch.inference_mode()` if you do not train, or turn off the fast softmax or the fused attention.
    source: "HabanaAI/gaudi-pytorch-bridge: hpex/kernels/FusedSDPA.py"
  gaudi-reset:
    kind: kernel fault
    places: [unknown]
    role: vague
    cause: The Gaudi stopped working. A kernel may have crashed or hung, another rank of a collective may have failed, or the card may be faulty.
    check: Look for an earlier error on every rank, then in $HABANA_LOGS and `dmesg`.
    fix: Fix the first error. If there is none, run the same batch on the CPU to check for a bad index.
    source: *helpers
  gaudi-bridge:
    kind: operator
    places: [unknown]
    role: vague
    last_resort: true
    guess: true
    match: ["FATAL ERROR :: MODULE:", "synLaunch failed", "Habana exception raised", "synStatus = {|synStatus }#", "Waiting for HPU execution failed", "DMA {to|from|inside} HPU start failed", "synStatus #", "syn{Fail|DeviceReset|CommandSubmissionFailure|InvalidArgument}", "Synapse detected a device critical error", "MODULE:PT_*{Error|Exception|failed}"]
    cause: The Gaudi bridge failed while it built or ran a graph, and this line does not say why. Work is asynchronous, so the traceback may point to a later line.
    check: Rerun with ENABLE_CONSOLE=true LOG_LEVEL_ALL=4, and give `explain` that output. Read `dmesg` on the host.
    fix: Run the same batch on the CPU to check for a bad shape or index, then try the other value of PT_HPU_LAZY_MODE.
    source: *guide
  gaudi-mark-step:
    kind: execution mode
    places: [script]
    role: warning
    proven: ["lazy mode only functionality"]
    cause: The process is in eager mode, where mark_step does nothing. This is harmless.
    check: Run `echo $PT_HPU_LAZY_MODE`.
    fix: Ignore it, or set PT_HPU_LAZY_MODE=1 if you meant lazy mode.
    source: "HabanaAI/gaudi-pytorch-bridge: python_packages/habana_frameworks/torch/utils/internal.py"
  gaudi-capture:
    kind: graph compilation
    places: [script]
    guess: true
    match: ["MODULE:PT_DEVICE GRAPH::", "Capture must end on the same stream", "during hpu graph capturing"]
    role: vague
    cause: Something that cannot be recorded ran during HPU graph capture.
    check: See whether the same step works without HPU graphs.
    fix: Turn HPU graphs off for that part.
    source: https://github.com/huggingface/optimum-habana/pull/1038
  gaudi-ports:
    kind: collectives
    places: [version pairing, kernel driver]
    guess: true
    match: ["hbldv_*failed", "hcl_ibverbs*failed"]
    cause: HCCL could not set up the network ports between the Gaudis. The host's driver may not match the image's version, or its module habanalabs_ib is not loaded.
    check: Run `lsmod | grep habanalabs_ib` on the host, and compare the two versions at the top of `hl-smi`.
    fix: Load the module, and use the same release on the host and in the container.
    source: "https://github.com/huggingface/optimum-habana/issues/1673; https://github.com/containers/ai-lab-recipes/issues/483"
  gaudi-not-patched:
    kind: api
    places: [script, machine]
    guess: true
    match: ["{unexpected keyword argument|has no attribute|not used by the model: [} '{lazy_mode|hpu_graphs|limit_hpu_graphs|token_idx|reuse_cache|trim_logits|attn_softmax_bf16|bucket_internal|use_fused_rope|use_habana|use_lazy_mode|gaudi_config}'"]
    cause: An option that only optimum-habana knows reached a plain class of transformers. The port does not cover this model, or its patches were applied too late or undone by another import.
    check: Print the class's `__module__`, and look for the model in optimum-habana's list.
    fix: Use the Gaudi classes and apply the port's patches before the model is built, with the transformers that it names. Otherwise leave the option out.
    source: "https://github.com/huggingface/optimum-habana/pull/1558 and pull/1823"
  gaudi-measurements:
    kind: data
    places: [script]
    guess: true
    match: ["{Failed to load|No such file|not found}*{hqt_output|_hooks_maxabs}*"]
    cause: FP8 on a Gaudi needs statistics from an earlier measuring run, and that run's files are missing.
    check: Run `ls` on the folder that the message names.
    fix: Run once with a QUANT_CONFIG that measures, on the same number of cards, and then with the one that quantizes.
    source: https://github.com/huggingface/optimum-habana/issues/1684
  gaudi-library-version:
    kind: mismatched builds
    places: [machine]
    guess: true
    match: ["No module named {'|}optimum.habana", "'Gaudi*' object has no attribute", "has been validated for SynapseAI", "cannot import name*from 'optimum.habana", "Gaudi*.{forward|__init__}() {got an unexpected|missing #|takes}", "gaudi_*() {got an unexpected|missing #|takes}"]
    cause: optimum-habana is missing, or its version does not match the Gaudi release, or the transformers or diffusers that it patches.
    check: Run `python -m pip check`, and read Intel's support matrix for your release.
    fix: Install the versions that the matrix lists together.
    source: https://github.com/huggingface/optimum-habana/issues/199
