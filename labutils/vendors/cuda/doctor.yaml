# What `labutils doctor` looks for. `queries` are the only arguments that the status tool is
# ever given, and all of them only read. doctor/facts.py describes the fields.

source: "The usual names on Linux; vllm-project/vllm-ascend issue 9490 lists the nodes"
nodes: /dev/nvidiaN
signs: ["/dev/nvidia[0-9]*"]
shared_nodes: [/dev/nvidiactl]
driver_version:
  /sys/module/nvidia/version: '^(\d\S*)'
  /proc/driver/nvidia/version: '^NVRM version:.*?\s(\d+\.[\d.]+)\s'
driver_fix: "On the host, install NVIDIA's driver, run `sudo modprobe nvidia`, and read `dmesg`."
container_fix: "Install the NVIDIA Container Toolkit on the host, and start the container with `--gpus all`."
queries: {table: []}

table:
  banner: 'NVIDIA-SMI\s+\d'
  heading: GPU
  names: '\b(NVIDIA|Tesla|Quadro|GeForce) \w'
  usual_headers:
    - |
      | GPU Name Persistence-M      | Bus-Id Disp.A | Volatile Uncorr. ECC |
      | Fan Temp Perf Pwr:Usage/Cap | Memory-Usage  | GPU-Util Compute M.  |

versions:
  cuda_driver:
    of: [CUDA, its oldest driver]
    source: https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
    pairs: {"11": ["450"], "12": ["525"], "13": ["580"]}
