# A SYNTHETIC healthy machine, for lesson 01 and the tests. It is no recording of a real one.

pci: "1da3:1020"
driver: habanalabs
nodes: [accel/accel0, accel/accel1, accel/accel_controlD0, accel/accel_controlD1]
files:
  /sys/module/habanalabs/version: 1.23.0-0000000
  /usr/lib/habanalabs/libtpc_kernels.so: ""
variables: {GC_KERNEL_PATH: /usr/lib/habanalabs/libtpc_kernels.so}
packages: {torch: 2.9.0+hpu.1.23.0.695, habana-torch-plugin: 1.23.0.695}
tool: |
  | HL-SMI Version:   hl-1.23.0                                   |
  | Driver Version:   1.23.0-0000000                              |
  |   0  HL-225    N/A | 0000:10:00.0        N/A |              0 |
  | N/A  30C  P0  80W  |   {used:5}MiB /   98304MiB |  0%         0% |
  |   1  HL-225    N/A | 0000:11:00.0        N/A |              0 |
  | N/A  30C  P0  80W  |   {used:5}MiB /   98304MiB |  0%         0% |
