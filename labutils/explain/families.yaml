# Whole families of errors, for a log that no other rule knows. Each is a vague guess, and of two on
# one line the earlier here wins. The phrases are ours: a source is one example of the family.
# explain/rules.py describes the fields.

words:
  - &others [npu, npus, hpu, hpus, ascend, gaudi, gaudi2, gaudi3, habana, habanalabs, cann, privateuse1, privateuseone, 910b, 310p]
  - &cards [npu, npus, hpu, hpus, gpu, gpus, cuda, nvidia, nvml, cudnn, ascend, gaudi, gaudi2, gaudi3, habana, habanalabs, synapse, synapseai, cann, davinci, accelerator]
  - &packages [torch, pytorch, torchvision, torchaudio, torchair, transformers, accelerate, diffusers, deepspeed, peft, trl, tokenizers, huggingface, optimum, vllm, sglang, triton, lightning, megatron, mindspeed, mindspore, mindnlp, mindformers, mindtorch, mindcv, mindone, habana, synapse, synapseai, cann, cuda, cudnn, nccl, bitsandbytes, xformers, flash_attn]
  - &ports [optimum/habana, habana_frameworks, vllm_gaudi, vllm_hpu_extension, vllm_ascend, mindspeed, mindnlp, mindformers, mindone, mindtorch, mindcv, mindyolo, mindocr, torchair, neural_compressor]
  - &engines [vllm, sglang, verl, vllm_ascend, vllm_gaudi, vllm_hpu_extension, optimum/habana, mindspeed, mindnlp, mindformers, mindone]
  - &libraries [transformers, diffusers, accelerate, peft, trl, deepspeed, vllm, sglang, optimum, llamafactory, verl, megatron, lightning, mindspore, transformers_modules]
  - &interface ["{has no attribute|does not have the attribute|unexpected keyword argument|required positional argument|required positional arguments|required keyword-only argument|positional argument but|positional arguments but|got multiple values for|cannot import name|values to unpack|object is not subscriptable|object is not iterable|abstract method|abstract methods}"]

rules:
  any-visible-cards:
    kind: device selection
    places: [visibility, script]
    match: ["{HABANA_VISIBLE_MODULES|HABANA_VISIBLE_DEVICES|HLS_MODULE_ID|ASCEND_RT_VISIBLE_DEVICES|ASCEND_VISIBLE_DEVICES|CUDA_VISIBLE_DEVICES}"]
    cause: The variable that selects the cards has a value that this code refuses. Either it names a card that is not there, or the code mixes up physical ids with indices, which count from 0 over the visible cards.
    check: Compare the variable with the ids in the card's status tool, and with the number of ranks.
    fix: List ids that exist, one for each rank. If the ids already exist, try cards numbered from 0, or another release of the library.
    source: https://github.com/vllm-project/vllm-gaudi/pull/946
  any-setting:
    kind: setting
    places: [script, machine]
    match: ["{HCCL|PT|VLLM|ASCEND|HABANA|PYTORCH|ATB|MS|TASK_QUEUE|QUANT}_*"]
    quotes: '\b(?!ASCEND_LAUNCH_BLOCKING|HCCL_E_|\w{0,9}_(?:ERROR|SUCCESS|EXCEPTION))(?:HCCL|PT_HPU|VLLM|ASCEND|HABANA|PYTORCH_NPU|ATB|MS_(?:DEV|ENABLE|WORKER|SCHED)|TASK_QUEUE|QUANT(?=_CONFIG))_[A-Z][A-Z0-9_]{2,60}'
    cause: &setting That environment variable is unset, or has a value that does not suit this job's options or size.
    check: &print Print it inside the job, since a launcher or a container may not pass it on.
    fix: &set Set it as the message says, before Python starts and on every rank.
    source: https://github.com/huggingface/optimum-habana/pull/625
  any-demanded-setting:
    kind: setting
    places: [script, machine]
    match: ["{set|setting} {the |}{environment|env} variable", "{environment|env} variable*{must|should|needs to} be"]
    quotes: '\b(?!\w+_LAUNCH_BLOCKING)[A-Z]{2,20}_[A-Z0-9_]{2,60}\b'
    cause: *setting
    check: *print
    fix: *set
    source: https://github.com/verl-project/verl/pull/7040
  any-quantization:
    kind: dtype
    places: [unknown]
    match: ["{not|n't} {yet |currently |be |}{support|supported|supports|implemented|match|found}", "{unsupported|mismatch|unknown|invalid}", "cannot {be broadcast|find}", "only {support|supports|supported}"]
    beside: [quant, quantization, quantized, w8a8, w4a8, w4a16, w8a16, w4a4, awq, gptq, modelslim, group_shape, weight_scale, weight_block_size, scalemethodstring]
    cause: The checkpoint's quantization is not right for this card or this release. Its format may be unsupported, or its scales may not be laid out as the vendor's port expects.
    check: Compare quantization_config in the model's config.json with the formats that the vendor lists.
    fix: Use the unquantized checkpoint, one made with the vendor's own tool, or a newer release of the port.
    source: "https://github.com/vllm-project/vllm-ascend/pull/10222; https://github.com/vllm-project/vllm-gaudi/pull/1220"
  any-version-form:
    kind: mismatched builds
    places: [machine]
    match: ["{build|version}*{doesn't|does not} match*pattern", "Invalid version", "{cannot|could not|failed to|unable to} parse*version"]
    cause: A library cannot read the version string of another package, which has a suffix or a form that it does not expect.
    check: The message has the string, and `python -m pip list` shows which package it belongs to.
    fix: Upgrade the library that reads it, or install the releases that the vendor lists together.
    source: https://github.com/vllm-project/vllm-gaudi/pull/1351
  any-cuda-assumed:
    kind: leftover cuda
    places: [script, machine]
    match:
      - "{must|should|to} be {a |on |on a |on the |}{CUDA|GPU}"
      - "Expected {a |}{cuda|gpu}"
      - "is_cuda*to be true"
      - "{requires|require|needs|need} {a |an |an NVIDIA |NVIDIA |at least one |}{CUDA|GPU|GPUs}"
      - "only {supports|support|supported on|supported for|supported with|available on|available for|works on|works with|implemented for|runs on|be used on} {NVIDIA |}{CUDA|GPU|GPUs}"
      - "{CUDA|GPU} is {required|needed}"
      - "{not compiled|compiled without|not built} {with |}{CUDA|GPU}"
      - "does not have device capability"
      - "Pointer argument*cannot be accessed from Triton"
    cause: This code, or a library that it uses, is written for CUDA, and got another device or none.
    check: The last frame of the traceback names the package. `labutils scan` finds such calls in your own code.
    fix: On another card, turn that feature off, or use the vendor's port of the package. On a GPU, move the tensor to it and install a CUDA build.
    source: https://github.com/HabanaAI/vllm-fork/pull/333
  any-memory:
    kind: memory
    places: [script, machine]
    match: ["{not enough|insufficient|no available|no free} {device |free |GPU |NPU |HPU |}memory", "{failed|unable|fail} to {allocate|alloc|malloc}", "{malloc|alloc|allocate|allocation} {memory |}{failed|failure}", "memory*{exhausted|not enough|insufficient}", "OOM"]
    beside: [device, hbm, workspace, vram, npu, hpu, gpu, cuda, ascend, gaudi, acl, hccl, nccl]
    cause: The card is probably out of memory. Another process may be holding part of it.
    check: The card's status tool shows the memory in use.
    fix: Use a smaller batch or shorter sequences, or free the card.
    source: "vllm-project/vllm-ascend: docs/source/faqs.md"
  any-vendor-module:
    kind: missing library
    places: [machine]
    match: ["No module named", "No package metadata was found", "{is|are} not installed", "{requires|Please install|pip install}*{package|library|installed}", "{Failed|unable} to import", "could not import"]
    beside: [npu, hpu, ascend, gaudi, habana, cann, torchair, torchnpugen, mindspeed, mindie, mindiesd, mindformers, mindnlp, mindcv, mindyolo, mindocr, mindone, mindspore_lite, msmodelslim, neural_compressor, pyhlml, atb, aclruntime, ais_bench, nvidia, cuda, pycuda, tensorrt, flashinfer]
    cause: A vendor's package, or a part of it, is missing from this Python environment. It is not installed, or its release has no such module.
    check: Run `python -m pip list`, with the Python that runs the job.
    fix: Install the release that matches your vendor's software, or start from the vendor's image.
    source: https://github.com/flashserve/flash-linear-attention-npu/issues/2
  any-library:
    kind: missing library
    places: [machine]
    match: ["{could not|couldn't|cannot|can't|can not|unable to|failed to} {find|load|open|locate|dlopen}*{.so|.dll|.dylib|libcu*|libnv*|dynamic library|shared library}", ".so*{not found|not exist|no such file}", "dlopen*{failed|error}", "DLL load failed", "Error loading*.dll", "error while loading shared libraries"]
    cause: A shared library cannot be loaded. It is not installed, its folder is not on the search path, or a library that it needs is missing.
    check: Find the library with `find / -name` and its name, then run `ldd` on it.
    fix: Install it, or set LD_LIBRARY_PATH before Python starts.
    source: https://github.com/pytorch/pytorch/issues/155378
  any-version:
    kind: mismatched builds
    places: [machine]
    match:
      - "{cannot import name|No module named '*.*'|Failed to import*because of the following error}"
      - "module '*' has no attribute"
      - "{version|versions}*{mismatch|mismatched|not match|incompatible|not compatible|too old|too low|not supported|is required|or higher|or later|or newer|or above}"
      - "{incompatible|mismatched|unsupported|invalid|requires|required|minimum}*version"
      - "{requires|require|install|need|needs}*{>=|==|<=}"
      - "{>=|==|<=}*{is required|but found}"
      - "{Please|must|need to|to} {upgrade|downgrade|update}"
      - "{is not compatible|is incompatible} with"
      - "{InvalidVersion|VersionConflict|ResolutionImpossible|No matching distribution|Could not find a version}"
    beside: *packages
    cause: The versions of two packages probably do not match, so one asks for something that the other lacks. Vendors pin older releases than pip chooses.
    check: Run `python -m pip check`. The traceback names both packages.
    fix: Install the versions that your vendor lists together, or start from the vendor's image.
    source: https://github.com/vllm-project/vllm-ascend/issues/707
  any-stale-port:
    kind: mismatched builds
    places: [machine]
    match: *interface
    unless: [NoneType]
    raised_in: *ports
    or_named: '(?<![a-z/])(Ascend|NPU|Npu|HPU|Hpu|Gaudi|Habana|Patched)[A-Z]|\b(vllm_ascend|vllm_gaudi)\.'
    cause: A vendor's port of a library asks for a name or an argument that is not there. It patches the library, so their versions probably do not match.
    check: Run `python -m pip check`, and read the port's table of versions.
    fix: Install the release of the patched library that the port names.
    source: "https://github.com/huggingface/optimum-habana/issues/2240; vllm-project/vllm-ascend: docs/source/faqs.md"
  any-interface:
    kind: mismatched builds
    places: [machine, script]
    match: *interface
    unless: [NoneType]
    raised_in: *libraries
    # With no traceback: a class or an argument that is named as those of the large libraries are.
    or_named: '(?<=\w)(Config|Args|Arguments|Params|Tokenizer|TokenizerFast|Processor|Trainer|Runner|Metadata|Attention|Attn|MoE|Cache|Spec|Engine|Executor|Worker|Scheduler|Manager|Pipeline|Output|Outputs|Inputs|Request|RequestData|Batch|Embedding|ParallelLinear|CausalLM|Generation|DecoderLayer|Backend|Impl|Method|Platform|Context|Group|Handlers?)\b|\b(Accelerator|Trainer|Scheduler|Request)\b|cannot import name .[A-Z]\w+[A-Z]|arguments?:? .\w+_\w'
    cause: One package asks for a name or an argument that this version of another package does not have. Their versions probably do not match. For example, a library may be newer than the vendor's port of it, or than a model's own code. It is also possible that the port does not yet handle this model or this kind of parallelism. If both sides are your own code, it is an ordinary mistake.
    check: Run `python -m pip check`. The traceback names both packages.
    fix: Install the versions that your vendor, or the model, lists together.
    source: "vllm-project/vllm-ascend and vllm-gaudi: the commits that follow vLLM's changes"
  any-dtype:
    kind: dtype
    places: [script]
    match: ["{not|n't} {support|supported|implemented|supports}", "unsupported", "only {support|supports|supported}", "{invalid|unexpected|wrong|mismatched} {input |}{dtype|data type|datatype|scalar type}", "{dtype|dtypes|type|types} {mismatch|must be|should be}"]
    beside: [half, float16, float64, complex64, complex128, bfloat16, bf16, fp16, fp8, fp64, float8, mxfp4, mxfp8, scalartype, scalar type, torch.float16, torch.float32, torch.float64, torch.int8, torch.uint8, torch.int64, torch.complex64, complexfloat, kdouble, synapse type, tensor data type]
    cause: This device, or this operator on it, does not support the dtype.
    check: Print the dtypes on the line that fails.
    fix: Cast to float32 around that operator, or choose a dtype that the card has.
    source: "HabanaAI/gaudi-pytorch-bridge: backend"
  any-collective:
    kind: collectives
    places: [unknown]
    match: ["{failed|failure|fail|timeout|timed out|unsupported}", "not {support|supported|implemented|initialized|available}", "requires*interface"]
    beside: [hccl, nccl, gloo, hcl, hccp, hcom, processgroup, processgrouphccl, processgrouphcclbase, process group, mpi, tcpstore, allreduce, all_reduce, allgather, all_gather, reduce_scatter]
    cause: A collective, or the setting up of the ranks, failed. The backend may lack that call, the network may be wrong, or another rank failed first.
    check: Run the script as one process, and read every rank's log.
    fix: Fix the error of the first rank that failed. For a job on several hosts, name the network interface in the backend's variable that ends with SOCKET_IFNAME.
    source: "HabanaAI/gaudi-pytorch-bridge; hicann/hccl: docs/zh/user_guide/fault_diagnosis"
  any-device-name:
    kind: device selection
    places: [script, machine]
    match: ["invalid CUDA 'device", "{invalid|unknown|unsupported|unrecognized|unexpected} {device|accelerator|backend|platform}", "invalid choice", "{device|accelerator}*{must be|should be|not recognized|not a valid}", "not a valid device", "at start of device string"]
    beside: *cards
    cause: The library does not accept this device. Its list of devices may have only CUDA and the CPU, or the index is out of range.
    check: The last frame of the traceback shows what it accepts.
    fix: Import the vendor's plugin first, and use a release of the library that lists your card.
    source: https://github.com/deepspeedai/DeepSpeed/pull/3831
  any-unsupported:
    kind: operator fallback
    places: [unknown]
    match: &refused ["{not|n't} {yet |currently |been |be |}{support|supported|supports|implemented}", "{unsupported|unimplemented|NotImplementedError}", "only {support|supports|supported}", "supports only", "no {kernel|implementation}", "KeyError: <PlatformEnum"]
    beside: *others
    cause: This operator or feature is not supported on this card, or not by this release of its software.
    check: Look it up in the vendor's list of supported operators and features.
    fix: Replace it or turn it off, run that step on the CPU, or try a newer release.
    source: https://github.com/deepspeedai/DeepSpeed/issues/8626
  any-no-device:
    kind: device selection
    places: [machine, script]
    match: ["{not|n't} {available|found|detected|visible|find|detect|access}", "{cannot|failed to|unable to} {find|detect|access|open|get|initialize|init|acquire|set}", "unavailable", "no {CUDA|GPU|NPU|HPU|Ascend|Gaudi|Habana|NVIDIA|device|accelerator|available|supported|usable|valid}*{found|available|detected}", "no {available|usable|visible} {CUDA|GPU|NPU|HPU|device}*", "{init|initialize|initialization} {failed|error|failure}", "Found only #", "{more|larger|greater} than*available"]
    beside: *cards
    cause: The program cannot find or start the card. The driver, the container's devices, the build of torch, the plugin or a visibility variable may be at fault, or the code looks only for CUDA.
    check: Run `labutils doctor`, as the same user and in the same container.
    fix: Fix the first layer that the doctor shows as failed. If no layer fails, look for a test of `torch.cuda` in the code.
    source: https://github.com/axolotl-ai-cloud/axolotl/pull/1758
  any-refused-feature:
    kind: operator fallback
    places: [script, machine]
    match: *refused
    unless: [operand]
    raised_in: *engines
    cause: The library, or the vendor's port of it, does not support this model or this combination of options.
    check: Look for the feature in the port's table of supported models and features.
    fix: Turn the feature off, or use a release that lists it.
    source: "vllm-project/vllm-ascend: docs/source/faqs.md"
  any-shapes:
    kind: operator
    places: [unknown]
    match: ["is invalid for input of size", "size of {the |}tensor*must match", "Sizes of tensors must match", "shapes cannot be multiplied", "{could not|could not be|cannot be|does not|Attempting to} broadcast", "shape mismatch", "split_sizes to sum exactly", "Dimension out of range", "out of considered ranges"]
    raised_in: *engines
    cause: Two shapes do not fit inside a library. A vendor's port pads batches to fixed sizes and has its own layout of axes, so it may not handle this model, batch size or release of the library.
    check: Try one request, with no graph mode and no parallelism.
    fix: Change the batch or bucket sizes, or use a newer release of the port with the library that it names.
    source: "https://github.com/HabanaAI/vllm-fork/pull/1354; https://github.com/vllm-project/vllm-gaudi/pull/700"
  any-cuda-package:
    kind: leftover cuda
    places: [unknown]
    match: &raised ["{Runtime|Value|Assertion|Key|Type|Index|Attribute|NotImplemented|Import|ModuleNotFound|OS}Error"]
    raised_in: [torch/cuda, flash_attn, flashinfer, xformers, bitsandbytes, apex, transformer_engine, cupy, triton/backends/nvidia]
    cause: The error comes from code that is written for CUDA. On another card, an option or a test selected that code by mistake.
    check: The frame above it shows the option or the test that chose it.
    fix: Turn that feature off, or uninstall the package. On a GPU, install its build for your torch.
    source: The traceback
  any-port:
    kind: api
    places: [unknown]
    match: *raised
    raised_in: *ports
    cause: A vendor's package failed in its own code. It may not handle this model, option or shape, or its release may not match the library that it uses.
    check: Read the last frame, and try without the newest option, or with a model that the package lists.
    fix: Use matching releases, or a newer release. If it still fails, report the error to the package's developers.
    source: The traceback
