# SYNTHETIC machines, written for lesson 01 and the tests. None is a recording of a real one.
# Each case is a vendor's synthetic.yaml with changes; null removes a thing. The words of each `error`
# are the vendor's, from the sources in its errors.yaml. `stage` is where the trial computation stops.

cases:
  - target: cuda
    complaint: The status tool sees the cards, but PyTorch does not.
    changes:
      packages: {torch: 2.9.1+cpu}
      stage: count
      error: torch.cuda.is_available() is False
    moral: This torch is a CPU build. A working status tool proves that the driver works, but proves nothing about the later layers.
  - target: hpu
    complaint: We moved our usual training image to the new Gaudi host. It runs, but very slowly.
    changes:
      container: true
      files: {/usr/lib/habanalabs/libtpc_kernels.so: null}
      variables: {GC_KERNEL_PATH: null}
      packages: {torch: 2.9.1+cu128, habana-torch-plugin: null}
      tool: null
      error: "ModuleNotFoundError: No module named 'habana_frameworks'"
    moral: The container has the devices, but its image was made for CUDA. It has no Gaudi software, no plugin and the wrong torch. The job ran on the CPU.
  - target: npu
    complaint: It works on the host, but not in Huawei's own image.
    changes:
      container: true
      nodes: []
      tool: null
      files:
        /usr/local/Ascend/driver/version.info: null
        /usr/local/Ascend/driver/lib64/driver/libascend_hal.so: null
      stage: plugin
      error: "ImportError: libascend_hal.so: cannot open shared object file: No such file or directory"
    moral: A container sees the host's PCI bus, but has only the device files and driver libraries that it is given.
  - target: npu
    complaint: It works in my terminal. In a batch job, even `import torch` fails.
    changes:
      variables: {ASCEND_HOME_PATH: null, ASCEND_OPP_PATH: null, LD_LIBRARY_PATH: null}
      stage: plugin
      error: "ImportError: libhccl.so: cannot open shared object file: No such file or directory"
    moral: The plugin raised the error, but the missing library belongs to CANN. The terminal had run CANN's set_env.sh, and the job had not.
  - target: npu
    complaint: It works for the administrator, but not for me.
    changes:
      member: false
      tool: "npu-smi: Permission denied"
      stage: count
      error: torch.npu.is_available() is False
    moral: The device files are there, but only the group HwHiAiUser may open them.
  - target: hpu
    complaint: It worked until I ran `pip install timm`.
    changes:
      container: true
      packages: {torch: 2.13.0+cu130, torchvision: 0.28.0, timm: 1.0.20}
      files: {/site-packages/habana_frameworks/torch/required_version.txt: 2.9.0}
      stage: plugin
      error: "AssertionError: Error: Compile-time major/minor PyTorch version 2.9 differs from run-time 2.13.0+cu130."
    moral: timm needs torchvision, which requires one exact release of torch, so pip replaced Intel's build with the CUDA build from PyPI.
  - target: hpu
    complaint: The cards disappeared after last night's kernel upgrade.
    changes:
      driver: null
      nodes: []
      files: {/sys/module/habanalabs/version: null}
      tool: habanalabs driver is not loaded or no AIPs available, aborting...
      stage: count
      error: torch.hpu.is_available() is False
    moral: The cards are on the bus, but no driver controls them. A kernel module has to be rebuilt for each kernel.
  - target: cuda
    complaint: The status tool sees the cards and torch is a CUDA build, but is_available() is False.
    changes:
      packages: {torch: 2.13.0+cu130}
      stage: count
      warning: "UserWarning: CUDA initialization: The NVIDIA driver on your system is too old (found version 12020)."
      error: torch.cuda.is_available() is False
    moral: The driver and torch both work, but their versions do not match. CUDA 13 needs driver 580 or newer.
  - target: npu
    complaint: I was given chips 4 and 5, so I asked for 4 and 5.
    changes:
      container: true
      nodes: [davinci4, davinci5, davinci_manager, devmm_svm, hisi_hdc]
      ids: [4, 5]
      variables: {ASCEND_RT_VISIBLE_DEVICES: "4,5"}
      stage: count
      error: torch.npu.is_available() is False
    moral: The variable counts from 0 over the chips that are present. Here they are 0 and 1.
  - target: hpu
    complaint: I made a clean virtual environment on the Gaudi host.
    changes:
      packages: {torch: 2.9.0+cpu, habana-torch-plugin: null}
      error: "ModuleNotFoundError: No module named 'habana_frameworks'"
    moral: A CPU build of torch is enough for eager mode, but the plugin has to come from Intel's installer.
  - target: hpu
    complaint: is_available() is True, but the first tensor fails. Two notebooks are open.
    changes:
      used: 94000
      stage: compute
      error: "RuntimeError: synStatus=8 [Device not found] Device acquire failed."
    moral: Nothing is broken. Other processes use both cards. is_available() does not detect that, but a computation does.
  - target: hpu
    complaint: The same job works on some nodes of the cluster, but not on this one.
    changes:
      pci: null
      driver: null
      nodes: []
      files: {/sys/module/habanalabs/version: null}
      tool: habanalabs driver is not loaded or no AIPs available, aborting...
      stage: count
      error: torch.hpu.is_available() is False
    moral: Every node has the software, but this node has no card. There is nothing to repair. Ask the scheduler for a node with the card.
