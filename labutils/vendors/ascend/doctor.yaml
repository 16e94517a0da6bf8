# What `labutils doctor` looks for. `queries` are the only arguments that the status tool is
# ever given, and all of them only read. doctor/facts.py describes the fields.

source: "Ascend/pytorch docker/OVERVIEW.md; Ascend/mind-cluster docs/en/scheduling"
nodes: /dev/davinciN
signs: ["/dev/davinci[0-9]*"]
shared_nodes: [/dev/davinci_manager, /dev/devmm_svm, /dev/hisi_hdc]
group: HwHiAiUser
driver_version: {/usr/local/Ascend/driver/version.info: '^Version=(\S+)'}
driver_library: libascend_hal.so
driver_folders: [/usr/local/Ascend/driver/lib64/driver, /usr/local/Ascend/driver/lib64, /usr/lib64]
driver_fix: "On the host, install Huawei's driver and firmware, reboot, and read `dmesg`."
container_fix: >-
  Start the container with `--device /dev/davinci0`, `--device /dev/davinci_manager`,
  `--device /dev/devmm_svm`, `--device /dev/hisi_hdc` and
  `-v /usr/local/Ascend/driver:/usr/local/Ascend/driver:ro`.
queries: {table: [info]}
shim: TORCH_TRANSFER_TO_NPU

runtime:
  source: "Ascend/pytorch README.md; torch-npu 2.13 utils/collect_env.py and npu/_kernel_check.py"
  set_env:
    - /usr/local/Ascend/ascend-toolkit/set_env.sh
    - /usr/local/Ascend/cann/set_env.sh
    - ~/Ascend/ascend-toolkit/set_env.sh
    - ~/Ascend/cann/set_env.sh
  version_files: ["*/ascend_toolkit_install.info", "ascend_*_install.info", "*/ascend_*_install.info"]
  kernels: built-in/op_impl/ai_core/tbe/kernel

# Source: Ascend/msit utils/ascend.py
pci:
  d100: Ascend 310, for inference
  d500: Ascend 310P, for inference
  d801: first Ascend 910
  d802: Ascend A2
  d803: Ascend A3
inference_pci: [d100, d500]
inference_fix: Train on an Ascend 910 (A2 or A3). This chip is made for inference.

table:
  banner: 'npu-smi\s+\d'
  heading: NPU
  names: '\|\s*(\d+\s+)?(Ascend ?)?(310|910|950)\S*\s*\|'
  processes_since: "23"  # an older driver's table ends after the cards
  usual_headers:
    - |
      | NPU Name | Health | Power(W) Temp(C) Hugepages-Usage(page)    |
      | Chip     | Bus-Id | AICore(%) Memory-Usage(MB) HBM-Usage(MB) |
    - |
      | NPU Name    | Health | Power(W) Temp(C) Hugepages-Usage(page) |
      | Chip Device | Bus-Id | AICore(%) Memory-Usage(MB)             |
    - |
      | NPU ID | Name | Health | Power(W) Temp(C) Hugepages-Usage(page)     |
      |        |      | Bus-Id | NPU Util(%) Memory-Usage(MB) HBM-Usage(MB) |

# What a name in that table means. The first row that matches counts.
# Sources: Ascend/pytorch NpuVariables.cpp; lablup/all-smi
chips:
  - {name: "310", family: "an inference chip, with no bfloat16"}
  - {name: '910B\d', family: "Ascend A2, a training chip"}
  - {name: '^Ascend910(_93\d\d)?$', heading: Phy-ID, family: "Ascend A3, a training chip"}
  - {name: ^Ascend950, family: "the Ascend 950 generation, with bfloat16"}
  - {name: 910(A|B|Pro.|PremiumA)$, family: "the first Ascend 910, a training chip with no bfloat16"}

# Releases that their makers list together. A pair that is absent is unknown, not wrong.
# A release stands for those under it: "8.5" covers 8.5.0. A .postN release needs its own row.
versions:
  torch_npu_cann:
    of: [torch-npu, CANN]
    source: "Ascend/pytorch at 9e73e70: COMPATIBILITY.en.md; README.md for 2.10.0.post2"
    pairs:
      "2.12.0": ["9.1.0"]
      "2.11.0": ["9.1.0"]
      "2.10.0.post4": ["9.1.0"]
      "2.9.0.post6": ["9.1.0"]
      "2.7.1.post8": ["9.1.0"]
      "2.9.0.post2": ["9.0.0"]
      "2.8.0.post4": ["9.0.0"]
      "2.7.1.post4": ["9.0.0"]
      "2.9.0": ["8.5.0"]
      "2.8.0.post2": ["8.5.0"]
      "2.7.1.post2": ["8.5.0"]
      "2.6.0.post5": ["8.5.0"]
      "2.8.0": ["8.3.RC1"]
      "2.7.1": ["8.3.RC1"]
      "2.6.0.post3": ["8.3.RC1"]
      "2.1.0.post17": ["8.3.RC1"]
      "2.6.0": ["8.2.RC1"]
      "2.5.1.post1": ["8.2.RC1"]
      "2.1.0.post13": ["8.2.RC1"]
      "2.5.1": ["8.1.RC1"]
      "2.4.0.post4": ["8.1.RC1"]
      "2.3.1.post6": ["8.1.RC1"]
      "2.1.0.post12": ["8.1.RC1"]
      "2.4.0.post2": ["8.0.0"]
      "2.3.1.post4": ["8.0.0"]
      "2.1.0.post10": ["8.0.0"]
      "2.4.0": ["8.0.RC3"]
      "2.3.1.post2": ["8.0.RC3"]
      "2.1.0.post8": ["8.0.RC3"]
      "2.3.1": ["8.0.RC2"]
      "2.2.0.post2": ["8.0.RC2"]
      "2.1.0.post6": ["8.0.RC2"]
      "2.2.0": ["8.0.RC1"]
      "2.1.0.post4": ["8.0.RC1"]
      "2.1.0": ["7.0.0"]
      "2.10.0.post2": ["9.0.0"]
