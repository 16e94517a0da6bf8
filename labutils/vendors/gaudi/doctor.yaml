# What `labutils doctor` looks for. `queries` are the only arguments that the status tool is
# ever given, and all of them only read. doctor/facts.py describes the fields.

source: "HabanaAI/habana-container-runtime README.md; docs.habana.ai: hl-smi, Software Installers"
nodes: /dev/accel/accelN
shared_nodes: []
signs: ["/sys/bus/pci/drivers/habanalabs/*:*", "/dev/accel/accel_controlD[0-9]*"]  # other makers' chips have accelN too
driver_version: {/sys/module/habanalabs/version: '^(\d\S*)'}
driver_fix: "On the host, install habanalabs-dkms, run `sudo modprobe habanalabs`, and read `dmesg`."
container_fix: "Start the container with `--runtime=habana -e HABANA_VISIBLE_DEVICES=all`."
queries: {table: [], modules: [-Q, "index,module_id", -f, csv]}
shim: PT_HPU_GPU_MIGRATION

# Source: HabanaAI/drivers.accel.habanalabs.kernel habanalabs_drv.c
pci:
  "1000": Gaudi
  "1001": Gaudi
  "1010": Gaudi
  "1011": Gaudi
  "1020": Gaudi 2
  "1060": Gaudi 3
  "1063": Gaudi 3

table:
  banner: HL-SMI Version
  heading: AIP
  names: '\bHL-\d|module_id'
  usual_headers:
    - |
      | AIP Name Persistence-M      | Bus-Id Disp.A | Volatile Uncorr. ECC |
      | Fan Temp Perf Pwr:Usage/Cap | Memory-Usage  | AIP-Util Compute M.  |

# What a name in that table means. The first row that matches counts.
# Sources: vllm-project/vllm-gaudi gaudi_topology.py; lablup/all-smi
chips:
  - {name: ^HL-225, family: Gaudi 2}
  - {name: ^HL-3(25|38), family: Gaudi 3}

# Releases that their makers list together. A pair that is absent is unknown, not wrong.
# A release stands for those under it: "8.5" covers 8.5.0. A .postN release needs its own row.
versions:
  gaudi_torch:
    of: [Gaudi software, torch]
    source: >-
      docs.habana.ai Support Matrix, 1.14 to 1.23; HabanaAI/Setup_and_Install dockerfiles/common.mk;
      vllm-project/vllm-gaudi docs/release_notes.md and .cd/Dockerfile.ubuntu.pytorch.vllm for 1.24;
      the name of Intel's image, as its users quote it, for 1.24.2
    pairs:
      "1.14": ["2.1.1"]
      "1.15": ["2.2.0"]
      "1.16": ["2.2.2"]
      "1.17": ["2.3.1"]
      "1.18": ["2.4.0"]
      "1.19": ["2.5.1"]
      "1.20": ["2.6.0"]
      "1.21": ["2.6.0"]
      "1.22": ["2.7.1"]
      "1.23": ["2.9.0"]
      "1.24.0": ["2.10"]
      "1.24.1": ["2.11.0"]
      "1.24.2": ["2.13.0"]
