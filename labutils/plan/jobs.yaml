# The kinds of job that manual findings are grouped into, in the order of a plan. A finding belongs
# to the first kind that has its rule, and whose pattern `names` fits its name. A title with {name}
# gives a job for each name. A `blocker` stops the program on a card, and takes real work to remove.
# A finding of a kind that `follows` joins the job of the GPU package that its file uses, if any.

- {id: extension, title: 'Replace the {name} kernel', blocker: true, rules: [cuda-extension]}
- {id: triton, title: Port or replace the Triton kernels, blocker: true, rules: [triton]}
- {id: kernels, title: 'Replace the {name} kernels', blocker: true, rules: [kernel-language]}
- {id: hub-kernels, title: Replace the kernels from the Hugging Face Hub, blocker: true, rules: [hub-kernel]}
- {id: flash-attention, title: Replace flash attention, blocker: true, rules: [flash-attn, flash-attention-option, attention-backend]}
- {id: flex-attention, title: Replace flex attention, blocker: true, rules: [flex-attention]}
- {id: apex, title: Replace Apex, blocker: true, rules: [apex]}
- {id: bitsandbytes, title: Replace bitsandbytes, blocker: true, rules: [bitsandbytes]}
- {id: cupy, title: Replace CuPy, blocker: true, rules: [cupy]}
- {id: library, title: 'Replace {name}', blocker: true, rules: [kernel-library, nvidia-library, inference-engine]}
- {id: framework, title: 'Decide what to do with the {name} code', blocker: true, rules: [other-framework]}
- {id: lightning, title: Give Lightning an accelerator for the card, blocker: true, rules: [lightning]}
- {id: float8, title: Replace float8, blocker: true, rules: [float8]}
- {id: int4, title: Replace the int4 kernels, blocker: true, rules: [int4]}
- {id: sparse, title: Keep sparse tensors off the card, blocker: true, rules: [sparse]}
- {id: complex, title: Keep complex numbers off the card, blocker: true, rules: [complex]}
- {id: graphs, title: Replace the CUDA graphs, blocker: true, rules: [cuda-call-without-twin, cuda-call-differs], names: '(?i).*graph.*'}
- {id: data-parallel, title: Replace DataParallel, blocker: true, rules: [data-parallel]}

- {id: anydevice, title: Let these files import anydevice, rules: [anydevice-import, plugin-import]}
- {id: branches, title: Add a branch for the card where the code chooses a device, rules: [several-devices]}
- id: cuda-calls
  title: Replace the calls that only CUDA has
  follows: true
  rules: [cuda-call-without-twin, cuda-call-differs, cuda-call, cuda-module, cuda-import, cuda-method, own-cuda-method,
    is-cuda, availability-test, set-device, empty-cache, pin-memory, tensor-type, capability, device-properties, cuda-version,
    cuda-switch, tf32, determinism, accelerator-memory, channels-last, error-text, device-file]
- id: devices
  title: Fix the device names that a port cannot change
  rules: [device-string, device-test, device-index, index-test, integer-device, device-ids, nccl, unnamed-backend,
    unclear, linked-literal, device-spelling, setting, unread-setting, fixed-device, gpu-option]
- id: precision
  title: Check the precision
  rules: [float64, float16, autocast, autocast-test, grad-scaler, scaler-state, fused-optimizer, bfloat16-numpy, tf32-option]
- {id: compiler, title: Choose the compiler, rules: [compile, compile-option]}
- {id: monitoring, title: Replace NVIDIA's tools for monitoring and profiling, rules: [status-tool, nvml, nvtx, profiler, profiler-table, profiler-column]}
- id: install
  title: Install the vendor's software instead of CUDA
  rules: [cuda-install, torch-pin, cuda-image]
  remedy: No code of the project imports these packages, so try the card without them.
- id: launch
  title: Start the jobs on the card
  rules: [gpu-request, command-line, accelerate-config, variable, variable-without-twin, late-variable]
- {id: cuda-only, title: Check what runs on the card instead of the CUDA-only code, follows: true, rules: [cuda-only-branch, cuda-only-code]}
- {id: mentions, title: Read the other places that mention CUDA, follows: true, rules: [unknown-name, unparsed]}
