# A SYNTHETIC healthy machine, for lesson 01 and the tests. It is no recording of a real one.

pci: "19e5:d802"
driver: ascend
nodes: [davinci0, davinci1, davinci_manager, devmm_svm, hisi_hdc]
group: HwHiAiUser
files:
  /usr/local/Ascend/driver/version.info: Version=25.2.0
  /usr/local/Ascend/driver/lib64/driver/libascend_hal.so: ""
  /usr/local/Ascend/ascend-toolkit/set_env.sh: ""
  /usr/local/Ascend/cann-9.1.0/lib64/libascendcl.so: ""
  /usr/local/Ascend/cann-9.1.0/aarch64-linux/ascend_toolkit_install.info: version=9.1.0
  /usr/local/Ascend/cann-9.1.0/opp/version.info: ""
  /usr/local/Ascend/cann-9.1.0/opp/built-in/op_impl/ai_core/tbe/kernel/ascend910b: ""
variables:
  ASCEND_HOME_PATH: /usr/local/Ascend/cann-9.1.0
  ASCEND_OPP_PATH: /usr/local/Ascend/cann-9.1.0/opp
  LD_LIBRARY_PATH: /usr/local/Ascend/cann-9.1.0/lib64
packages: {torch: 2.12.0+cpu, torch-npu: 2.12.0}
tool: |
  | npu-smi 25.2.0              Version: 25.2.0                   |
  | {ids[0]}     910B3    | OK           | 90.0    35       0    / 0     |
  | 0              | 0000:10:00.0 | 0       0 / 0    3400 / 65536 |
  | {ids[1]}     910B3    | OK           | 90.0    35       0    / 0     |
  | 0              | 0000:11:00.0 | 0       0 / 0    3400 / 65536 |
