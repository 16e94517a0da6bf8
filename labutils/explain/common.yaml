# Errors that are the same on every card. explain/rules.py describes the fields.

sources:
  - &c10d "torch 2.14: torch/distributed"
  - &torch "torch 2.14: its own message"
  - &cases "Ascend/pytorch: docs/zh/user_guide/troubleshooting/troubleshooting_cases"

contexts:
  inference:
    signs: ['{vllm|vllm_ascend|vllm_gaudi|sglang|text_generation_server}/*.py", line', ", in generate"]
    advice:
      - rules: &memory [gaudi-memory, ascend-memory, cuda-memory, out-of-memory, any-memory]
        check: The card's status tool shows the memory in use before the job starts.
        fix: Send fewer or shorter sequences at a time, or use more cards. With vLLM, lower --gpu-memory-utilization, --max-num-seqs or --max-model-len.
      - rules: [not-a-number]
        cause: The model's output became NaN. Overflow in float16 is the usual cause.
        fix: If the model is in float16, load it in bfloat16 or float32.
  loading-weights:
    signs: [", in {_move_model_to_device|from_pretrained|load_model|create_weights|load_weights}", "self._apply(convert)"]
    advice:
      - rules: *memory
        cause: Memory ran out while the model's weights were loaded. The model is too large for one card, or another process holds part of the card.
        check: Multiply the number of parameters by the bytes of each, and compare that with the free memory in the card's status tool.
        fix: Split the model over several cards as it loads, with DeepSpeed ZeRO-3 or FSDP for training, or tensor parallelism for inference. If it is in float32, load it in 16 bits.

rules:
  numpy-2:
    kind: mismatched builds
    places: [version pairing]
    even_as_warning: true
    match: ["compiled using NumPy 1.x", "_ARRAY_API not found", "was removed in the NumPy 2.0 release", "numpy.dtype size changed", "Unable to avoid copy while creating an array", "Numpy init failed"]
    hints: ["RuntimeError: Numpy is not available", "pyboost_*returned a result with an exception set", "numpy.ndarray size changed", "numpy.core.multiarray failed to import"]
    cause: A package that was built for NumPy 1 is running on NumPy 2. This can happen even if the package's metadata allows NumPy 2.
    check: Run `python -m pip show numpy`.
    fix: Run `pip install 'numpy<2'`.
    source: "Run with MindSpore 2.10.0 on NumPy 2.4.6"
  static-tls:
    kind: missing library
    places: [machine]
    match: ["cannot allocate memory in static TLS block"]
    cause: A library, usually libgomp on an Arm host, was loaded too late to get its thread-local storage. The machine has enough memory.
    check: The message has the library's path.
    fix: Load that library first. Set LD_PRELOAD to its path before Python starts.
    source: https://www.hiascend.com/document/detail/zh/mindsdk/600/rec/recug/mxrecug_0126.html
  old-system-library:
    kind: mismatched builds
    places: [machine]
    match: ["{GLIBC|GLIBCXX|CXXABI}_*not found"]
    cause: The system's C or C++ library is older than the version that a package was built against. A conda environment may be hiding a newer one.
    check: The message names the library that was loaded. `ldd --version` shows the C library's version.
    fix: Use a newer base image or libstdc++, or a build of the package for this system.
    source: "The dynamic loader's own message"
  wrong-platform:
    kind: mismatched builds
    places: [machine]
    match: ["not a supported wheel on this platform", "exec format error", "does not match the detected host platform", "wrong ELF class", "mach-o*wrong architecture", "no matching manifest for linux"]
    cause: The wheel, program or image was built for another processor or Python version. The host may be Arm (aarch64).
    check: Run `uname -m` and `python -V`.
    fix: Use the build for that platform.
    source: "Ascend/pytorch: docs/zh/installation_guide/faq.md"
  torchvision-mismatch:
    kind: mismatched builds
    places: [version pairing]
    match: ["operator torchvision::* does not exist", "Couldn't load custom C++ ops", "were compiled with different CUDA*versions"]
    hints: ["partially initialized module 'torchvision'"]
    cause: The version or build of torchvision or torchaudio does not match torch's.
    check: Run `python -m pip list | grep -i torch`.
    fix: Install the release that was made for your torch, from the same index. Add --no-deps so that pip does not replace torch.
    source: "https://github.com/huggingface/optimum-habana/pull/2366 (the message's wording is unverified)"
  pip-conflict:
    kind: mismatched builds
    places: [version pairing]
    match: ["requires torch{=|<|>|~}*but you have torch", "Cannot install*torch*conflicting dependencies", "{requires|depends on} torch*{no version of torch|unsatisfiable}"]
    hints: ["No matching distribution found for torch*", "Could not find a version that satisfies the requirement torch*", "ResolutionImpossible"]
    cause: pip cannot get the version of torch that a package requires, or has replaced it with one that does not match. A vendor's plugin works with only one release of torch, and +cpu builds are on PyTorch's own index. pip gives the same error if it cannot reach the index.
    check: Run `python -m pip check`.
    fix: Install the torch that the message asks for, for a Python that it supports, and install other packages with --no-deps or a constraints file.
    source: https://github.com/huggingface/optimum-habana/pull/2366
  undefined-symbol:
    kind: mismatched builds
    places: [machine]
    role: vague
    match: ["undefined symbol", "undefined reference to", "symbol lookup error"]
    cause: A compiled package was built against another version of torch, or of another library, than the one that was loaded. An extension that was built here may also have left out a source file.
    check: The path in the message names the package. Run `c++filt` on the symbol to see which library it belongs to.
    fix: Reinstall or rebuild that package for your torch, with --no-build-isolation.
    source: "https://github.com/Ascend/pytorch/issues/35; https://github.com/deepspeedai/DeepSpeed/pull/7894"
  missing-library:
    kind: missing library
    places: [machine]
    guess: false
    role: vague
    match: ["cannot open shared object file"]
    cause: A shared library cannot be found. It is not installed, or its folder is not on LD_LIBRARY_PATH.
    check: Look for the library with `ldconfig -p`, or with `find / -name` and its name.
    fix: Install it, or add its folder to LD_LIBRARY_PATH before Python starts.
    source: "The dynamic loader's own message"
  autoload-failed:
    kind: missing library
    places: [plugin, runtime, container]
    role: follow-on
    match: ["Failed to load the backend extension", "Failed to infer device type"]
    cause: A vendor's plugin failed to load, or is not installed. An error above this one may say why.
    check: Import the plugin by itself, in a new process.
    fix: Install the plugin for your card and your torch, or fix the error that its import raises. Then start Python again. To use torch without the card, set TORCH_DEVICE_BACKEND_AUTOLOAD=0.
    source: "Run with torch-npu 2.13.0 and no CANN"
  half-imported:
    kind: missing library
    places: [machine]
    role: follow-on
    match: ["Only a single TORCH_LIBRARY can be used", "partially initialized module 'torch'"]
    cause: An earlier `import torch` failed in this process, so torch is only partly loaded.
    check: Restart the kernel, and read the error of the first import.
    fix: Fix that error, and restart again.
    source: "Run with torch-npu 2.13.0 and no CANN"
  container-runtime:
    kind: container
    places: [container]
    match: ["Unknown runtime specified", "unknown or invalid runtime name", "{habana-container|ascend-docker}-*{no such file|not found}"]
    hints: ["{habana-container|ascend-docker}-*{failed|error}", "OCI runtime create failed*{habana|ascend|console-socket}"]
    cause: Docker cannot use the container runtime that was asked for. It is not installed on the host, is not registered, or is too old.
    check: Run `docker info | grep -i runtimes`.
    fix: Install the vendor's container runtime, name it under "runtimes" in /etc/docker/daemon.json, and restart Docker.
    source: https://github.com/HabanaAI/Model-References/issues/28
  container-device:
    kind: container
    places: [container, kernel driver, device nodes]
    match: ["error gathering device information", "/dev/{davinci|accel|hl|nvidia|hisi_hdc|devmm_svm}*{No such file|not found|does not exist}", "No such file or directory: '/dev/{davinci|accel|nvidia|hisi_hdc|devmm_svm}*"]
    cause: A device file does not exist. Its name is misspelt, the host's driver is not loaded, or the container was started without it.
    check: Run `ls -l` on that device file, on the host and in the container.
    fix: Load the driver on the host. Give the container only devices that exist on the host.
    source: "Ascend/pytorch: docker/OVERVIEW.md (the message's wording is unverified)"
  device-permission:
    kind: container
    places: [device nodes]
    match: ["/dev/{davinci|accel|hl|nvidia|hisi_hdc|devmm_svm}*{Permission denied|not permitted}", "Permission denied: '/dev/{davinci|accel|nvidia}*"]
    hints: ["{npu-smi|hl-smi|nvidia-smi}: Permission denied"]
    cause: This user has no permission to open the card's device files. They belong to a group that the user is not a member of.
    check: Compare the groups that `id` prints with the group that `ls -l` shows for the device file.
    fix: Join that group and log in again. For a container, add --group-add and the group's number to its command.
    source: "https://github.com/vllm-project/vllm-ascend/issues/9490 (the message's wording is unverified)"
  nameless-user:
    kind: container
    places: [container]
    proven: ["getpwuid(): uid not found"]
    cause: The container runs as a user id that has no entry in its /etc/passwd.
    check: Run `whoami` in the container.
    fix: Add the user to the image, or start the container with `-e USER=name -e HOME=/tmp`.
    source: https://github.com/IBM/ado/pull/1261
  shared-memory:
    kind: container
    places: [container, machine]
    match: ["insufficient shared memory", "out of shared memory", "killed by signal: Bus error", "Error while creating shared memory segment", "unable to {write to file|allocate shared memory}*{torch_|No space left}", "/dev/shm*No space left"]
    hints: ["signal 7 (SIGBUS)", "exitcode : -7", "Bus error (core dumped)", "Insufficient space in*shm"]
    cause: Shared memory (/dev/shm) has run out. A container gets only 64 MB by default, and loader workers and collectives both use it.
    check: Run `df -h /dev/shm`.
    fix: Start the container with `--ipc=host` or a larger --shm-size, or use fewer workers.
    source: *torch
  host-memory:
    kind: memory
    places: [script, machine]
    match: ["DefaultCPUAllocator: {can't allocate|not enough} memory", "oom-kill", "oom_kill", "OOMKilled", "Out of memory: Killed process", "[Errno 12] Cannot allocate memory", "host memory has been exhausted", "MemoryError: Unable to allocate", "Resource_Error_Insufficient_Host_Memory"]
    hints: ["std::bad_alloc"]
    cause: The host is out of memory (RAM). This is not about the card's memory.
    check: Run `free -g`, and look at the memory limit of the job or container.
    fix: Ask for more memory, use fewer loader workers, or do not let each rank load its own copy of the data.
    source: *torch
  killed:
    kind: memory
    places: [script, machine]
    role: vague
    guess: true
    match: ["killed by signal: Killed", "exitcode : -9", "Signal 9 (SIGKILL)", "with signal SIGKILL", "exit{ed with|} code 137", "return code = -9", "Killed {python|torchrun}*", "signaled to shutdown with signal 9", "died with <Signals.SIGKILL"]
    cause: The process was killed from outside, most often by the kernel because the host was out of memory (RAM).
    check: Run `dmesg | grep -i oom` on the host, or read the scheduler's record of the job.
    fix: Ask for more memory, or use fewer loader workers.
    source: *c10d
  out-of-memory:
    kind: memory
    places: [script, machine]
    role: vague
    match: ["out of memory", "OutOfMemoryError"]
    cause: The device or the host is out of memory.
    check: Run the card's status tool, and `free -g`.
    fix: Use a smaller batch, mixed precision or activation checkpointing, or free the card.
    source: *torch
  forked:
    kind: forking
    places: [script]
    proven: ["Cannot re-initialize * in forked subprocess"]
    match: ["you must use the 'spawn' start method"]
    hints: ["CUDA error: initialization error"]
    cause: The process forked after it had initialised the device, and a forked child cannot use it. Loader workers and multiprocessing fork by default.
    check: Does a Dataset or a worker use the device?
    fix: Keep workers on the CPU, or use the spawn start method with `multiprocessing.set_start_method("spawn")`.
    source: "torch 2.14: torch/cuda/__init__.py; torch-npu 2.13: npu/__init__.py"
  spawn-guard:
    kind: forking
    places: [script]
    match: ["An attempt has been made to start a new process before", "daemonic processes are not allowed to have children"]
    cause: A child process tried to start processes of its own. With the spawn method, each child imports the script again. A worker of a pool or a loader is not allowed to start processes at all.
    check: Is the script's work at the top level, or inside a worker?
    fix: Put it under `if __name__ == "__main__":`, and use num_workers=0 inside a pool.
    source: "Python's multiprocessing: its own message"
  mixed-devices:
    kind: device selection
    places: [script]
    match: ["Expected all tensors to be on the same device", "Expected {NPU|HPU} tensor", "Input type (torch.*Tensor) and weight type", "Input type ({npu|hpu|cpu}*and weight type", "should be either on cpu or on the same device", "Expected a '*' device type for generator", "Got a non-HPU tensor", "Expects tensor to be on the compute device", "found at least two devices", "must have its parameters and buffers on device", "Expected tensor for*to have the same device", "storage on different device", "{tensors|tensor|inputs} {must|should} be on the same device", "Tensor on device * is not on the expected device", "Expected all tensors to be on*device", "but got*on {cpu|npu|hpu}*different from other tensors"]
    hints: ["Expected*to be on {npu|hpu}", "cannot pin '"]
    cause: Tensors on different devices, such as the CPU and the card, were mixed in one operation.
    check: Print `.device` of each input on that line. A tensor that is made in forward(), or is not registered as a buffer, stays on the CPU.
    fix: Move them to one device with `.to(device)`. If the model is spread over several cards, move each input to the card of its layer.
    source: *cases
  device-to-numpy:
    kind: device selection
    places: [script]
    match: ["Use Tensor.cpu() to copy the tensor to host", "device type tensor to numpy"]
    cause: NumPy cannot read a tensor that is on the card. Code that copies a tensor only if `is_cuda` is true does not copy it from other cards.
    check: Look for `.numpy()` on that line.
    fix: Call `.cpu()` first, on every device.
    source: *torch
  checkpoint-device:
    kind: leftover cuda
    places: [script, machine]
    proven: ["Attempting to deserialize object on"]
    match: ["don't know how to restore data location"]
    cause: The checkpoint's tensors were saved on a device that PyTorch cannot find on this machine.
    check: The message names the device.
    fix: Load with `torch.load(path, map_location="cpu")`, then move the model.
    source: "Run with torch 2.13.0 on the CPU"
  checkpoint-pickle:
    kind: api
    places: [script]
    match: ["Weights only load failed"]
    cause: The checkpoint holds more than plain tensors, or uses a pickle protocol that the safe loader does not support.
    check: The message names what was refused.
    fix: Save a CPU state_dict with pickle_protocol=2. Use weights_only=False only on a file that you trust.
    source: "torch 2.14: torch/serialization.py"
  autocast-off:
    kind: leftover cuda
    places: [script, machine]
    role: warning
    match: ["CUDA is not available*Disabling"]
    cause: The code asks for mixed precision on CUDA, which is not available. PyTorch has switched mixed precision off, so training continues in float32.
    check: "`labutils scan` finds the line."
    fix: Give `torch.autocast` the device's own type.
    source: "torch 2.14: torch/amp"
  no-bfloat16:
    kind: dtype
    places: [unknown]
    guess: true
    match: ["{doesn't|does not} support {bf16|bfloat16}", "{bf16|bfloat16} is only supported on", "{bf16|bfloat16} mixed precision requires"]
    cause: The dtype bfloat16 is refused. The card does not support it, or the library did not find the card, or the library does not know this kind of card.
    check: Run `labutils doctor`, and call the device's `is_bf16_supported()`.
    fix: If the card has bfloat16, load its plugin first and upgrade the library. Otherwise use float32.
    source: https://github.com/tatsu-lab/stanford_alpaca/issues/133
  dtype-not-implemented:
    kind: dtype
    places: [script, machine]
    match: ["not implemented for '{Half|BFloat16|Double|Float|Long|Int|Bool|Byte|Char|Short|Complex|UInt}*"]
    cause: The operator does not support this dtype on this device. Half precision on the CPU often means that the script did not select the card.
    check: Print the dtype and the device on that line.
    fix: Cast to float32 around that operator.
    source: *torch
  dtype-mixed:
    kind: dtype
    places: [script]
    match: ["{must|to} have the same dtype", "expected scalar type * but found", "and bias type*should be the same", "Found dtype * but expected", "Attempting to unscale FP16 gradients", "unsupported ScalarType BFloat16", "{must|should} {have|be} the same {dtype|scalar type|data type}"]
    hints: ["dtype mismatch"]
    cause: A tensor has the wrong dtype for this operation. The weights may have been loaded in another dtype, or cast to one. NumPy arrays are float64 by default. An autocast that still names "cuda" casts nothing on another card.
    check: Print the dtypes on that line.
    fix: Keep weights and inputs in float32, and let `torch.autocast` with the device's own type do the casting.
    source: *torch
  no-kernel:
    kind: operator fallback
    places: [script]
    match: ["with arguments from the '*' backend", "is not currently implemented for the * device", "had not been implemented on * backend"]
    cause: The operator has no kernel for this device, and no fallback. It is unsupported there, or belongs to an extension built for CUDA alone.
    check: The message names the operator. If the name does not start with aten, the operator belongs to an extension.
    fix: Run that step on the CPU, or replace the operator.
    source: *torch
  no-sharding-rule:
    kind: operator
    places: [script]
    match: ["does not have a sharding strategy registered"]
    cause: The operator that the message names got a sharded tensor (DTensor), and does not support one. FSDP2 and tensor parallelism make such tensors.
    check: Find the line that passes a parameter to that operator after the sharding.
    fix: Do that step before the sharding, or on `tensor.to_local()`, or use a newer torch.
    source: https://github.com/pytorch/pytorch/issues/152249
  cuda-operator-called:
    kind: leftover cuda
    places: [unknown]
    guess: true
    match: ["'_OpNamespace' '{_C|_moe_C|_C_cache_ops|_C_cuda_utils|_vllm_fa2_C|sgl_kernel}' object has no attribute"]
    cause: The library ran its code for CUDA, and called an operator that only its CUDA build has. On another card, its port does not cover this feature, or a shim made `is_cuda` true. On a GPU, the library's compiled part did not load.
    check: Is a vendor's shim for `torch.cuda` on? The last frame shows the test that chose the branch.
    fix: Turn the shim or that feature off, or use the port's release that matches the library.
    source: https://github.com/vllm-project/vllm-ascend/issues/2533
  custom-operator-missing:
    kind: custom operator
    places: [machine]
    guess: true
    match: ["'_OpNamespace' * has no attribute", "No module named '*_C'", "No module named '*{_cuda|_ext}'"]
    cause: A package's custom operators are not loaded. They may have failed to compile during installation with no message, or they were built for another device or another torch.
    check: Import the package's compiled module by itself.
    fix: Reinstall it with `pip install -v --no-build-isolation`, and read the compiler's output.
    source: https://github.com/vllm-project/vllm-ascend/issues/3342
  no-compiler:
    kind: custom operator
    places: [machine]
    match: ["Ninja is required", "Python.h: No such file", "Failed to find C compiler", "No working C++ compiler found", "InvalidCxxCompiler", "{gcc|g++|c++|cmake|ninja}{'|}{:|} {command not found|failed: No such file}", "No such file or directory: '{gcc|g++|c++|cmake|ninja}'", "No CMAKE_{C|CXX}_COMPILER"]
    cause: Code is compiled at run time, and the compiler, ninja or Python's headers are missing. Most runtime images do not have them.
    check: Run `c++ --version` and `ninja --version`.
    fix: Install build-essential, python3-dev and ninja.
    source: "torch 2.14: torch/utils/cpp_extension.py"
  extension-build:
    kind: custom operator
    places: [unknown]
    role: vague
    guess: true
    match: ["Error building extension", "Error compiling objects for extension", "ninja: build stopped", "CMake {Error|configuration failed}", "Failed building wheel for", "Failed to build installable wheels", "CMakeFiles*] Error #", "fatal error:*{file not found|No such file}", "collect2: error", "FAILED: *.o", "has no attribute 'ds_opt_adam'", "Unable to JIT load the", "nvcc fatal", "Failed to {build|download and build} {'|`}*", "Could not build wheels for", "Failed building editable for", "Command '['{cmake|ninja}'*non-zero exit", "metadata-generation-failed", "{Installing build dependencies|Getting requirements to build wheel} ... error", "error: command '*{gcc|g++|nvcc|c++}*failed"]
    cause: A compiled extension failed to build. One that is written in CUDA cannot be built for another card.
    check: Read the compiler's first error, above this line.
    fix: Use the vendor's port of the package, or its plain PyTorch path. Otherwise match the compiler and toolkit to torch's.
    source: "torch 2.14: torch/utils/cpp_extension.py"
  no-triton:
    kind: graph compilation
    places: [machine, script]
    match: ["Cannot find a working triton installation", "No module named 'triton'", "GPUTooOldForTriton"]
    hints: ["No module named 'triton.*", "RuntimeError: # active drivers", "module 'triton*has no attribute", "cannot import name*from 'triton*", "Failed to import Triton kernels"]
    cause: The code, or torch.compile's default backend, needs Triton. Triton is missing, has no driver for this device, or is not the release that the code expects.
    check: Run `python -m pip list | grep -i triton`.
    fix: Install the Triton that the library names for this card, or turn off the feature that needs it.
    source: "torch 2.14: torch/_inductor/exc.py; Ascend/pytorch: docs/zh/user_guide/torch_compile; https://github.com/verl-project/verl/issues/5468"
  compile-failed:
    kind: graph compilation
    places: [unknown]
    role: vague
    guess: true
    match: ["BackendCompilerFailed", "InductorError", "torch._dynamo.exc.*", "NoTritonConfigsError", "triton.compiler.errors*", "torch._inductor.exc.*", "backend='*' raised", "PTXASError", "ptxas fatal", "Attempt to trace forbidden callable", "Guard check failed", "Cannot convert symbols to int", "Could not guard on data-dependent", "Dynamo {failed|does not know}", "Failed running call_{function|method|module}", "SymIntArrayRef expected to contain only concrete", "with symbolic sizes/strides", "ConstraintViolationError"]
    cause: torch.compile failed to compile the graph. The code may do something that cannot be traced, or the backend may not support this device, or may lack one operator.
    check: See whether the same step works with TORCHDYNAMO_DISABLE=1.
    fix: Keep that part out of the compiled region, or run without torch.compile.
    source: "torch 2.14: torch/_dynamo and torch/_inductor"
  recompiling:
    kind: graph compilation
    places: [script]
    role: warning
    match: ["hit config.{recompile_limit|cache_size_limit}"]
    cause: The graph was compiled again and again, because shapes or Python values keep changing.
    check: Set TORCH_LOGS=recompiles to see what changed.
    fix: Pad the inputs to a few fixed shapes, and drop the short last batch.
    source: "torch 2.14: torch/_dynamo"
  in-place:
    kind: api
    places: [script]
    match: ["modified by an inplace operation"]
    cause: An in-place operation changed a tensor that the backward pass needs.
    check: "`torch.autograd.set_detect_anomaly(True)` shows the line of the forward pass."
    fix: Write `x = x + y` there, not `x += y`.
    source: *cases
  port-in-use:
    kind: collectives
    places: [script, machine]
    match: ["Address already in use", "EADDRINUSE"]
    cause: The port is already in use, by another job or by a process that remains from the last job. It may be the port on which the ranks connect to each other.
    check: "`ss -ltnp` shows which process has the port."
    fix: End that process, or choose another --master-port.
    source: *cases
  no-launcher:
    kind: collectives
    places: [script]
    match: ["environment variable * expected, but not set", "KeyError: '{LOCAL_RANK|RANK|WORLD_SIZE}'", "Default process group has not been initialized"]
    cause: Distributed code ran with no process group. The script was not started by a launcher, or never called init_process_group.
    check: Run `echo $RANK $WORLD_SIZE` inside the job.
    fix: Start it with torchrun, and call init_process_group before any collective.
    source: *c10d
  wrong-backend:
    kind: collectives
    places: [script]
    match: ["No backend type associated with device type", "{Invalid|Unknown} {c10d |}backend{: '| type }hccl", "{doesn't|does not} have {HCCL|MPI} built in", "Tensors must be {CUDA|NPU|HPU} and dense"]
    cause: The process group has no backend for this tensor's device. The tensor is on the CPU, the backend is another vendor's, or the plugin that registers it was not imported.
    check: Print `dist.get_backend()` and the tensor's device.
    fix: Import the plugin, name your card's backend in init_process_group, and move the tensor to the card.
    source: *c10d
  not-contiguous:
    kind: collectives
    places: [script]
    proven: ["Tensors must be contiguous"]
    cause: A collective was given a tensor that is not contiguous, such as a transposed or sliced one.
    check: Print `tensor.is_contiguous()`.
    fix: Call `.contiguous()` on it first.
    source: *cases
  ranks-differ:
    kind: collectives
    places: [script]
    match: ["Expected to have finished reduction in the prior iteration", "DDP expects same model across all ranks", "Detected mismatch between collectives", "appears not to match sizes of the same param", "EI0005"]
    cause: The ranks are not making the same collective calls. Their models or shapes differ, or some parameters got no gradient.
    check: Set TORCH_DISTRIBUTED_DEBUG=DETAIL to see which calls or parameters differ.
    fix: Run the same collectives on every rank. For unused parameters, give DDP find_unused_parameters=True.
    source: *c10d
  rendezvous:
    kind: collectives
    places: [unknown]
    role: follow-on
    guess: true
    match: ["client socket has {timed out|failed to connect}", "Timed out * waiting for clients", "Rendezvous{Timeout|Connection}Error", "Socket Timeout", "Timed out initializing process group", "connectFullMesh failed", "DistStoreError"]
    cause: The ranks did not all connect before the timeout. One rank failed or never started, or MASTER_ADDR and its port cannot be reached.
    check: Read rank 0's log, and compare the address, port and number of nodes on every host.
    fix: Fix that rank's error, or correct the address. For a job on several hosts, name the network interface in GLOO_SOCKET_IFNAME.
    source: *cases
  collective-timeout:
    kind: collectives
    places: [unknown]
    role: follow-on
    match: ["Watchdog caught collective operation timeout", "Timed out waiting #ms for {recv|send} operation", "watchdog got stuck", "collective*timed out"]
    cause: A collective timed out while it waited for another rank. That rank had failed, was slow, or had skipped the call.
    check: Find the first rank that failed or stopped printing. Does only rank 0 evaluate or save?
    fix: Fix that rank's error. Increase `timeout=` in init_process_group only if the rank was slow and had no error.
    source: *c10d
  peer-gone:
    kind: collectives
    places: [unknown]
    role: follow-on
    match: ["Connection {closed|reset} by peer", "remote process exited", "DistNetworkError", "Failed to recv, got 0 bytes"]
    cause: The process at the other end of the connection, usually another rank, ended first.
    check: Find the first rank that failed, in every host's log.
    fix: Fix that rank's error.
    source: *c10d
  crashed:
    kind: kernel fault
    places: [unknown]
    role: vague
    guess: true
    last_resort: true
    match: ["Segmentation fault", "Signal 11 (SIGSEGV)", "exitcode : -11", "Illegal instruction (core dumped)", "crashed Python with signal", "died with <Signals.SIGSEGV", "double free or corruption", "free(): invalid pointer", "corrupted size vs. prev_size"]
    cause: Compiled code crashed. During an import, the usual reason is builds that do not match each other. Later, the usual reason is a bug in an operator.
    check: "`python -X faulthandler` shows the line, and `labutils doctor` compares the versions."
    fix: If it crashed during an import, install matching releases of torch, the plugin and the runtime. If it crashed later, try a newer release of the library on that line, or report the crash to its developers.
    source: "Ascend/pytorch: docs/zh/installation_guide/faq.md"
  launcher:
    kind: collectives
    places: [unknown]
    wraps: true
    role: follow-on
    match: ["ChildFailedError", "failed (exitcode: #)", "worker process has died", "RayActorError", "ActorDiedError", "ProcessExitedException", "ProcessRaisedException", "mpirun {detected|noticed} that", "DataLoader worker*exited unexpectedly", "Engine {process failed to start|core initialization failed}", "EngineDeadError", "WorkerProc {initialization failed|failed to start}", "EngineCore failed to start", "Shard*failed to start", "ShardCannotStart", "exits with return code = #", "Worker failed with error", "Received sigquit from a child", "RPC call to*timed out"]
    cause: A rank or a worker failed, and its parent reports that. The reason is that child's own error.
    check: Look above this line, or in the rank's own log, for the first traceback.
    fix: Run the script as one process to see the error alone.
    source: *c10d
  not-a-number:
    kind: numerics
    places: [script]
    role: warning
    guess: true
    match: ["{loss|grad_norm|grad norm}{'|\"|}{:| =| is|} {nan|inf}", "loss scale already at minimum", "probability tensor contains either"]
    cause: The loss or gradient became NaN. Overflow in float16 is the usual cause.
    check: Run the same steps in float32, and compare with the CPU as in lesson 06.
    fix: If the job is in float16, use bfloat16 or float32. Clip the gradients. With DeepSpeed 0.14.0, move to 0.14.3 and try without overlap_comm.
    source: https://github.com/hiyouga/LlamaFactory/issues/5627
  library-version:
    kind: mismatched builds
    places: [machine]
    role: vague
    guess: true
    match: ["cannot import name '*' from '{torch|transformers|accelerate|diffusers|deepspeed|peft|mindspore|huggingface_hub|triton|vllm|optimum}*", "module '{transformers|accelerate|diffusers|deepspeed}*' has no attribute", "module '{vllm|triton|torch.distributed|torch.library|torch.compiler|torch.amp|torch._|torch.utils}*has no attribute", "No module named '{transformers|diffusers|vllm|deepspeed|accelerate|torchvision}.*", "does not recognize this architecture", "deprecation tuple*should be removed", "cannot import name '{Ascend|NPU|HPU|Gaudi|Habana}*", "{TrainingArguments|Trainer|SFTTrainer|SFTConfig|DPOTrainer|LoraConfig|Accelerator|EngineArgs}.__init__() got an unexpected keyword"]
    cause: One package expects a name that this version of another does not have. Vendors pin older releases of torch and transformers than pip chooses.
    check: Run `python -m pip check`. The traceback names both packages.
    fix: Install the versions that your vendor lists together.
    source: https://github.com/huggingface/optimum-habana/issues/1372
  python-version:
    kind: mismatched builds
    places: [machine]
    role: vague
    guess: true
    match: ["requires a different Python", "versions that require a different python version", "Python version mismatch", "unsupported operand type(s) for *: '{type|NoneType}' and '{type|NoneType}'", "'type' object is not subscriptable", "Environment_Error_Incorrect_Python_Version"]
    cause: This Python's version is too old or too new for a package. Vendors build wheels for only a few versions.
    check: Compare `python -V` with the versions that the vendor lists.
    fix: Create the environment with one of those versions.
    source: https://github.com/Ascend/pytorch/issues/38
  cache-memory:
    kind: memory
    places: [script, machine]
    match: ["No available memory for the cache blocks", "larger than the {available KV cache|maximum number of tokens that can be stored}", "Free memory on device*less than desired", "To serve at least one request with"]
    cause: The card has too little memory for vLLM's weights and key-value cache. Another process may be holding part of it.
    check: Run the card's status tool before the server starts.
    fix: Lower --max-model-len, set --gpu-memory-utilization to the share that is free, or use more cards.
    source: https://github.com/vllm-project/vllm-ascend/issues/9099
  quantization:
    kind: dtype
    places: [unknown]
    role: vague
    guess: true
    match: ["quantization*{is currently not supported|is not supported}", "Unknown quantization method", "--quantization*invalid choice", "No GPU*needed for*quantization", "GPU is required to {quantize|run}"]
    cause: The checkpoint's quantized format is not supported on this card, or by this release. The kernels of AWQ, GPTQ and bitsandbytes were written for CUDA.
    check: Read quantization_config in the model's config.json, and the formats that the vendor lists.
    fix: Use the unquantized checkpoint, or one made with the vendor's own tool.
    source: https://github.com/vllm-project/vllm-ascend/issues/902
  autocast-device:
    kind: device selection
    places: [script]
    match: ["unsupported autocast device_type"]
    cause: "`torch.autocast` takes a device's type with no index, and knows a vendor's type only once the plugin is loaded."
    check: The message has the value that it was given.
    fix: Pass `device.type`, after importing the plugin.
    source: "torch 2.13: torch/amp/autocast_mode.py"
  generator-device:
    kind: operator fallback
    places: [script]
    match: ["is not supported for torch.Generator"]
    cause: This version of torch cannot make a random generator on this device.
    check: Look for `torch.Generator(device=...)`, which libraries call when given a seed.
    fix: Create the generator on the CPU and move its random numbers to the card, or use the vendor's port of the library.
    source: https://github.com/HabanaAI/vllm-fork/issues/183
  kubernetes-device:
    kind: container
    places: [container, machine]
    guess: true
    even_as_warning: true
    match: ["Insufficient {nvidia.com|habana.ai|huawei.com}"]
    cause: No Kubernetes node offers a free card. All are in use, or the vendor's device plugin is not running.
    check: "`kubectl describe node` lists the cards under Allocatable."
    fix: Repair the device plugin and the node's container runtime, or ask for fewer cards.
    source: https://github.com/NVIDIA/k8s-device-plugin/issues/33
  driver-build:
    kind: old driver
    places: [kernel driver]
    guess: true
    match: ["Bad return status for module build", "Missing*kernel headers", "kernel headers for kernel*cannot be found", "modprobe*could not insert '{nvidia|habanalabs|drv_}*", "{dkms|driver}*install failed"]
    cause: A driver's kernel module did not build or load. The kernel's headers are missing, or this driver does not support this kernel.
    check: Run `dkms status`, and read the make.log that the message names. Compare `uname -r` with the kernels that the vendor lists.
    fix: Install the running kernel's headers, or a kernel that the driver supports.
    source: https://github.com/xanmod/linux/issues/46
  not-found-card:
    kind: device selection
    places: [machine]
    role: vague
    guess: true
    even_as_warning: true
    match: ["torch.{cuda|hpu|npu}.is_available() {is|returns|returned|=|==|:} False", "Setting accelerator to CPU", "No supported gpu backend found", "CUDAAccelerator can not run", "Cannot access accelerator device"]
    cause: PyTorch does not see the card. The driver, the container's devices, the build of torch, the plugin or a visibility variable may be at fault.
    check: "`labutils doctor` shows which layer fails."
    fix: Fix the first layer that the doctor shows as failed.
    source: https://github.com/deepspeedai/DeepSpeed/issues/5553
  view-of-strided:
    kind: api
    places: [script]
    proven: ["view size is not compatible with input tensor's size and stride"]
    cause: "`.view()` was called on a tensor that is not contiguous. On another card, an operator may return different strides than it does on CUDA."
    check: Print `tensor.is_contiguous()` on that line.
    fix: Use `.reshape()`.
    source: "Run with torch 2.13.0 on the CPU"
  no-allocator-interface:
    kind: api
    places: [script, plugin]
    proven: ["is not a DeviceAllocator"]
    cause: This plugin lacks the allocator interface that the memory calls of `torch.accelerator`, such as empty_cache(), need.
    check: Look for `torch.accelerator` in the last frames.
    fix: Skip that call on this device, or use the plugin's own function.
    source: https://github.com/vllm-project/vllm-gaudi/pull/1430
  model-unknown:
    kind: mismatched builds
    places: [machine]
    guess: true
    match: ["does not recognize this architecture", "Model architectures*{are not supported|failed to be inspected}", "Unrecognized {configuration class|model in|processing class}", "Tokenizer class*does not exist", "`rope_scaling` must be a dictionary", "did not match any variant of untagged enum", "is already used by a Transformers config"]
    cause: The model is newer than this version of transformers, vLLM or the vendor's port, or was saved by another version. Vendors pin older releases.
    check: Compare transformers_version in the model's config.json with the installed one.
    fix: Upgrade to a release of the port that lists the model.
    source: "transformers and vLLM: their own messages"
  unknown-option:
    kind: mismatched builds
    places: [script, machine]
    guess: true
    match: ["remaining_argv: ['--*", "not used by the HfArgumentParser", "{vllm|api_server.py|launch_server.py}*error: unrecognized arguments"]
    cause: This release of the launcher does not know an option. The option belongs to another release, or to a vendor's port that is not in use.
    check: The message lists the options. Compare them with `--help`.
    fix: Leave them out, or use the release or the vendor's script that they were written for.
    source: https://github.com/modelscope/ms-swift/issues/8115
  model-not-found:
    kind: data
    places: [script, machine]
    guess: true
    match: ["We couldn't connect to 'http*", "outgoing traffic has been disabled", "{trying to|Cannot} access {a |}gated repo", "Repo id must {be in the form|use}", "is not a local folder and is not a valid model", "does not appear to have a file named", "Error while deserializing header", "Could not locate the {configuration|modeling|tokenization}_*", "Can't load {tokenizer|the configuration|the model} {for|of}", "no file named {pytorch_model|model.safetensors}*"]
    cause: The model's files cannot be loaded. The path is wrong or not mounted, the hub cannot be reached or needs a login, or the download is incomplete.
    check: Run `ls` on the model's folder, in the same container.
    fix: Correct the path, or download the files again, with a login or a mirror if necessary.
    source: "transformers, huggingface_hub and safetensors: their own messages"
  weights-differ:
    kind: checkpoint
    places: [script]
    guess: true
    match: ["Error(s) in loading state_dict", "size mismatch for", "weights were not initialized from checkpoint", "KeyError: '{model.|layers.|language_model.|visual.}*{weight|bias|scale|offset}*", "There is no module or parameter named", "Attempted to load weight", "KeyError: {'|}{lm_head|decoder.layers|transformer.h|vision_tower|mtp}.*{weight|bias|scale|offset}*", "KeyError: '*.{layers|blocks|experts}.#.*"]
    cause: The checkpoint's weights do not fit the model that was built. Its settings or its quantization differ, or this release gives the weights different names.
    check: Compare the name in the message with the checkpoint's keys, and read quantization_config in config.json.
    fix: Load it with the settings, the quantization option and the release that it was made for.
    source: "torch and vLLM: their own messages"
  too-few-cards:
    kind: device selection
    places: [script, machine]
    guess: true
    match: ["number of required*exceeds the total number of available", "World size*larger than the number of available", "local rank*is out of bounds", "{cluster|node} has no*available", "{world_size|world size|parallel size}*number of {visible|available} {devices|GPUs|NPUs|HPUs}", "Total available*less than total desired", "Not enough resources, required", "resource request*cannot fit", "No available node types can fulfill"]
    cause: The job asks for more cards than it can see. Too few are visible, or the launcher does not count this kind of card. Ray does not count other cards as GPUs.
    check: Compare the parallel sizes with the device count, and with `ray status` if Ray starts the ranks.
    fix: Lower the parallel size, or make the cards visible to the launcher. With Ray, register them and ask for them by their own name.
    source: "vLLM and verl: their own messages; https://github.com/modelscope/twinkle/pull/4"
  parallel-size:
    kind: collectives
    places: [script]
    guess: true
    match: ["{must be|is not|should be} divisible by*{parallel|world|tp_size|tp size}*", "AssertionError: # is not divisible by #"]
    cause: A size of the model, such as its number of heads, cannot be split evenly over this many ranks.
    check: The message has both numbers.
    fix: Choose a parallel size that divides the model's size evenly.
    source: "vLLM and Megatron: their own messages"
  slow-start:
    kind: collectives
    places: [unknown]
    role: follow-on
    match: ["Timed out waiting for engine*"]
    cause: A worker did not report in time. It failed, or it was still loading weights or compiling.
    check: Read the worker's own log.
    fix: Fix its error. If it was only slow, increase the timeout.
    source: "vLLM: its own message"
  host-limit:
    kind: container
    places: [container, machine]
    guess: true
    match: ["can't start new thread", "Too many open files", "pthread_create failed", "Thread creation failed"]
    cause: The process is at a limit on threads or open files, which containers often set low.
    check: Run `ulimit -a` in the same container.
    fix: Increase the limit, or use fewer workers and a lower OMP_NUM_THREADS.
    source: "mindspore-ai/docs: docs/mindspore/source_en/faq"
