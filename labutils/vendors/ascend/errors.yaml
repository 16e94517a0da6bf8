# Errors of torch_npu, CANN and Huawei's HCCL. explain/rules.py describes the fields.
# CANN's lettered codes and their titles, such as Not_Supported_Shape, are from the `titles` source.

sources:
  - &codes "Ascend/pytorch: torch_npu/csrc/core/npu/NPUErrorCodes.h"
  - &faq "Ascend/pytorch: docs/zh/installation_guide/faq.md"
  - &cases "Ascend/pytorch: docs/zh/user_guide/troubleshooting/troubleshooting_cases"
  - &titles "hicann/runtime: src/dfx/error_manager/error_code.json"
  - &hccl "hicann/hccl: docs/zh/user_guide/fault_diagnosis"

# How CANN spells an operator and a dtype.
operators:
  call: '\b(?P<call>aclnn(?P<name>[A-Z]\w{1,60}?))(?:GetWorkspaceSize)?\b'
  additions: '^Inplace|(V\d|Impl|Tensor|Scalar|Int|With|Dim|Self|Out|Default|s)$'
  other_names: {batchmatmul: bmm, cast: _to_copy, reducesum: sum, softmax: _softmax, logsoftmax: _log_softmax, layernorm: native_layer_norm, batchnorm: native_batch_norm, groupnorm: native_group_norm, swhere: where}
  unlisted: >-
    PyTorch has no operator of that name, so it is probably a fused one that a library calls. Those
    take only certain shapes and dtypes, which differ by chip and by release of CANN.
  dtype: '\b(?:for|type|dtype|got)\W{1,3}DT_(\w+)'
  dtypes: {float: float32, float16: float16, bfloat16: bfloat16, bf16: bfloat16, double: float64, int8: int8, int16: int16, int32: int32, int64: int64, uint8: uint8, uint16: uint16, uint32: uint32, uint64: uint64, bool: bool, complex64: complex64, complex128: complex128, float8_e4m3fn: float8_e4m3fn, float8_e5m2: float8_e5m2}

contexts:
  npu:
    signs: ["ascend{|#*}", "CANN", "torch_npu", "torch.npu", "npu:#", "npu._*", "{on|to|for|during} npu", "NPU {function|out of|error}", "aclnn*", "[FUNC:", "ERR# {PTA|OPS|DIST|GRAPH|UNKNOWN}"]
    advice:
      - rules: [cuda-not-built, cuda-no-driver, cuda-driver-library, cuda-library, cuda-none-visible, cuda-toolkit-missing, cuda-only-package, any-cuda-assumed, any-cuda-package]
        places: [script, machine]
        cause: The code, or a package that it uses, asks for CUDA, and this job runs on an Ascend.
        check: The last frames of the traceback name the package. `labutils scan` finds such calls in your own code.
        fix: Use the Ascend as the device there. If a package makes the call, turn that feature off, or use the package's CPU build or its Ascend port.
      - rules: [nccl-not-built, wrong-backend]
        places: [script, machine]
        cause: The process group's backend is not right for an Ascend. It is nccl, or hccl is not registered, or the tensor is on the CPU.
        fix: Import torch_npu, use the backend "hccl", and move the tensor to the card.
      - rules: [no-bfloat16]
        cause: The dtype bfloat16 is refused. The first Ascend 910 and the 310P lack it. On a later chip, the library did not find the card.
        fix: If the chip has bfloat16, import torch_npu first and upgrade the library. Otherwise use float16 with a GradScaler, or float32.
      - rules: [no-triton]
        fix: Uninstall both triton and triton-ascend, and install the triton-ascend that the library names.
      - rules: [autoload-failed]
        cause: torch_npu failed to load, or is not installed. An error above this one may say why. CANN is usually missing, or its set_env.sh was not sourced.
      - rules: [missing-library, any-library]
        fix: If the library is CANN's, source CANN's set_env.sh before Python starts. Otherwise install it, or add its folder to LD_LIBRARY_PATH.
  ascend-graph-mode-off:
    signs: ["enforce_eager{=|':} True"]
    advice:
      - rules: [ascend-float64, ascend-kernel-fault, ascend-arguments, ascend-operator, ascend-call, ascend-graph]
        check: Rerun with ASCEND_LAUNCH_BLOCKING=1 to get the correct traceback, print the shapes and dtypes on that line, and read the first ERROR under ~/ascend/log/debug/plog.
      - rules: [ascend-graph]
        cause: Graph mode is off, so CANN failed on one operator that it compiles at run time, such as Conv3D.
        fix: Try `torch.npu.set_compile_mode(jit_compile=False)` and `torch.npu.config.allow_internal_format = False`.

rules:
  ascend-driver-library:
    kind: container
    places: [container, kernel driver]
    guess: true
    match: ["{libascend_hal|libdrvdsmi_host|libdcmi|libc_sec|libdrvdsmi}.so{:|.#:} cannot open", "{libascend_hal|libdcmi}.so*not found"]
    cause: The Ascend driver's libraries cannot be found. They are installed on the host, so a container was probably started without the driver's folder mounted.
    check: Run `ls /usr/local/Ascend/driver/lib64/driver`, and look for that folder in LD_LIBRARY_PATH.
    fix: Mount the host's /usr/local/Ascend/driver at the same path, read-only, and pass the /dev/davinci* devices. Add the driver's folders lib64/driver and lib64/common to LD_LIBRARY_PATH. Turning autoload off only hides the error.
    source: https://github.com/vllm-project/vllm-ascend/issues/1440
  cann-library:
    kind: missing library
    places: [runtime]
    proven: ["libhccl.so: cannot open"]
    match:
      - "/Ascend/{ascend-toolkit|cann}*cannot open shared object"
      - "{libhccl|libhcomm|libascendcl|libacl_op_compiler|libacl_rt|libacl_tdt_channel|libge_runner|libge_common|libge_executor|libgraph|libopapi|libnnopbase|libmsprofiler|libprofapi|libcann_kb|liberror_manager|libascendalog|libhcom_graph_adaptor}.so{:|.#:} cannot open"
    hints: ["lib{ge|acl|aicpu}_*.so: cannot open"]
    cause: CANN's libraries cannot be found. Its set_env.sh was not sourced before Python started, or CANN's full toolkit is not installed, or it is not the release that the framework was built for.
    check: See whether `echo $ASCEND_HOME_PATH` prints a folder, and whether `ls /usr/local/Ascend/*/set_env.sh` finds a file.
    fix: Install CANN if it is missing. Run `source /usr/local/Ascend/ascend-toolkit/set_env.sh`, then start Python or Jupyter again. If the machine has no Ascend, run `pip uninstall torch-npu`, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0.
    source: *faq
  cann-not-sourced:
    kind: missing library
    places: [runtime]
    match:
      - "Please {source|run}*set_env.sh"
      - "{atc|msprof|ccec}: command not found"
      - "No module named '{tbe|te|te_fusion|acl|topi|hccl|op_test_frame|auto_tune|opc_tool}{'|.}"
      - 'No module named "{tbe|te|te_fusion|acl}"'
      - "{ASCEND_OPP_PATH|ASCEND_HOME_PATH|ASCEND_TOOLKIT_HOME}*{is not set|does not exist}"
      - "KeyError: 'ASCEND_{HOME_PATH|TOOLKIT_HOME|OPP_PATH}'"
      - "run 'source set_env.sh'"
    hints: ["set_env.sh: No such file"]
    cause: CANN's environment is not set up. Its set_env.sh was not sourced, or PYTHONPATH was overwritten afterwards, so CANN's own folders and Python modules are not found.
    check: "`echo $ASCEND_HOME_PATH $PYTHONPATH` should name CANN's folders."
    fix: Run `source /usr/local/Ascend/ascend-toolkit/set_env.sh` in the job itself, and add to PYTHONPATH without replacing it.
    source: "torch-npu 2.13: _init/registry/registry_manager.py; https://github.com/Ascend/pytorch/issues/29"
  nnal-library:
    kind: missing library
    places: [runtime]
    match: ["{libatb|libasdops|libmki|liblcal}.so: cannot open"]
    cause: The ATB library cannot be found. It is in CANN's separate NNAL package, which has a set_env.sh of its own.
    check: Run `ls /usr/local/Ascend/nnal/atb/set_env.sh`.
    fix: Install the NNAL package of your CANN's release, and run `source /usr/local/Ascend/nnal/atb/set_env.sh`.
    source: "vllm-project/vllm-ascend: docs/source/faqs.md"
  cann-python-packages:
    kind: missing library
    places: [runtime]
    guess: true
    match: ["Failed to import Python module *No module named '{decorator|scipy|sympy|psutil|attr|numpy|google}*", "[Init][Env]init env failed", "No module named '{decorator|attr|absl|cloudpickle|ml_dtypes|synr}'"]
    cause: A Python package is missing or broken. On an Ascend it is probably one that CANN's operator compiler imports (decorator, sympy, scipy, attrs, psutil), or NumPy 2 is installed.
    check: Source set_env.sh, and run `python -c 'import tbe'`. Its error names the package.
    fix: Use pip to install decorator, sympy, scipy, attrs, psutil, absl-py, protobuf and 'numpy<2'.
    source: https://github.com/Ascend/pytorch/issues/7
  torch-npu-missing:
    kind: missing library
    places: [plugin, script]
    match: ["No module named 'torch_npu'", "'torch_npu' is not defined"]
    cause: The plugin torch_npu is not installed in this Python environment, or was never imported.
    check: Run `python -m pip show torch torch-npu`.
    fix: Install the torch-npu of your torch's release and your CANN, and `import torch_npu`. If the machine has no Ascend, use `labutils rehearse --as npu`.
    source: "Ascend/pytorch: README.md and COMPATIBILITY.en.md"
  torch-npu-source-tree:
    kind: mismatched builds
    places: [plugin, script]
    guess: true
    match: ["No module named {'|}torch_npu._C"]
    cause: Python found torch_npu's source folder, which has no compiled part, in place of the installed package.
    check: Run `ls torch_npu` in the working folder.
    fix: Run from another folder. If that does not help, reinstall the torch-npu wheel for this Python.
    source: *faq
  torch-npu-not-loaded:
    kind: missing library
    places: [plugin, script]
    match: ["at start of device string: npu", "not linked with support for npu devices", "Torch not compiled with NPU enabled", "No module named 'torch.npu'", "module 'torch' has no attribute 'npu'", "'Tensor' object has no attribute 'npu'"]
    hints: ["has no attribute 'npu'"]
    cause: PyTorch does not know the device npu, because the plugin torch_npu is not loaded. It is not installed, or autoload is off, or this release is too old to have autoload.
    check: Run `python -c 'import torch_npu'` and `echo $TORCH_DEVICE_BACKEND_AUTOLOAD`.
    fix: Put `import torch_npu` after `import torch`, and fix any error that it raises.
    source: "Run with torch-npu 2.13.0 and TORCH_DEVICE_BACKEND_AUTOLOAD=0"
  torch-npu-on-cuda-build:
    kind: mismatched builds
    places: [torch build]
    proven: ["Two accelerators cannot be used at the same time*cuda"]
    hints: ["Two accelerators cannot be used at the same time"]
    cause: torch_npu refuses a CUDA build of torch. pip has probably replaced the CPU build, which Ascend needs.
    check: Run `python -m pip show torch`.
    fix: Reinstall the same release of torch from PyTorch's CPU index, and install later packages with --no-deps or a constraints file.
    source: "torch-npu 2.13: __init__.py"
  torch-npu-loaded-twice:
    kind: mismatched builds
    places: [plugin, script]
    guess: true
    refines: [torch-npu-on-cuda-build]
    match: ["Two accelerators cannot be used*npu and npu"]
    cause: torch_npu tried to register its device twice. PyTorch had already loaded it, or its first import failed halfway.
    check: Run `python -c 'import torch, torch_npu'` in a new process, and read its first error.
    fix: Import torch and torch_npu before any package that builds on them, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0.
    source: https://github.com/allenai/open-instruct/pull/1781
  ascend-driver-old:
    kind: old driver
    places: [version pairing]
    guess: true
    match: ["undefined symbol: {hal|drv|dcmi_}*", "E30006", "Failed to verify the OPP", "hdk version is too low", "upgrade the {HDK|driver to}", "current {HDK|driver version does not support}", "is too old or does not match CANN", "{driver|firmware} version*{does not match|not compatible|too low|too old}*CANN", "EE1015", "E30009"]
    cause: The host's Ascend driver and firmware are probably too old for this CANN, or this chip lacks the feature.
    check: Compare `cat /usr/local/Ascend/driver/version.info` with the drivers that your CANN's release notes list.
    fix: Upgrade the driver and firmware on the host, or use an image with an older CANN.
    source: https://github.com/vllm-project/vllm-ascend/issues/5468
  torch-npu-mismatch:
    kind: mismatched builds
    places: [version pairing]
    match:
      - "{torch_npu|libop_plugin}*undefined symbol"
      - "undefined symbol: {Msprof|acl|Hccl}*"
    hints: ["/Ascend/*undefined symbol"]
    cause: The versions of torch, torch_npu and CANN do not match, so one lacks a symbol that another needs. If the symbol's name contains c10, at or torch, it belongs to torch. Any other symbol belongs to CANN.
    check: "`labutils doctor` compares the three versions."
    fix: Install the torch of the same x.y.z as torch-npu, and the torch-npu whose .postN is listed for your CANN.
    source: https://github.com/sgl-project/sglang/issues/28628
  torch-npu-old:
    kind: mismatched builds
    places: [plugin, script]
    guess: true
    match: ["module '{torch_npu|torch.npu}*has no attribute", "cannot import name*from 'torch_npu", "No module named 'torch_npu.*.*", "npu_*() {got an unexpected|expected at most|is missing value}", "npu::*{Unknown keyword argument|expected at most|is missing value}", "'_OpNamespace' '{npu|atb}' object has no attribute"]
    cause: This version of torch_npu has no such name. The code was written for another release, or a name in torch.cuda was renamed although the Ascend has no equivalent.
    check: Run `python -m pip show torch-npu`, and run `labutils scan` on your own code.
    fix: Install the torch-npu and CANN that the library asks for, or replace the call.
    source: https://github.com/vllm-project/vllm-ascend/issues/340
  cann-operator-package:
    kind: missing library
    places: [runtime, script]
    reads_operator: true
    proven: ["Cannot find bin of op"]
    match:
      - "Cannot find {bin of|binary for} op"
      - "opp_kernel package"
      - "does not has any binary"
      - "Parse dynamic kernel config fail"
    hints: ["binary_info_config.json"]
    cause: CANN has no prebuilt kernel for this operator. Its operator package (kernels, or ops) is missing or is for another chip, or the operator lacks this dtype.
    check: The folder $ASCEND_OPP_PATH/built-in/op_impl/ai_core/tbe/kernel should have a subfolder for your chip.
    fix: Install the package for your chip and CANN release, such as Ascend-cann-910b-ops (before 8.5, Ascend-cann-kernels-910b). If it is there, change the dtype.
    source: "Ascend/pytorch: docs/zh/user_guide/troubleshooting/troubleshooting_cases/operator_called_error.md"
  cann-operator-too-new:
    kind: mismatched builds
    places: [version pairing, runtime]
    reads_operator: true
    guess: true
    match: ["not in libopapi.so", "libopapi.so not found"]
    cause: The operator is not in CANN's library. Either CANN's version is older than the framework or the library needs, its operator package is missing, or a custom operator was not built.
    check: "`labutils doctor` shows CANN's release and its operator package."
    fix: Install the CANN and operator package that match your framework, and rebuild the library's custom operators.
    source: https://github.com/vllm-project/vllm-ascend/issues/9258
  ascend-float64:
    kind: dtype
    places: [script]
    reads_operator: true
    match: ["{not implemented for|not support|not supported|unsupported} DT_DOUBLE", "{dtype|type} DT_DOUBLE*not support*"]
    cause: A float64 (double) tensor reached an Ascend operator that does not support that dtype. It often comes from NumPy, or from a library's own frequency tables.
    check: Rerun without graph mode and with ASCEND_LAUNCH_BLOCKING=1, and print the dtypes on the line that fails.
    fix: Use float32 there, with `.float()` before the tensor goes to the device.
    source: https://github.com/huggingface/diffusers/issues/10428
  ascend-bfloat16:
    kind: dtype
    places: [script]
    reads_operator: true
    match: ["{not implemented for|not support|unsupported} DT_{BFLOAT16|BF16}", "DT_{BFLOAT16|BF16} {is |}not support*"]
    cause: This chip or operator does not support the dtype bfloat16. The first Ascend 910 (also named 910B, with no digit after it) and the 310P do not support it at all.
    check: Call `torch.npu.is_bf16_supported()`.
    fix: Use float16 with a GradScaler, or float32. Convert a bfloat16 checkpoint on the CPU.
    source: https://github.com/hiyouga/LlamaFactory/issues/7522
  ascend-dtype:
    kind: dtype
    places: [script]
    reads_operator: true
    guess: false
    role: vague
    match: ["not implemented for DT_*", "dtype support list", "data type DT_*not supported"]
    hints: ["{dtype|data type}*DT_*not support*", "Not_Supported_Data_Type", "Invalid_Input_Dtype", "EZ0007", "{OP|op}[*has incorrect dtype", "In op[*{dtype|data type} of*should be"]
    cause: An Ascend operator does not support the dtype of one of its arguments.
    check: The message lists the dtypes that the operator takes.
    fix: Cast to one of them around that operator, load the model in such a dtype, or run that step on the CPU.
    source: *cases
  ascend-double-cast:
    kind: dtype
    places: [script]
    role: warning
    proven: ["do not support double dtype"]
    cause: A cast to the dtype float64 (double) on the Ascend gave float32.
    check: Look for `.double()` and `torch.float64`.
    fix: Ignore it if float32 is enough. Otherwise compute that part on the CPU.
    source: "Ascend/pytorch: torch_npu/csrc/aten/common/ToKernelNpu.cpp"
  ascend-sharded-cast:
    kind: dtype
    places: [script]
    refines: [no-sharding-rule]
    proven: ["npu_dtype_cast*does not have a sharding strategy"]
    cause: The model was cast to another dtype after FSDP2 had sharded it. torch_npu casts with an operator of its own, which has no rule for sharded tensors (DTensor).
    check: Look for `.to(dtype)` or `.float()` after the sharding. Accelerate's `prepare` casts to float32.
    fix: Cast the model before it is sharded, or load it in that dtype.
    source: https://github.com/modelscope/ms-swift/pull/7870
  ascend-cast-across-cards:
    kind: device selection
    places: [script]
    refines: [mixed-devices]
    match: ["found at least two devices, npu:# and npu:#*npu_dtype_cast"]
    cause: One copy both changed a tensor's dtype and moved it between two cards, which this torch_npu cannot do. It happens when weights load onto card 0 and the model is spread over several cards.
    check: Compare the dtype and the device of the loaded weights with those of the model's parameter.
    fix: Load the weights onto the CPU first, or cast them before the copy. One report says that a newer torch-npu can do this copy.
    source: https://github.com/hiyouga/LlamaFactory/issues/9154
  ascend-fallback:
    kind: operator fallback
    places: [script]
    role: warning
    match: ["not currently supported on the NPU backend", "npu_cpu_fallback"]
    cause: The operator has no Ascend kernel, so it falls back to the CPU. The result is right, but slow.
    check: Profile a step to see what the copies cost. TORCH_NPU_FALLBACK_CPU_DISABLE=1 makes it an error, with a traceback.
    fix: Replace the operator with supported ones if it is in the training loop.
    source: *cases
  ascend-unsupported:
    kind: operator fallback
    places: [unknown]
    role: vague
    match: ["ERR0{0|1|2|3}007", "EZ3002", "is not found in this op store", "ProcessGroupHCCL does not support", "_copy_from_and_resize now only support", "EZ3003", "No supported Ops kernel and engine", "EE100{5|6}", "EH00{06|11}", "EL0014", "EZ9010", "Unsupported_Operator", "Not_Supported(E*", "EZ0501", "EE1016"]
    cause: The operator or feature is not supported on the Ascend.
    check: Look it up in your framework's list of supported operators.
    fix: Replace it with supported operators, or run that step on the CPU.
    source: *cases
  ascend-memory:
    kind: memory
    places: [script, machine]
    match: ["NPU out of memory", "EL0004", "Memory_Allocation_Failure", "memory on the device is exhausted", "Failed to apply for memory", "EI0011"]
    hints: ["EI0007"]
    cause: The Ascend is out of memory. Another process may be holding part of it.
    check: "`npu-smi info` shows the card's memory (HBM) in use, and which processes use it."
    fix: Use a smaller batch or activation checkpointing, or free the card. If the memory is fragmented, set PYTORCH_NPU_ALLOC_CONF=expandable_segments:True.
    source: "vllm-project/vllm-ascend: docs/source/faqs.md"
  ascend-no-context:
    kind: device selection
    places: [script, machine]
    role: vague
    match: ["The context is empty", "context pointer null", "EE1010"]
    cause: A new process or thread used the Ascend without setting a device, so it has no context. If there is an earlier error, this one is only its result.
    check: Is the failing call in a thread, a callback or a forked worker?
    fix: Call `torch.npu.set_device(index)` at the start of that thread or process.
    source: https://github.com/lm-sys/FastChat/issues/2843
  ascend-device-id:
    kind: device selection
    places: [visibility, script]
    match: ["set ASCEND_RT_VISIBLE_DEVICES*error", "Set device failed, invalid device", "Invalid device ID.*Check whether", "EL0002"]
    cause: The device id is invalid or out of range. Ids count from 0 over the visible devices, so numbers copied from npu-smi or /dev/davinciN into ASCEND_RT_VISIBLE_DEVICES may not exist, and a rank may be left with no device.
    check: Compare the number of devices that the framework counts with ASCEND_RT_VISIBLE_DEVICES and the number of ranks.
    fix: List runtime ids from 0, in ascending order, and start no more ranks than there are devices.
    source: https://github.com/vllm-project/vllm-ascend/pull/10227
  ascend-held:
    kind: container
    places: [computation, container]
    guess: true
    match: ["{ret is|code|code :} -{8020|8005}", "dcmi {model|module} {initialized|initialize} failed", "because the device is used", "EL0005", "DrvMngGetConsoleLogLevel failed"]
    cause: The Ascend is busy. Usually another container already holds the card.
    check: Run `npu-smi info` on the host, and `docker ps` for containers that were given the same /dev/davinciN.
    fix: Stop that container, or pass in another card.
    source: https://github.com/vllm-project/vllm-ascend/issues/2698
  ascend-no-device:
    kind: container
    places: [container, device nodes, kernel driver, computation]
    guess: true
    match: ["Failed to obtain the SOC version", "{drvGetDevNum|drvGetPlatformInfo|rtGetDeviceCount}*fail*", "get platform info failed", "Get physical device number failed", "Can't get ascend_hal device count", "No NPUs are available", "Found no NPU", "{drvRet|drvErr} = #", "{halGetDeviceInfo|drvDeviceGetPhyIdByIndex|dcmi_init}*fail*", "EL0001", "EL0007", "E39002"]
    cause: CANN cannot reach the driver or any device. A container may lack the /dev/davinci* devices or the driver's mount, the user may be outside the group HwHiAiUser, or another container holds the card.
    check: Run `labutils doctor`, as the same user and in the same container.
    fix: Pass the devices and the driver's folder into the container. To give the user permission, add it to the group that owns /dev/davinci_manager.
    source: https://github.com/vllm-project/vllm-ascend/issues/9490
  ascend-start:
    kind: old driver
    places: [computation, version pairing, kernel driver]
    role: vague
    guess: true
    match: ["Failed to start the device", "TsdOpen failed", "tsd client wait response fail", "E30005", "E3900{4|5|6|7|9}", "E3000{3|4|7}", "E390{08|10|11}"]
    cause: The device did not start. In public reports, the card was busy or full, or the driver or firmware did not match CANN.
    check: "`npu-smi info` shows the card's health and memory. Also read the first ERROR under ~/ascend/log/debug/plog."
    fix: Free the card, or install matching releases of the driver, the firmware and CANN.
    source: https://github.com/vllm-project/vllm-ascend/issues/4284
  cann-numpy-2:
    kind: mismatched builds
    places: [runtime]
    role: vague
    guess: true
    match: &init ["AclSetCompileopt", "EC0010", "Failed to import Python module", "GEInitialize failed", "Failed to init tbe", "Init compiler failed", "Environment_Error_Call_Python_Function_Failed"]
    cause: CANN failed to initialise its operator compiler. Precision settings are not the cause. One confirmed cause is NumPy 2 with a CANN that needs NumPy 1.
    check: Run `python -m pip show numpy`, and read the first ERROR under ~/ascend/log/debug/plog.
    fix: Run `pip install 'numpy<2'`.
    source: https://github.com/vllm-project/vllm-ascend/issues/2210
  cann-init:
    kind: missing library
    places: [runtime]
    role: vague
    guess: true
    match: *init
    cause: CANN failed to initialise because a Python package that it needs is missing, or set_env.sh was not sourced.
    check: Source set_env.sh, and run `python -c 'import tbe'`.
    fix: Source set_env.sh, and run `pip install decorator sympy scipy attrs psutil absl-py`.
    source: https://github.com/Ascend/pytorch/issues/7
  cann-folder:
    kind: container
    places: [machine]
    match: ["[ge.debugDir] is invalid", "kernel_meta*Permission denied", "Permission denied*kernel_meta"]
    cause: CANN's compiler writes into the working folder, and has no permission to write there.
    check: Run `touch probe` in the job's working folder.
    fix: Start the job in a folder that its user can write to.
    source: https://github.com/vllm-project/vllm-ascend/issues/2748
  ascend-kernel-fault:
    kind: kernel fault
    places: [unknown]
    guess: true
    match: ["{aicore|aicpu|vector core|fftsplus aicore|fftsplus aivector} {exception|timeout}", "{aicore|aivec|aivector} error", "MTE instruction is out of range", "exception occurred during AICPU execution", "{aicore|aicpu|vector core} execution is abnormal", "E30008"]
    cause: A kernel crashed on the Ascend. The usual reason is an index out of range, such as a label, a token id or an index of a gather. Otherwise the operator does not handle this shape, or has a bug. The traceback may point to a later line.
    check: Rerun without graph mode and with ASCEND_LAUNCH_BLOCKING=1, and run the same batch on the CPU, which names a bad index.
    fix: Correct the input. If the CPU accepts it, try a newer CANN and report the operator.
    source: *codes
  ascend-hardware:
    kind: hardware
    places: [PCI device]
    guess: true
    match: ["HBM MULTI BIT ECC", "UCE ERROR", "task scheduler loses the heartbeat"]
    cause: The card itself reported a hardware fault, or stopped answering.
    check: Read the Health column of `npu-smi info`, and `dmesg` on the host.
    fix: Resume on another card, and tell the machine's administrator.
    source: *codes
  ascend-streams:
    kind: graph compilation
    places: [script]
    match: ["insufficient available streams", "Stream resources are insufficient", "EL00{08|09|10|11}"]
    cause: The Ascend ran out of streams or a similar resource. This happens when many graphs are captured.
    check: Count the shapes for which a graph is captured.
    fix: Capture fewer graph sizes, or run in eager mode.
    source: "vllm-project/vllm-ascend: docs/source/faqs.md"
  ascend-capture:
    kind: graph compilation
    places: [script]
    match: ["during NPU graph capture", "stream is captured", "capture mode does not support", "stream that was not joined"]
    hints: ["{ACLgraph|ACL graph|NPUGraph}*capture*{fail|failed|error}"]
    cause: Something that cannot be recorded ran during graph capture. ASCEND_LAUNCH_BLOCKING=1 causes this, because it synchronises after every operator. A copy to the host or a second stream also causes it.
    check: Run `echo $ASCEND_LAUNCH_BLOCKING`, and see whether the same step works without graph mode.
    fix: Unset ASCEND_LAUNCH_BLOCKING, keep `.item()` out of the captured part, or run in eager mode.
    source: https://github.com/vllm-project/vllm-ascend/issues/2138
  ascend-capture-operator:
    kind: graph compilation
    places: [script]
    refines: [ascend-capture, ascend-unsupported]
    match: ["Cannot run aclop operators during NPU graph capture"]
    cause: The operator that the message names is compiled at run time (an aclop), and graph capture cannot record such an operator.
    check: See whether the same step works without graph mode.
    fix: Set `torch.npu.config.allow_internal_format = False` and `torch.npu.set_compile_mode(jit_compile=False)`, or run without graph mode.
    source: https://github.com/vllm-project/vllm-ascend/issues/3960
  ascend-triton-chip:
    kind: custom operator
    places: [machine]
    match: ["Cannot find option named 'Ascend*"]
    cause: Triton-Ascend's compiler does not know this chip, so it cannot compile the kernel. It does not support the 310P.
    check: Compare the name in the message with the chips that your CANN supports.
    fix: Upgrade the library, since a newer release may avoid Triton on this chip. Otherwise upgrade CANN and triton-ascend. Eager mode does not avoid a kernel that the library calls itself.
    source: "https://github.com/vllm-project/vllm-ascend/issues/7423 and issues/7991"
  ascend-operator-compile:
    kind: custom operator
    places: [runtime, script]
    guess: true
    match: ["E40021", "Failed to compile Op", "{bishengir-compile|ccec|bisheng}*{error|non-zero exit|not found}", "MLIRCompilationError", "ascendc_kernel_cmake does not exist", "{'|}{acl/acl.h|kernel_operator.h|aclnn*.h}{: No such file|' file not found}", "SOC_VERSION*{not support|does not support|not set}", "Compilation_Error(E*", "Inner_Error_Compile_Fail", "E2{0001|2001}", "E{A|B}0000", "Single op compile failed", "Compile operator failed, cause"]
    cause: An operator failed to compile for the Ascend. The compiler in this CANN does not match the code or the chip, or its headers are not found.
    check: Read the compiler's first error, and check SOC_VERSION and that set_env.sh was sourced.
    fix: Build against the CANN that the package names. To use prebuilt kernels, call `torch.npu.set_compile_mode(jit_compile=False)`.
    source: https://github.com/XPU-Forces/xpu_graph/issues/304
  ascend-graph:
    kind: graph compilation
    places: [unknown]
    role: vague
    guess: true
    match: ["E19999", "ERR03{001|003|005|007|100|300}", "ge_converter is not implemented", "not compiled with torchair", "torchair*{NotImplementedError|not support|compile failed}", "aclgrphBuildModel*fail*", "Convert graph to om failed", "ATC run failed"]
    cause: CANN's graph engine failed to compile or run the graph, probably because of one operator or shape. Outside graph mode, the error comes from an operator that is compiled at run time, such as Conv3D.
    check: Run without torch.compile or graph mode, and read the first ERROR under ~/ascend/log/debug/plog.
    fix: Keep that operator out of the graph, or run in eager mode. For one operator, try `torch.npu.set_compile_mode(jit_compile=False)` and `torch.npu.config.allow_internal_format = False`.
    source: "Ascend/pytorch: NPUErrorCodes.h; https://github.com/Ascend/pytorch/issues/73"
  ascend-shapes:
    kind: operator
    places: [script]
    guess: true
    reads_operator: true
    match: ["The k-axis of*{different|must be the same}", "{EZ1001|EZ9999}*{cannot|can't|can not|failed to} broadcast", "EZ1001*shape of*should be", "Failed to infer output shape"]
    cause: The shapes of an Ascend operator's inputs do not fit each other. That is usually a mistake in the model's code or settings, which the CPU would refuse too.
    check: Run the same batch on the CPU, whose message gives both shapes.
    fix: Correct the shapes. If the CPU accepts them, make the inputs contiguous and broadcast them yourself.
    source: "https://github.com/vllm-project/vllm-ascend/issues/5297; https://github.com/Ascend/pytorch/issues/42"
  ascend-too-many-axes:
    kind: operator
    places: [script]
    reads_operator: true
    match: ["cannot be larger than 8 dimensions", "num of dimensions of*range of [#, 8], but"]
    cause: Many Ascend operators take tensors of at most 8 axes, and this one has more.
    check: Print the tensor's shape on that line. Code that cuts images into patches often makes 9 or 10 axes.
    fix: Merge axes before that step, or run it on the CPU.
    source: The checks of arguments in CANN 9.1
  ascend-attention:
    kind: operator
    places: [script]
    role: vague
    refines: [ascend-arguments, ascend-operator]
    match:
      - "aclnn{Flash|FusedInfer|PromptFlash|IncreFlash}Attention*failed"
      - "operator name is {aclnnFlash|aclnnFusedInfer|aclnnPromptFlash|aclnnIncreFlash|Self|Paged}Attention*"
      - "{Self|Paged}AttentionOperation*failed"
      - "unsupported atten_mask"
      - "[FILE:*attention*_tiling*][LINE:"
    cause: The Ascend's fused attention refused its inputs. It takes only some mask shapes, head counts, head sizes and layouts, and it does not broadcast a mask over the queries as PyTorch's attention does.
    check: The lines below name the limit. Print the shapes of the query, the key and the mask.
    fix: Expand the mask to [batch, 1, queries, keys] and make the inputs contiguous, change the parallel size, or use eager attention.
    source: "https://github.com/huggingface/diffusers/issues/14380; https://github.com/sgl-project/sglang/pull/9925; vllm-project/vllm-ascend: docs/source/faqs.md"
  hccl-buffer:
    kind: collectives
    places: [script]
    role: vague
    guess: false
    refines: [ascend-arguments, ascend-operator]
    match: ["HCCL{_| }BUFFSIZE{|_EP} is too small", "hccl buffer is too small"]
    hints: ["aclnnMoeDistribute*failed", "operator MoeDistribute*tiling"]
    cause: HCCL's buffer is too small for the tokens that an operator sends between the experts' cards.
    check: The full message gives the size that it needs. If it gives no size, the operator reached another limit.
    fix: Increase HCCL_BUFFSIZE, which is in MB, on every rank, or send fewer tokens in a batch.
    source: https://github.com/vllm-project/vllm-ascend/issues/16835
  ascend-arguments:
    kind: operator
    places: [script]
    reads_operator: true
    role: vague
    match: ["EZ1001", "{do|op} tiling failed", "tiling func*failed", "E{Z|B|8|9}#*tiling", "Operation {setup|execute|CreateOperation} failed", "ERR01{001|002|003} OPS", "'errCode': 'E#", "In op[*], the {parameter|input|shape}*", "RuntimeError: setup failed", "AclNN_Parameter_Error", "EZ000{1|2|3|4|5|6}", "Not_Supported_{Shape|Format}", "Invalid_Argument_Shape_Mismatch", "Inner_Error_Tiling_Fail", "In op [*{should|must} be", "execute tiling function", "[FILE:*_tiling*][LINE:"]
    cause: An Ascend operator rejected its arguments. A shape, dtype or layout is wrong, or exceeds a limit that CUDA's operator does not have. The rest of the message says which.
    check: Rerun without graph mode and with ASCEND_LAUNCH_BLOCKING=1, and print the shapes and dtypes on that line.
    fix: Reshape or cast the arguments as the operator requires, or use another operator.
    source: *cases
  ascend-operator:
    kind: operator
    places: [runtime, script]
    reads_operator: true
    role: vague
    guess: true
    match: ["call aclnn* failed", "aclnn* call failed", "EZ9903", "EZ9999", "current working operator name is", "ERR01100"]
    cause: An operator failed inside CANN. Its operator package (kernels, or ops) may be missing or for another chip, or it may not support this dtype, such as float8 or a complex one.
    check: Rerun without graph mode and with ASCEND_LAUNCH_BLOCKING=1 to get the correct traceback. `labutils doctor` looks for the package.
    fix: Install the operator package for your chip and CANN, or change the dtype.
    source: *cases
  ascend-fused-optimizer:
    kind: api
    places: [script]
    proven: ["set_to_none is not supported in fused optimizers"]
    cause: torch_npu's fused optimizers keep their gradients in one buffer, and cannot set them to None.
    check: Look for `zero_grad(set_to_none=True)`.
    fix: Call `zero_grad()` with no argument.
    source: "torch-npu 2.13: optim/npu_fused_optim_base.py"
  ascend-scaler-state:
    kind: api
    places: [script]
    match: ["KeyError: 'dynamic'"]
    cause: Huawei's gradient scaler was given a state that a GPU saved, which has no key "dynamic".
    check: The traceback ends in the scaler's `load_state_dict`.
    fix: 'Load `{"dynamic": True, **state}`.'
    source: "torch-npu 2.13: npu/amp/grad_scaler.py"
  hccl-dtype:
    kind: collectives
    places: [script]
    proven: ["HCCL *: Unsupported data type"]
    match: ["HCCL*Unsupported data type", "Unsupported data type*HCCL", "Cannot use ReduceOp*with HCCL"]
    hints: ["EI0003*{dataType|data type}"]
    cause: HCCL does not support this dtype or reduction. The usual reason is a metric in float64.
    check: Print the dtype of the tensor that is reduced.
    fix: Cast it to float32 before the collective. Bitwise reductions have to go through the CPU.
    source: "Ascend/pytorch: torch_npu/csrc/distributed/ProcessGroupHCCL.cpp"
  hccl-last-job:
    kind: collectives
    places: [computation]
    guess: true
    match: ["EJ0001", "Failed to initialize the HCCP process"]
    cause: HCCL could not start, probably because processes of the last training job are still running on the card.
    check: "`npu-smi info` lists those processes."
    fix: End them, wait ten seconds, and start again.
    source: https://github.com/hiyouga/LlamaFactory/issues/3839
  hccl-port:
    kind: collectives
    places: [script, machine]
    match: ["EJ0003", "EI0019", "Failed to bind the IP port", "have been bound already"]
    cause: HCCL's port is already in use, by another job on this host or a second process on the same card.
    check: Run `ss -ltnp | grep :600`.
    fix: End the other job, or give each job its own HCCL_IF_BASE_PORT. Make sure that no two ranks use the same card.
    source: "https://github.com/vllm-project/vllm-ascend/issues/405; https://github.com/InternLM/lmdeploy/pull/4722"
  hccl-variable:
    kind: collectives
    places: [script]
    match: ["EI0001"]
    hints: ["EI0016"]
    cause: An HCCL_* environment variable has an invalid value, such as an HCCL_SOCKET_IFNAME that names no network interface here.
    check: Run `env | grep HCCL_`. The message names the variable.
    fix: Correct or unset it. Do not copy values from NCCL's variables, whose units differ.
    source: *hccl
  hccl-rank-table:
    kind: collectives
    places: [script, machine]
    match: ["EI0004", "EI0014", "{ranktable|rank table}*{invalid|check failed}", "EI0017"]
    cause: The rank table, or the cluster information that HCCL gathered in its place, is invalid.
    check: Read RANK_TABLE_FILE, and compare each device_ip with /etc/hccn.conf.
    fix: Correct the field that the message names. PyTorch needs no rank table, so you can unset RANK_TABLE_FILE.
    source: *hccl
  hccl-network:
    kind: collectives
    places: [machine]
    guess: true
    match: ["EI0009", "EI0012", "EI0013", "Transport init error", "EI0010", "EJ0002", "EJ0004"]
    cause: HCCL could not use the link between two cards. The cards' network is down, their network or TLS settings differ, HCCL ran out of memory, or the other rank has failed.
    check: Read the other rank's log first. Then compare /etc/hccn.conf on both hosts.
    fix: Fix that rank's error, or ask the administrator to repair the link.
    source: *hccl
  hccl-connect:
    kind: collectives
    places: [unknown]
    role: follow-on
    guess: true
    match: ["EI0006", "EI0015", "Communication_Error_Get_Socket", "Getting socket times out"]
    cause: HCCL timed out while connecting the ranks. One rank was late or had failed, or the network between the cards is blocked.
    check: Did every rank reach its first collective within HCCL_CONNECT_TIMEOUT, 120 s by default?
    fix: If a rank failed, fix its error. If a rank is only slow, increase the timeout with `export HCCL_CONNECT_TIMEOUT=900`.
    source: "https://github.com/vllm-project/afd-plugin/issues/229; hicann/hccl: fault_diagnosis/param_link_stage.md"
  hccl-wait:
    kind: collectives
    places: [unknown]
    role: follow-on
    match: ["EI0002", "Notify register times out", "ERR02011"]
    cause: An HCCL collective timed out while it waited for another rank. That rank had failed or was slow.
    check: Find the first rank that failed, in every host's log.
    fix: Fix that rank's error. Increase the timeout HCCL_EXEC_TIMEOUT only if the rank was slow and had no error.
    source: *cases
  hccl-failed:
    kind: collectives
    places: [unknown]
    role: follow-on
    guess: true
    match: ["HCCL function error", "HCCL error in", "ERR02200", "{HcclCommInit|HcclGetRootInfo}*{fail|failed|error}", "Ascend collective communication initialization failed"]
    cause: An HCCL collective call failed. Two ranks may share a card, the network interface may be wrong, or another rank failed first.
    check: Look for a code that starts with EI or EJ, here or under ~/ascend/log/debug/plog.
    fix: Call `torch.npu.set_device(local_rank)` before the first collective, and set HCCL_SOCKET_IFNAME for a job on several hosts.
    source: *hccl
  ascend-timeout:
    kind: collectives
    places: [unknown]
    role: vague
    match: ["EE1002"]
    cause: Work on the Ascend did not finish in time. Usually a collective is waiting for a rank that failed or is slow. Otherwise a kernel hangs.
    check: Find the first rank that failed, in every host's log.
    fix: Fix that rank's error. With one card, look for the kernel in ~/ascend/log/debug/plog.
    source: *codes
  ascend-overflow:
    kind: numerics
    places: [script]
    cause: A value exceeded the range of its dtype, most often float16.
    check: See whether the same step works in float32.
    fix: Use bfloat16 or float32 there, or a gradient scaler.
    source: *codes
  ascend-triton-limit:
    kind: custom operator
    places: [script]
    guess: true
    match: ["grid should be less than 65536", "coreDim*{UINT16_MAX|65535}", "ub overflow"]
    cause: A Triton kernel that was sized for a GPU exceeds a limit of the Ascend. Its grid may have at most 65,535 blocks, and a block must fit in the core's buffer.
    check: Print the kernel's grid and block sizes.
    fix: If the grid is too large, loop inside the kernel. If a block is too large, use smaller blocks. A newer release of the library may already do this. Lesson 12 shows how.
    source: "triton-lang/triton-ascend: docs/en/migration_guide/migrate_from_gpu.md; vllm-project/vllm-ascend: the commits that fix its Triton kernels"
  ascend-channels-last:
    kind: operator fallback
    places: [script]
    proven: ["Only contiguous_format or preserve_format is supported"]
    match: ["Only c10::MemoryFormat::Contiguous*is supported", "NPU contiguous operator only support*"]
    cause: An Ascend has no channels_last memory format.
    check: Look for `memory_format=`. `labutils scan` finds it.
    fix: Leave the memory format out.
    source: "Ascend/pytorch: ToKernelNpu.cpp and TensorProperties.cpp"
  cann-file:
    kind: container
    places: [machine, script]
    guess: true
    match: ["EH000{3|4}", "File_Operation_Error*(E*"]
    cause: CANN cannot use a file. Its path may be wrong, this user may lack permission, or the disk may be full.
    check: The first ERROR under ~/ascend/log/debug/plog names the file.
    fix: Correct the path or the permission, or free some disk space.
    source: *titles
  cann-offline-model:
    kind: mismatched builds
    places: [unknown]
    guess: true
    cause: A compiled model (.om) is not right for this CANN, this chip or these inputs.
    check: Compare the CANN release, the chip and the shapes that it was converted with.
    fix: Convert it again with atc, on this machine.
    source: *codes
  cann-profiler:
    kind: api
    places: [script]
    guess: true
    cause: The profiler or the data dump was set up wrongly, or twice.
    check: Does the job run without profiling?
    fix: Use one profiler at a time, with settings that your CANN lists.
    source: *codes
  cann-misuse:
    kind: api
    places: [unknown]
    role: vague
    match: ["Invalid_Argument{|_Null_Pointer|_API_Call_Sequence}(E{E101|E102|H|L}#)", "EE100{3|4}"]
    cause: The framework or a library called CANN wrongly. Their releases may not match, or an earlier error may have left the device in a bad state.
    check: Look for an earlier error. `labutils doctor` compares the releases.
    fix: Fix the earlier error, or install matching releases.
    source: *codes
  ascend-call:
    kind: operator
    places: [unknown]
    role: vague
    last_resort: true
    guess: true
    match: ["NPU function error", "ERR00100", "ACL stream synchronize failed", "{EH|EE|E3|EI|EL|E2|E4|E8|E9}9999", "EE1001", "{NPU error,|OPS function error}", "ERR0# {PTA|OPS|DIST|GRAPH|PROF}", "Rectify the fault based on", "rt*execute failed, reason", "{aclInit|aclrt}* failed", "[FUNC:*][FILE:", "{error code is|error code:|error code =|retCode =|retCode:} {107|207|507|361|561}#", "[ERROR] {RUNTIME|ASCENDCL|GE|DRV|FE|TBE|AICPU|OP}(#", "Inner error is reported as above", "ACL_ERROR_*", "CANN error", "Ascend error occurred", "(E{E|H|I|J|K|L|P|Z|1|2|3|4|5|6|7|8|9}#):", "E{E|H|I|J|K|L|P|Z|1|2|3|4|5|6|7|8|9}#: [PID"]
    cause: A call into CANN failed, and this line does not say why. Operators run asynchronously, so the traceback may point to a later line.
    check: Rerun without graph mode and with ASCEND_LAUNCH_BLOCKING=1, and give `explain` the newest file in ~/ascend/log/debug/plog.
    fix: If it fails before the first step, run `labutils doctor`.
    source: "Ascend/pytorch: docs/zh/user_guide/troubleshooting"
  ascend-chip-unknown:
    kind: mismatched builds
    places: [version pairing]
    proven: ["RuntimeError: Unsupported soc version"]
    match: ["{Unsupported|not support|invalid} soc{ |_}version", "soc{ |_}version*{is invalid|not support|not supported}", "does not match the installed version's device type"]
    cause: This version of the framework, of a library or of CANN does not support this Ascend chip. It is older than the chip, or was built for another.
    check: Compare the chip's name in `npu-smi info` with those that the release lists, and with the image's tag.
    fix: Upgrade to a release that lists the chip, or use the image that was built for it.
    source: https://github.com/RLinf/RLinf/pull/1577
  cann-old:
    kind: mismatched builds
    places: [version pairing]
    match: ["upgrade {the |}CANN", "cann version is {too low|lower than}", "current version of CANN does not support"]
    hints: ["Failed to find function {acl|hccl}*"]
    cause: CANN's version is too old for this framework, or for this feature.
    check: "`labutils doctor` compares the versions of CANN and the framework."
    fix: Upgrade CANN and its operator package, or install the release of the framework that is listed for your CANN.
    source: "Ascend/pytorch: torch_npu/csrc/core/npu"
  npu-smi-missing:
    kind: container
    places: [container, kernel driver]
    match: ["{npu-smi|hccn_tool}: {command not found|not found|No such file}", "No such file or directory: 'npu-smi'"]
    cause: The tool comes with the host's Ascend driver. The driver is not installed, or the tool was not mounted into this container.
    check: Run `which npu-smi` on the host.
    fix: Mount that path and /usr/local/Ascend/driver into the container, or install the driver.
    source: "Ascend/pytorch: docker/OVERVIEW.md (the message's wording is unverified)"
  cann-owner:
    kind: container
    places: [runtime]
    role: warning
    match: ["owner does not match the current {owner|user}"]
    cause: CANN was installed by another user than the one who runs the job. This is usually harmless.
    check: Run `ls -ld $ASCEND_HOME_PATH`.
    fix: Ignore it if the folder is readable, and look for a later error.
    source: "torch-npu 2.13: utils/collect_env.py"
  ascend-not-ours:
    kind: api
    places: [unknown]
    wraps: true
    role: follow-on
    match: ["ERR99999"]
    cause: torch_npu prints this code after any Python exception that it does not know. It says nothing about the Ascend.
    check: Read the exception above this line.
    fix: Fix the cause of that exception.
    source: "torch-npu 2.13: utils/_error_code.py"
