# Errors of CUDA, NCCL and NVIDIA's containers. explain/rules.py describes the fields.

sources:
  - &header "CUDA Toolkit 13.0: the cudaError values in include/driver_types.h"
  - &init "torch 2.14: torch/cuda/__init__.py and libc10_cuda.so"
  - &compatibility https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
  - &nccl https://docs.nvidia.com/deeplearning/nccl/archives/nccl_2262/user-guide/docs/_sources/troubleshooting.rst.txt

contexts:
  cuda:
    signs: ["CUDA {error:|out of memory}", "NCCL {INFO|WARN}", "{CUBLAS|CUDNN}_STATUS_*", "NVIDIA {GeForce|RTX|A#|H#|L#}*", "NVIDIA-SMI #"]
    advice:
      - rules: [nccl-not-built]
        fix: Install a CUDA build of torch for Linux, or use the backend "gloo".
      - rules: [no-bfloat16]
        cause: The dtype bfloat16 is refused. NVIDIA's GPUs before Ampere lack it.
        fix: Use float16 with a GradScaler, or float32.

rules:
  cuda-not-built:
    kind: leftover cuda
    places: [torch build, script]
    match: ["not compiled with CUDA", "compiled without CUDA support", "has no attribute '_cuda_*", "not linked with support for cuda devices", "Cannot initialize CUDA without ATen_cuda"]
    hints: ["arguments from the 'CUDA' backend"]
    cause: The code asks for CUDA, and this build of torch has no CUDA. On another card, the code still has a `.cuda()` or "cuda", uses only a number as a device, or uses torch.compile's default backend. On an NVIDIA machine, the CPU build was installed.
    check: In such a build, `torch.version.cuda` is None. `labutils scan` finds the calls.
    fix: When porting, use one device variable, and give a device's type with its number. If a library passes only the number, upgrade torch and the plugin. On NVIDIA, install a CUDA build of torch.
    source: "https://github.com/valeoai/xmuda/issues/19; https://github.com/hiyouga/LlamaFactory/issues/7986"
  cuda-no-driver:
    kind: missing library
    places: [kernel driver, container, PCI device]
    even_as_warning: true
    match: ["Found no NVIDIA driver", "NVIDIA Driver was not detected"]
    cause: This is a CUDA build of torch, and there is no NVIDIA driver. The machine has no GPU or no driver, or a container was started without `--gpus`. On another card, the image was made for CUDA, or the code still calls `.cuda()`.
    check: "`labutils doctor` shows which card is here."
    fix: Install the driver, or start the container with `--gpus all`. On another card, use its vendor's image and port the call.
    source: *init
  cuda-driver-library:
    kind: missing library
    places: [kernel driver, container]
    match: ["{libcuda|libnvidia-ml}.so{:|.#:} cannot open", "libcuda.so cannot found", "CUDA driver is a stub library", "NVML Shared Library Not Found", "NVMLError_LibraryNotFound"]
    cause: The NVIDIA driver's library cannot be found. It comes from the host, so there is no driver, or the container has no GPU. On another card, a package made for CUDA was imported.
    check: Run `nvidia-smi` and `ldconfig -p | grep libcuda`.
    fix: Install the driver, or start the container with `--gpus all`. On another card, remove or replace that package.
    source: *header
  cuda-library:
    kind: missing library
    places: [runtime]
    match: ["{libcudart|libcublas|libcudnn|libcufft|libcurand|libcusparse|libcusolver|libcupti|libcufile|libnccl|libnvrtc|libnvJitLink|libnvToolsExt|libnvshmem|libtorch_cuda|libc10_cuda}*{: cannot open|not found in the system path}", "{could not|couldn't|cannot|unable to|failed to} {find|load|open|locate}*{libcudart|libcudnn|libcublas|libnvrtc|nvrtc64|cudnn64|cublas64|cudart64}*"]
    cause: A CUDA library cannot be found. A package was built for another CUDA version than torch's, or for CUDA while torch is a CPU or a vendor's build.
    check: Compare the number after .so with `torch.version.cuda`. The traceback names the package.
    fix: Install that package's build for your CUDA. On another card, install its CPU build or remove it.
    source: *compatibility
  cuda-mixed-libraries:
    kind: mismatched builds
    places: [runtime]
    match: ["undefined symbol: {__nvJitLink|nccl|cublas|cudnn|cuda|cupti}*", "{libcudnn|libcublas|libcusparse|libnvrtc}*undefined symbol", "cuDNN version incompatibility", "CUDNN_STATUS_{SUBLIBRARY_|}VERSION_MISMATCH", "undefined symbol: cu{Ctx|Module|Get|Launch|Mem|Tensor}*", "Loaded runtime CuDNN library*but source was compiled"]
    cause: CUDA libraries of two versions are mixed. Usually LD_LIBRARY_PATH puts the system's toolkit before the ones that came with torch.
    check: Run `echo $LD_LIBRARY_PATH` and `python -m pip check`.
    fix: Remove the toolkit's folder from LD_LIBRARY_PATH, or reinstall torch with its own nvidia-* packages.
    source: https://github.com/pytorch/pytorch/issues/111469
  cuda-driver-old:
    kind: old driver
    places: [version pairing]
    even_as_warning: true
    match: ["driver on your system is too old", "driver version is insufficient", "cudaErrorInsufficientDriver", "unsatisfied condition: cuda", "forward compatibility was attempted", "PTX was compiled with an unsupported toolchain", "API call is not supported in the installed CUDA driver"]
    cause: The host's NVIDIA driver is too old for the CUDA that this torch or image was built with.
    check: "`nvidia-smi` shows the driver's version, and the newest CUDA that it fully supports. Compare that with `torch.version.cuda`, or with the image's CUDA. CUDA 11 needs at least driver 450, CUDA 12 needs 525, and CUDA 13 needs 580. A later minor release can need more."
    fix: Update the driver on the host, or use a torch or an image that was built for an older CUDA.
    source: *compatibility
  cuda-driver-mismatch:
    kind: old driver
    places: [kernel driver]
    even_as_warning: true
    match: ["Driver/library version mismatch", "unsupported display driver / cuda driver combination", "NVRM: API mismatch"]
    cause: The version of NVIDIA's loaded kernel driver does not match its libraries. The driver was upgraded without a reboot, or an image carries its own libcuda.
    check: Compare `cat /proc/driver/nvidia/version` with the installed package.
    fix: Reboot the host. In a container, remove /usr/local/cuda/compat from LD_LIBRARY_PATH.
    source: https://github.com/NVIDIA/nvidia-container-toolkit/issues/394
  cuda-driver-unloaded:
    kind: old driver
    places: [kernel driver]
    guess: true
    match: ["couldn't communicate with the NVIDIA driver", "nvml error: driver not loaded", "NVML: Driver Not Loaded", "NVMLError_DriverNotLoaded", "Module nvidia not found"]
    cause: NVIDIA's kernel driver is not loaded. It may not have been rebuilt after a kernel upgrade, or Secure Boot may block it.
    check: Run `lsmod | grep nvidia`, `dkms status` and `dmesg` on the host.
    fix: Reinstall the driver for the running kernel, and reboot.
    source: "nvidia-smi's own message (the message's wording is unverified)"
  cuda-fabric:
    kind: old driver
    places: [kernel driver]
    even_as_warning: true
    proven: ["system not yet initialized"]
    match: ["cudaErrorSystemNotReady"]
    cause: A daemon that the driver needs is not running. On a host with NVSwitch that is the fabric manager.
    check: Run `systemctl status nvidia-fabricmanager`.
    fix: Install the nvidia-fabricmanager that has exactly the driver's version, and start it.
    source: https://github.com/gpustack/gpustack/issues/1254
  cuda-unknown:
    kind: old driver
    places: [kernel driver]
    guess: true
    even_as_warning: true
    match: ["CUDA unknown error", "CUDA driver initialization failed", "CUDA error: unknown error"]
    cause: The NVIDIA driver is in a bad state. One confirmed cause is a machine that was suspended while a CUDA program ran. The message names CUDA_VISIBLE_DEVICES, but that variable was not the cause.
    check: Did it start after a suspend? Read `dmesg`.
    fix: End the programs that use the GPU. Then run `sudo rmmod nvidia_uvm` and `sudo modprobe nvidia_uvm`, or reboot.
    source: https://github.com/pytorch/pytorch/issues/88639
  cuda-container-runtime:
    kind: container
    places: [container]
    proven: ["could not select device driver"]
    match: ["unresolvable CDI devices", "nvidia-container-{runtime|runtime-hook}*not found"]
    cause: Docker cannot give the container a GPU, because the NVIDIA Container Toolkit is not installed or not configured. `--gpus` does nothing for another card.
    check: Run `nvidia-ctk --version` on the host.
    fix: Install the toolkit, run `sudo nvidia-ctk runtime configure --runtime=docker`, and restart Docker.
    source: https://github.com/NVIDIA/nvidia-docker/issues/1034
  cuda-container-hook:
    kind: container
    places: [container, kernel driver]
    role: vague
    guess: true
    match: ["nvidia-container-cli:*error", "failed to inject CDI devices"]
    cause: NVIDIA's container hook could not pass the GPU in. The host's driver or its Container Toolkit is probably broken.
    check: Run `nvidia-smi` and `nvidia-container-cli info` on the host.
    fix: Repair the driver, or reinstall the toolkit, and restart Docker.
    source: https://github.com/NVIDIA/nvidia-container-toolkit/issues/230
  cuda-container-lost:
    kind: container
    places: [container, device nodes]
    guess: true
    match: ["Failed to initialize NVML: {Unknown Error|Insufficient Permissions}", "nvml error: {unknown error|insufficient permissions}", "GPU access blocked by the operating system"]
    cause: The container or user has no access to the GPU's device files. A running container loses this access when the host runs `systemctl daemon-reload`.
    check: See whether `nvidia-smi` works on the host, and run `ls -l /dev/nvidia*`.
    fix: Restart the container. To prevent the error in future, also pass the devices with --device, or use Docker's cgroupfs driver.
    source: https://github.com/NVIDIA/nvidia-container-toolkit/issues/1227
  cuda-architecture:
    kind: mismatched builds
    places: [torch build]
    even_as_warning: true
    match: ["no kernel image is available", "is not compatible with the current PyTorch installation", "CUDA error: invalid device function", "device kernel image is invalid", "no longer supports this GPU", "which is of {cuda|compute} capability", "CUBLAS_STATUS_ARCH_MISMATCH", "{requires|require|needs}*{compute capability|sm_#|sm#} {or|>}*", "invalid value for --gpu-architecture"]
    cause: This build of torch, or of an extension, has no kernels for this GPU's architecture (compute capability). The GPU is too new or too old for it.
    check: Compare `torch.cuda.get_device_capability()` with `torch.cuda.get_arch_list()`.
    fix: Install a build that lists it, and rebuild extensions with TORCH_CUDA_ARCH_LIST.
    source: *init
  cuda-none-visible:
    kind: device selection
    places: [visibility, container, PCI device]
    role: vague
    match: ["No CUDA GPUs are available", "no CUDA-capable device is detected", "No devices were found", "no GPUs found"]
    cause: This process can see no GPU. CUDA_VISIBLE_DEVICES hides every GPU, or the job or container was given none.
    check: Run `echo $CUDA_VISIBLE_DEVICES` and `nvidia-smi`.
    fix: Unset or correct the variable, and ask the scheduler or Docker for a GPU.
    source: *init
  cuda-device-id:
    kind: device selection
    places: [visibility, script]
    match: ["invalid device ordinal", "AssertionError: Invalid device id", "device >= 0 && device < num_gpus", "is not visible (CUDA_VISIBLE_DEVICES"]
    cause: The device index is out of range. Indices count from 0 over the visible devices, and there may be more ranks than devices.
    check: Compare `torch.cuda.device_count()` with CUDA_VISIBLE_DEVICES and the number of ranks.
    fix: Use the local rank as the index, and set CUDA_VISIBLE_DEVICES before Python starts.
    source: *header
  cuda-busy:
    kind: device selection
    places: [computation]
    match: ["busy or unavailable", "exclusive-thread device already in use"]
    cause: The GPU is busy. It is in exclusive mode, and another process holds it.
    check: Read "Compute M." and "Processes" in the output of `nvidia-smi`.
    fix: End that process, or choose another GPU.
    source: *header
  cuda-memory:
    kind: memory
    places: [script, machine]
    match: ["CUDA out of memory", "CUDA error: out of memory", "{CUBLAS|CUDNN|CUSPARSE}_STATUS_ALLOC_FAILED", "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY", "Cuda failure*out of memory"]
    cause: The GPU is out of memory. Another process may be holding part of it.
    check: "`nvidia-smi` shows the memory in use, and which processes use it."
    fix: Use a smaller batch, mixed precision or activation checkpointing. If the memory is fragmented, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.
    source: *header
  cuda-assert:
    kind: kernel fault
    places: [script]
    match: ["device-side assert triggered", "Assertion `{srcIndex <|t >= 0 &&|idx_dim >= 0|index >= -sizes|-sizes[i] <=}"]
    cause: An assertion failed in a kernel, nearly always for an index out of range, such as a label or a token id. The traceback may point to a later line.
    check: Rerun with CUDA_LAUNCH_BLOCKING=1, or run the same batch on the CPU, which names the index.
    fix: Correct the labels, or the size of the embedding or the last layer. Restart the process.
    source: *header
  cuda-illegal-access:
    kind: kernel fault
    places: [unknown]
    guess: true
    match: ["illegal memory access", "CUDA error: {misaligned address|an illegal instruction|unspecified launch failure}"]
    cause: A kernel used memory that does not belong to it. The reason may be a bad index, a tensor on another GPU, or a bug in an extension.
    check: Rerun with CUDA_LAUNCH_BLOCKING=1 to get the correct traceback.
    fix: Correct that operator's input, or rebuild the extension. Restart the process.
    source: *header
  cuda-hardware:
    kind: hardware
    places: [PCI device, kernel driver]
    guess: true
    match: ["uncorrectable {ECC|NVLink} error", "fallen off the bus", "NVRM: Xid", "GPU is lost", "Unable to determine the device handle"]
    cause: The GPU or its driver reported a fault, which may be in the hardware.
    check: Run `dmesg | grep Xid` on the host, and look up the number in NVIDIA's catalogue.
    fix: Resume on another GPU, and tell the machine's administrator.
    source: https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html
  cuda-library-call:
    kind: operator
    places: [unknown]
    role: vague
    guess: true
    match: ["{CUBLAS|CUDNN|CUSOLVER|CUSPARSE}_STATUS_{NOT_|EXECUTION|INTERNAL|INVALID|BAD|MAPPING}*", "CUFFT_INTERNAL_ERROR", "Unable to find a valid cuDNN algorithm", "unable to find an engine to execute"]
    cause: A call into cuBLAS or cuDNN failed. The GPU's memory may be nearly full, an earlier kernel may have had a bad index, or libraries of two CUDA versions are mixed.
    check: Rerun with a smaller batch and CUDA_LAUNCH_BLOCKING=1, then on the CPU.
    fix: Fix the error that these runs show. If they show none, remove any CUDA toolkit from LD_LIBRARY_PATH.
    source: https://github.com/haotian-liu/LLaVA/issues/458
  cuda-capture:
    kind: graph compilation
    places: [script]
    match: ["not permitted when stream is capturing", "previous error during capture", "cudaErrorStreamCapture*"]
    cause: Something that cannot be recorded ran during CUDA graph capture, such as `.item()` or a synchronisation.
    check: See whether the same step works without graphs.
    fix: Move it out of the captured part.
    source: *header
  cuda-toolkit-missing:
    kind: custom operator
    places: [runtime, script]
    match: ["CUDA_HOME {environment variable is not set|does not exist}", "nvcc{:|':|} {command |was |}not found", "No such file or directory: '*nvcc'", "{cuda_runtime|cuda_runtime_api|cuda|cusparse|cublas_v2}.h: No such file", "No CMAKE_CUDA_COMPILER", "CUDA_HOME*{not set|not found|is None}", "{Could not find|Cannot find|Failed to find} {nvcc|CUDA toolkit|CUDAToolkit|ptxas}", "CUDA_TOOLKIT_ROOT_DIR*not found"]
    cause: A package is compiling a custom CUDA extension, and there is no CUDA toolkit (nvcc). Such an extension cannot run on another card at all.
    check: Run `nvcc --version` and `echo $CUDA_HOME`.
    fix: On NVIDIA, install the toolkit of `torch.version.cuda`, or use a -devel image. On another card, use plain PyTorch operators or the vendor's own.
    source: "torch 2.14: torch/utils/cpp_extension.py"
  cuda-toolkit-mismatch:
    kind: custom operator
    places: [version pairing]
    match: ["The detected CUDA version*mismatches", "Unsupported gpu architecture", "unsupported GNU version", "CUDA version*does not match the version torch was compiled with", "than the {maximum|minimum} required version by CUDA"]
    cause: A custom extension cannot be compiled, because the version of the CUDA toolkit does not match torch's, the GPU or the C++ compiler.
    check: Compare `nvcc --version` with `torch.version.cuda`.
    fix: Set CUDA_HOME to a toolkit of torch's CUDA version, and use a gcc that the toolkit supports.
    source: "torch 2.14: torch/utils/cpp_extension.py"
  cuda-only-package:
    kind: leftover cuda
    places: [script, machine]
    role: vague
    guess: true
    match:
      - "nvidia-smi*executable file not found"
      - "{flash_attn|flash-attn}*{seems to be not installed|not found in your environment}"
      - "not found in your environment: flash_attn"
      - "No module named '{flash_attn|apex|amp_C|xformers|bitsandbytes|cupy|pynvml|fused_layer_norm_cuda|transformer_engine}*"
      - "{FlashAttention|flash_attn|Flash Attention|bitsandbytes|xformers}*{only supports|not available|not installed|requires CUDA|CUDA is required}"
      - "CUDA {Setup failed|is required}"
      - "compiled without GPU support"
      - "No such file or directory: 'nvidia-smi'"
      - "nvidia-smi: {command |}not found"
    cause: The code needs a package or tool that is made for CUDA, and it is missing or cannot use this device.
    check: "`labutils scan` lists such imports."
    fix: On another card use PyTorch's own operator, such as scaled_dot_product_attention, or the vendor's. On NVIDIA, install it.
    source: https://github.com/Dao-AILab/flash-attention/issues/1781
  nccl-not-built:
    kind: collectives
    places: [script, machine]
    guess: true
    match: ["{doesn't|does not} have NCCL built in", "ProcessGroupNCCL is only supported with GPUs"]
    cause: The process group asks for the backend nccl, which is NVIDIA's, and this torch has none. The name is probably hard-coded in the script, or chosen by a library that did not notice the card.
    check: Search for "nccl" in the script and its configuration.
    fix: Use the backend "hccl" on a Gaudi or an Ascend, after importing the plugin, and "gloo" on the CPU.
    source: https://github.com/deepspeedai/DeepSpeed/issues/7312
  nccl-same-gpu:
    kind: device selection
    places: [script]
    match: ["Duplicate GPU detected"]
    cause: Two ranks use the same GPU.
    check: Print `torch.cuda.current_device()` on each rank.
    fix: Call `torch.cuda.set_device(local_rank)` before the first collective, and start one rank for each GPU.
    source: *nccl
  nccl-network:
    kind: collectives
    places: [machine]
    guess: true
    match: ["no socket interface found", "socketStartConnect*failed", "NCCL WARN {Connect to|NET/|socket}*", "ibv_{reg_mr|create_qp|create_cq|modify_qp}*failed"]
    cause: NCCL cannot use the network between the hosts. It may have chosen the wrong interface, or lack locked memory for InfiniBand.
    check: Set NCCL_DEBUG=INFO to see the interface. `ulimit -l` shows the limit on locked memory.
    fix: Set NCCL_SOCKET_IFNAME, and start containers with `--net=host --ulimit memlock=-1`.
    source: *nccl
  nccl-failed:
    kind: collectives
    places: [unknown]
    role: follow-on
    guess: true
    match: ["NCCL error", "nccl{System|Internal|UnhandledCuda|Remote}Error", "ncclInvalid{Usage|Argument}"]
    cause: An NCCL collective call failed. Another rank may have failed first. If none did, a container may have too little shared memory, or the network interface may be wrong.
    check: Rerun with NCCL_DEBUG=WARN, which prints the reason.
    fix: Start containers with `--ipc=host`, and set NCCL_SOCKET_IFNAME for a job on several hosts.
    source: *nccl
  cuda-call:
    kind: operator
    places: [unknown]
    role: vague
    last_resort: true
    guess: true
    even_as_warning: true
    match: ["CUDA error:", "CUDA initialization:", "cuda runtime error (#)", "CUDA_ERROR_*", "THCudaCheck FAIL", "{CUDA driver|cuDNN|nvrtc|cuFFT|cusolver|CUDA failure} error", "Triton Error [CUDA]", "NVMLError*", "Failed to initialize NVML", "cudaGetDeviceCount*{failed|error}"]
    cause: A call into CUDA failed. Kernels run asynchronously, so the traceback may point to a later line.
    check: Rerun with CUDA_LAUNCH_BLOCKING=1.
    fix: If it fails before the first step, run `labutils doctor --require cuda`.
    source: *header
