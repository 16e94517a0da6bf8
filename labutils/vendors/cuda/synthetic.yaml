# A SYNTHETIC healthy machine, for lesson 01 and the tests. It is no recording of a real one.

pci: "10de:20b5"
driver: nvidia
nodes: [nvidia0, nvidia1, nvidiactl]
files: {/sys/module/nvidia/version: "535.104.12"}
variables: {}
packages: {torch: 2.9.1+cu128}
tool: |
  | NVIDIA-SMI 535.104.12           Driver Version: 535.104.12 |
  |   0  NVIDIA A100 80GB PCIe  On | 00000000:10:00.0 Off | 0  |
  | N/A  30C  P0  60W / 300W       |      0MiB / 81920MiB | 0% |
  |   1  NVIDIA A100 80GB PCIe  On | 00000000:11:00.0 Off | 0  |
  | N/A  30C  P0  60W / 300W       |      0MiB / 81920MiB | 0% |
