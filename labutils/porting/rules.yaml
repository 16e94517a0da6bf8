# The porting rules' text, as far as it holds for every stack. Each vendor's porting.yaml adds its
# own. CONTRIBUTING.md explains the fields. A rule's name is stable.
# `silent` means that the code, left as it is, would raise no error. A rule's code may know better.
# `for_any` is the remedy in one code base for every card.
# For a rewrite in another framework only a rule of `kind: any` keeps its text.

rules:
  device-string:
    message: There is no CUDA device on {title}.
    remedy: Write "{device}" here, and in every other place that sets this value.
    for_any: Write anydevice.TYPE, or anydevice.device(N).
  device-test:
    silent: true
    message: On {title} this test is false, so the code takes its CPU branch. That often turns autocast off.
    remedy: Test for "{device}". If users type this value as an option, they must now type "{device}".
    for_any: Test for anydevice.CARD.
  availability-test:
    silent: true
    remedy: Call torch.{device}.is_available(). A job that needs the card should stop if there is none.
    for_any: Call anydevice.is_available().
    message: On {title} this is False, so the script stops, or falls back to the CPU and trains there.
  is-cuda:
    silent: true
    message: On {title} this is False for every tensor.
    remedy: Test device.type == "{device}".
    for_any: Test device.type == anydevice.CARD.
  cuda-method:
    message: .cuda() fails with "Torch not compiled with CUDA enabled".
    for_any: Write .to(anydevice.TYPE).
  device-index:
    silent: true
    for_any: >-
      Write anydevice.device(N), which gives every Gaudi process card 0. If other code adds the number,
      as in f"{{kind}}:{{rank}}", write anydevice.index(rank) there, and port again.
  index-test:
    silent: true
    remedy: Test the rank, not the device.
  gpu-option:
    kind: any
    message: This asks a library for an NVIDIA GPU.
    remedy: Look in that library's manual for an option or a plugin for the card.
  error-text:
    silent: true
    message: On {title} this error has a different text, so the handler would never run.
  command-line:
    kind: any
    message: This launch command is for CUDA.
    remedy: Translate it with `labutils launch --to {device}`.
    for_any: Translate it with `labutils launch --to any`.
  integer-device:
    silent: true
    remedy: 'Name the device: {device}.'
    source: 'PyTorch: torch.device'
    for_any: Write anydevice.device(N).
  set-device: {}
  pin-memory:
    for_any: Call anydevice.pin_memory(tensor).
  tensor-type:
    message: CUDA's tensor types do not exist on {title}.
    remedy: Give a dtype and device="{device}" instead of a type.
    for_any: Give a dtype and device=anydevice.TYPE instead of a type.
  plugin-import:
    silent: true
    message: If autoload is off, nothing loads the plugin, and torch.accelerator finds no card.
    remedy: Import the plugin yourself.
    for_any: Import anydevice, which loads the plugin.
  cuda-call:
    message: torch.cuda.{name} fails without CUDA, or does nothing.
    remedy: Write torch.{device}.{new}.
    for_any: Write anydevice.runtime.{new}.
  cuda-call-differs:
    message: '{title} has an equivalent of torch.cuda.{name}, but its arguments or its behaviour differ.'
    remedy: '{note}'
  cuda-call-without-twin:
    message: torch.{device} has no {name}.
    remedy: Remove it, or run it only on CUDA. {note}
  cuda-module:
    message: The code passes the whole torch.cuda module as a value, so the scan cannot see which of its names are used.
    remedy: Pass torch.{device}, and check that it has those names.
    silent: true
    for_any: Pass anydevice.runtime, and check that every card has those names.
  cuda-import:
    message: This imports names from a CUDA module.
    remedy: Remove the import. Use torch.{device} or torch.amp wherever those names were used, including in other files.
    silent: true
    for_any: Remove the import. Use anydevice or torch.amp wherever those names were used, including in other files.
  empty-cache:
    remedy: Remove it.
    for_any: Run it only on CUDA.
  capability:
    remedy: Test for the feature that you need, for example with torch.{device}.is_bf16_supported().
    for_any: Test for the feature that you need, for example with anydevice.runtime.is_bf16_supported().
  device-properties:
    remedy: Use get_device_name(), mem_get_info() or is_bf16_supported() of torch.{device}.
    for_any: anydevice.get_device_properties() gives the name and total_memory on every card. Read any other field only on CUDA.
  cuda-version:
    silent: true
    message: This is None in the builds of torch that {title} uses.
    remedy: Remove the test, or use torch.{device} to test for the feature that you need.
    for_any: Run it only on CUDA, under `if anydevice.TYPE == "cuda":`.
  cuda-switch:
    silent: true
    message: '{name} controls CUDA''s libraries, which are not in the builds of torch for {title}.'
    remedy: Remove this line.
    for_any: Run it only on CUDA, under `if anydevice.TYPE == "cuda":`.
  tf32:
    silent: true
  determinism:
    silent: true
    message: '{title} ignores this cuDNN setting, so runs are no longer repeatable.'
    remedy: Call torch.use_deterministic_algorithms.
  cuda-only-branch:
    silent: true
    message: This branch has code with no equivalent on {title}, and its condition is false there. So the port changes neither the code nor the condition.
    remedy: Check that the other branch does what you need. Or replace the code that has no equivalent, and port again.
  autocast:
    silent: true
    message: CUDA's autocast warns once and turns itself off, so training continues in float32.
    for_any: Write anydevice.autocast(). Its default is float16, but bfloat16 on Gaudi.
  autocast-test:
    silent: true
    message: Without a device argument, this refers to CUDA's autocast, and not to the card's.
    remedy: 'Name the device: "{device}".'
    source: 'PyTorch: torch/amp/autocast_mode.py'
    for_any: With torch 2.4 or newer, pass anydevice.CARD as the device.
  float16:
    silent: true
    remedy: Use bfloat16.
    for_any: Use bfloat16 on Gaudi. The dtype anydevice.HALF is bfloat16 on Gaudi, and float16 elsewhere. For a library's option, pass "bf16" if anydevice.CARD is "hpu".
  grad-scaler:
    silent: true
    for_any: Use anydevice.GradScaler. It is disabled on Gaudi, so make sure that no code trains in float16 there.
  scaler-state: {}
  fused-optimizer: {}
  float64:
    silent: true
    kind: any
    remedy: If this tensor reaches the device, use float32, or keep this computation on the CPU.
  nccl:
    kind: any
    remedy: Use the backend "hccl".
    message: There is no NCCL on {title}. The script may work with one process, but it fails when you start several.
    for_any: Use anydevice.BACKEND.
  unnamed-backend:
    remedy: Pass the backend "hccl".
    for_any: Pass anydevice.BACKEND.
  device-ids:
    silent: true
    for_any: Pass it through anydevice.except_on.
  data-parallel:
    kind: any
    remedy: For one card, remove the wrapper, and remove "module." from the checkpoint's keys. For several cards, use DistributedDataParallel with torchrun.
  compile:
    for_any: Pass **anydevice.compiler(), which selects a backend that the card has.
  profiler:
    silent: true
    message: This profile would contain no events from the device.
    for_any: Use anydevice.profiler.
  profiler-table:
    remedy: Write a trace with tensorboard_trace_handler, and read it with `labutils profile`.
  profiler-column:
    message: The name of this column contains "cuda".
    remedy: Replace "cuda" with "device".
    source: 'PyTorch: torch/autograd/profiler_util.py'
    silent: true
  nvtx:
    message: NVTX is an NVIDIA tool, and it fails without CUDA.
    for_any: Run it only on CUDA, or use torch.profiler.record_function.
  variable:
    silent: true
    kind: any
    message: '{title} ignores {name}.'
    remedy: Set {new}. {note}
    for_any: Also set {new}. {note}
  variable-without-twin:
    silent: true
    kind: any
    message: '{title} ignores {name}, and we know of no equivalent.'
    remedy: Remove it. Intel and Huawei both have variables that start with HCCL_, but they are unrelated, so do not copy them from one vendor to the other.
  status-tool:
    kind: any
    message: A machine with {title} has no nvidia-smi.
    for_any: 'Call each status tool only if it is installed, as under `if shutil.which("nvidia-smi"):`, and then waive this finding. The tools are nvidia-smi, hl-smi and npu-smi, and their options and output differ.'
  nvml:
    kind: any
    message: This calls NVIDIA's driver, and fails without it.
  gpu-request:
    kind: any
    message: This asks a scheduler or a container runtime for NVIDIA GPUs.
    remedy: Request the vendor's cards instead. Lesson 01 has the `docker run` commands, and lesson 07 has the job files.
    for_any: Keep one such file for each kind of machine, and waive this finding. Lesson 01 has the `docker run` commands, and lesson 07 has the job files.
  cuda-install:
    kind: any
    message: This installs CUDA, or the CUDA build of torch. The plugins of both vendors refuse that build.
    remedy: Remove this, and keep the torch that came with the vendor's software.
    for_any: Install it only on machines with NVIDIA GPUs. Put it in a separate requirements file or an optional dependency.
  cuda-extension:
    kind: any
    message: A CUDA kernel cannot be built for {title}, even with the vendor's migration tool.
    remedy: First look for an operator in the framework. If there is none, write plain tensor code, or use one of the vendor's fused operators. Writing a new kernel is a large, separate project. Lesson 12 shows how to replace an extension.
  triton:
    kind: any
    message: The triton package compiles kernels for GPUs.
    for_any: For Gaudi, write the kernel as plain tensor code, and compile that with backend="hpu_backend". For Ascend, install Huawei's Triton-Ascend, and keep the kernel. A rehearsal runs it, and checks the card's limits on its grid and its tiles. Lesson 12 shows how to do both.
  apex:
    kind: any
    message: Apex is made of CUDA extensions.
  flash-attn:
    kind: any
    message: The attention kernels in this package work only on CUDA.
    remedy: Use torch.nn.functional.scaled_dot_product_attention. It takes the shape (batch, heads, tokens, width). Pass the causal flag to it, and compare the outputs. The varlen functions stop packed documents from attending to each other, so replace them with a mask that does the same.
  flash-attention-option:
    message: This option loads flash-attn, whose kernels work only on CUDA.
    remedy: Use "sdpa" on the card, and compare the outputs. If one row contains several documents, also pass a mask that separates them. Flash attention finds their boundaries from position_ids, but "sdpa" may not.
  hub-kernel:
    kind: any
    message: This loads a compiled kernel from the Hugging Face Hub. Most of those kernels are built only for GPUs.
    remedy: Use the plain PyTorch operator on the card, and compare the outputs. For attention over packed documents, pass a mask that separates them.
    source: huggingface/kernels
  kernel-language:
    kind: any
    message: '{name} compiles kernels that were written for GPUs. We have not verified that it works on any other device.'
    remedy: Write each kernel as plain tensor code first, and compare outputs.
    source: The library's own package
  other-framework:
    kind: any
    message: '{name} is a different framework. The card''s plugin works only with PyTorch, so this code would run on the CPU.'
    remedy: Keep this code on the CPU or on a GPU, or rewrite it in PyTorch.
    source: The library's own package
  float8:
    remedy: Start in bfloat16. When the results match the original's, add the vendor's own float8 support.
  int4:
    message: '{title} has no kernel for {name}.'
    remedy: Start with weights in bfloat16. When the results match the original's, add the vendor's own quantisation.
  sparse:
    remedy: Keep this tensor dense, or keep it and its operators on the CPU.
  device-file:
    silent: true
    kind: any
    message: This looks for a file of NVIDIA's driver, which does not exist on a machine with {title}.
    remedy: Call torch.{device}.is_available().
    for_any: Call anydevice.is_available().
    source: The path itself
  bitsandbytes:
    kind: any
    message: bitsandbytes depends on CUDA kernels. We have not verified its other backends.
    remedy: Start in bfloat16 with a standard optimizer. When the results match the original's, add the vendor's own quantisation.
  cupy:
    kind: any
    message: CuPy runs only on GPUs.
    remedy: Use the framework's tensors on the device, or NumPy on the host.
  nvidia-library:
    kind: any
    message: This is one of NVIDIA's own libraries, and needs a GPU.
    remedy: First use the framework's standard layers and data loader. Optimise when the results match the original's.
  kernel-library:
    kind: any
    message: '{name} contains kernels that were written for GPUs. We have not verified that it works on any other device.'
    remedy: First use the plain PyTorch layer, loss or optimizer, and compare the outputs. Then check in the library's manual whether it supports the card.
    source: The library's own package
  inference-engine:
    kind: any
    message: The usual build of {name} needs a GPU.
  flex-attention:
    message: Flex attention is compiled by inductor into Triton kernels for GPUs.
    remedy: Use scaled_dot_product_attention with an explicit mask, and compare outputs.
    source: 'PyTorch: torch/nn/attention/flex_attention.py'
  attention-backend:
    silent: true
    message: '{name} selects one of CUDA''s attention kernels, and turns the others off.'
    remedy: Remove sdpa_kernel, and let the card choose.
    source: 'PyTorch: torch/nn/attention/__init__.py'
  tf32-option:
    message: Hugging Face's Trainer raises an error for tf32 unless it finds a recent NVIDIA GPU.
    remedy: Leave the option out.
    source: 'huggingface/transformers: training_args.py'
  compile-option: {}
  accelerate-config:
    message: This tells accelerate to launch on GPUs.
    source: 'huggingface/accelerate: utils/dataclasses.py'
  lightning:
    message: Lightning has no accelerator for {title}. It rejects the card's name, and "auto" selects the CPU.
    remedy: Copy the course's notebooks/scripts/lightning_card.py into your project, and use lightning_card.Trainer in place of Lightning's. Set accelerator to "auto", in settings files too. The module does not cover Fabric. The guide has a section on it.
    source: 'lightning 2.6: pytorch/trainer/connectors/accelerator_connector.py'
  cuda-image:
    kind: any
    message: This image is built on CUDA, and does not contain the card's software.
  torch-pin:
    message: The plugin needs the release of torch that it was built for. It also refuses the build from PyPI, which is a CUDA build on most machines.
    remedy: Keep the torch that came with the vendor's software. Remove this requirement, or move it to a file that only GPU machines use.
  complex:
    message: '{name} makes complex numbers, which {title} does not support.'
    remedy: Do this on the CPU, or with pairs of real numbers. A rotary embedding can use cos and sin.
  channels-last:
    message: '{title} does not support the channels_last memory format.'
    remedy: Use torch.contiguous_format. The numbers stay the same.
    for_any: Use anydevice.CHANNELS_LAST, which is the contiguous format on Ascend.
  bfloat16-numpy:
    message: On {title} autocast computes in bfloat16, and .numpy() does not support that type.
    remedy: If this tensor comes from autocast, call .float() before .numpy().
    source: 'PyTorch: torch.Tensor.numpy'
  accelerator-memory:
    message: On {title} torch.accelerator.{name} raises an error, because it does not know the card's allocator.
    remedy: Use the memory functions of torch.{device}. There is no cache to empty.
    for_any: Use anydevice.empty_cache(), or the memory functions of anydevice.runtime.
  late-variable:
    silent: true
    message: '{title} ignores {name}. It reads its own variable only once, when the plugin is imported.'
    remedy: Set {new} before anything imports torch, or in the launch command. {note}
  own-cuda-method:
    message: The class {name} has its own method `cuda`. If this call became .to(), it might skip that method.
    remedy: Give {name} a method `to` that does the same, and port again.
    source: &flow 'docs/porting.md: How a string is judged'
  cuda-only-code:
    silent: true
    message: This code calls a kernel that runs only on CUDA, so the port does not change it. Only its first use of CUDA is listed.
    remedy: Write another way to compute this on the card, and call this code only on CUDA.
    source: *flow
  anydevice-import:
    message: The port found no import of anydevice that works in this file both before and after the project is installed. So it did not change the file.
    remedy: Add an import of anydevice that works here, or put a copy of anydevice.py beside this file. Then port again. If a Dockerfile or setup.py lists this file, also list anydevice.py there.
    source: 'docs/porting.md: Where the module goes'
  unclear:
    silent: true
    message: The scan could not find where this string is used, so it does not know whether the string names a device.
    remedy: If the string names a device, write "{device}" here and in every string that it is compared with. If not, waive this finding.
    for_any: If the string names a device, write anydevice.TYPE. If not, waive this finding.
    source: *flow
  linked-literal:
    silent: true
    message: This string must match another string, and the port cannot rewrite both.
    remedy: Fix the other findings about this value, and change all of its strings together.
    source: *flow
  device-spelling:
    silent: true
    message: The code depends on how the device's name is spelled. It cuts the name at a fixed position, builds it from pieces, or uses it as an attribute name.
    remedy: Use torch.device(name).type and .index, and port again.
    source: *flow
  several-devices:
    silent: true
    message: This code already chooses among several kinds of card, so the port keeps its CUDA case. But it has no case for {title}.
    remedy: Add a branch for "{device}" where the code chooses the device, or port with --to any.
    for_any: Add a branch for each card, or replace the whole choice with anydevice.
    source: *flow
  setting:
    message: A script or a settings file sets this value to "cuda" or "nccl". Such a file cannot detect which card the machine has.
    remedy: Read the value through anydevice.setting(), which replaces "cuda" and "nccl" with the names for this machine.
    source: *flow
  unread-setting:
    message: A settings file names CUDA here. The code reads this value in many places, or no line of the code names its key.
    remedy: Translate it once, where it is loaded, as in `cfg.device = anydevice.setting(cfg.device)`.
    source: *flow
  fixed-device:
    message: This selects CUDA on every machine.
    remedy: Take the value from a variable. Or make the program read it through anydevice.setting(), which replaces it with the name for this machine, and then waive this finding.
    source: *flow
  unknown-name:
    kind: any
    message: The name {name} mentions CUDA. The scan found no definition of it, and has no rule for it.
    remedy: Find out whether it needs a GPU. If it does not, waive this finding.
    source: *flow
  unparsed:
    kind: any
    message: This file mentions CUDA, but the port does not parse or does not edit this kind of file. Only the first mention is listed.
    remedy: Read it, and port it by hand. If the project does not use it, leave it out with --exclude.
    source: *flow
