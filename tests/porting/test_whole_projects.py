"""Settings, requirements, Dockerfiles and code, ported in step."""

import json
from pathlib import Path

import pytest

READS = 'import torch\nkind = cfg["where"]\nx.to(kind)\nfast = kind == "cuda"\n'


def rules(result):
    found = {}
    for finding in result.manual:
        found.setdefault(Path(finding.path).name, set()).add(finding.rule)
    return found


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.yaml", "# on cuda\ntrain:\n  where: cuda  # here\n"),
        ("c.yaml", "\ufeffnote: é中\r\nwhere: 'cuda:0'\r\n"),
        ("c.yaml", "where: ${oc.env:WHERE,cuda}\n"),
        ("c.yaml", "{{ template }}\nwhere: cuda\n"),
        ("c.json", '{"a": [1, {"where": "cuda"}]}'),
        ("c.toml", '[train]\nwhere = "cuda"\n'),
        ("c.ini", "[train]\nwhere = cuda\n"),
    ],
)
def test_a_value_changes_in_step_with_the_code_that_reads_it(port_project, name, text):
    new, result = port_project({name: text, "t.py": READS}, "npu")
    assert new[name] == "npu".join(text.rsplit("cuda", 1)) and 'kind == "npu"' in new["t.py"]
    assert not result.manual


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("job.yaml", "args:\n- --where\n- cuda\n"),
        ("job.yaml", "command: python t.py --where cuda\n"),
        ("run.sh", "python t.py --where cuda\n"),
        ("Dockerfile", 'CMD ["python", "t.py", "--where", "cuda"]\n'),
        ("Makefile", "WHERE ?= cuda\ntrain:\n\tpython t.py --where $(WHERE)\n"),
    ],
)
def test_a_jobs_value_is_listed_and_left(port_project, name, text):
    new, result = port_project({name: text, "t.py": READS}, "npu")
    assert new[name] == text and rules(result) == {name: {"device-string"}}


@pytest.mark.parametrize("to", ["hpu", "npu", "any"])
def test_a_test_of_what_people_type_is_still_listed_after_the_port(port_project, to):
    code = (
        'import torch\np.add_argument("--device", default="cpu")\nargs = p.parse_args()\n'
        'x.to("cuda" if args.device == "cuda" and torch.cuda.is_available() else "cpu")\n'
    )
    new, result = port_project({"t.py": code}, to)
    assert new["t.py"] != code
    assert rules(result) == rules(port_project(new, to)[1]) == {"t.py": {"unclear"}}


def test_where_one_cannot_change_none_does(port_project):
    files = {"c.yaml": "where: cuda\n", "t.py": READS, "u.py": 'n = cfg["where"][5:]\n'}
    new, result = port_project(files, "npu")
    assert new == files and set(rules(result)) == {"c.yaml", "t.py"}


def test_a_waived_value_keeps_its_test(port_project):
    files = {"c.yaml": "where: cuda  # labutils: ignore[device-string]\n", "t.py": READS}
    new, result = port_project(files, "npu")
    assert new == files and rules(result) == {"t.py": {"linked-literal"}} and result.waived


def test_code_for_several_devices_keeps_serving_cuda(port_project):
    code = (
        "import torch\n"
        "def pick():\n"
        '    return "cuda" if torch.cuda.is_available() else "cpu"\n'
        'BACKENDS = {"cuda": "nccl", "npu": "hccl", "hpu": "hccl", "cpu": "gloo"}\n'
        "dev = torch.accelerator.current_accelerator()\n"
        'backend = "nccl" if dev.type == "cuda" else "hccl"\n'
    )
    for to in ("hpu", "npu"):
        new, result = port_project({"t.py": code}, to)
        assert new["t.py"] == code and {finding.line for finding in result.manual} == {3, 5}
    new, result = port_project({"t.py": code}, "any")
    assert new["t.py"].endswith(code[code.index("BACKENDS") :]) and not result.manual


def test_everything_around_the_python_is_listed(port_project):
    files = {
        "requirements.txt": "numpy\ntorch==2.8.0+cu128\nFlash_Attn>=2 # fast\n".encode("utf-16"),
        "requirements/dev.txt": "pytest\ngit+https://github.com/NVIDIA/apex.git\ntorch==2.8.0\n",
        "pyproject.toml": '[project]\nkeywords = ["cuda"]\ndependencies = [\n"cupy-cuda12x",\n]\n',
        "setup.py": 'setup(install_requires=["numpy", "liger-kernel>=0.5"])\n',
        "environment.yml": "dependencies:\n- pytorch-cuda=12\n- pip:\n  - xformers\n",
        "Dockerfile": "FROM nvidia/cuda:12\nENV NCCL_DEBUG=INFO\nRUN pip install bitsandbytes\n",
        "compose.yaml": "a:\n  runtime: nvidia\n  environment:\n  - CUDA_VISIBLE_DEVICES=0\n",
        "k8s.yaml": "limits:\n  nvidia.com/gpu: 8\n",
        "accelerate.yaml": "distributed_type: MULTI_GPU\nmixed_precision: fp16\n",
        "ds.json": '{"fp16": {"enabled": true}, "optimizer": {"type": "OneBitAdam"}}',
        "train.yaml": "optim: paged_adamw_8bit\ntrainer:\n  accelerator: gpu\nengine: cudagraphs\n",
        "ops.cpp": "#include <cuda_runtime.h>\n",
        "run.bat": "set CUDA_VISIBLE_DEVICES=0\n",
    }
    new, result = port_project(files, "hpu")
    assert new == files
    assert rules(result) == {
        "requirements.txt": {"cuda-install", "flash-attn"},
        "dev.txt": {"apex", "torch-pin"},
        "pyproject.toml": {"cupy"},
        "setup.py": {"kernel-library"},
        "environment.yml": {"cuda-install", "flash-attn"},
        "Dockerfile": {"cuda-image", "variable-without-twin", "bitsandbytes"},
        "compose.yaml": {"gpu-request", "variable"},
        "k8s.yaml": {"gpu-request"},
        "accelerate.yaml": {"accelerate-config", "float16"},
        "ds.json": {"float16", "kernel-library"},
        "train.yaml": {"bitsandbytes", "lightning", "unknown-name"},
        "ops.cpp": {"cuda-extension"},
        "run.bat": {"unparsed"},
    }


def test_data_records_and_lock_files_are_no_noise(port_project):
    files = {
        "t.py": "import torch\nx.to(cfg['device'])\n",
        "vocab.json": '{"cuda": 7, "nccl": 8}',
        "questions.json": '[{"topic": "cuda"}]',
        "outputs/1/config.yaml": "note: on cuda\n",
        "uv.lock": 'name = "nvidia-nccl-cu12"\n',
        "package-lock.json": '{"cuda": "1"}',
        "README.md": "Run on cuda.\n",
        "c.yaml": "use_cuda: true\ncuda: false\nnote: We ran this on CUDA 12.\nlog: runs/cuda/a\n",
    }
    new, result = port_project(files, "npu")
    assert new == files and result.findings == [] and result.files == 2
    assert result.unread == {".json data": 2, ".yaml data": 1, "lock": 2, ".md": 1}
    assert len(result.unread_mentions) == 6


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("runs/exp1.yaml", "device: cuda\n"),
        ("data/config.json", '{"device": "cuda:0"}'),
        ("train.args", "--lr 1 --device cuda\n"),
        ("train.py.tmpl", "model.cuda()\n"),
    ],
)
def test_a_file_that_may_choose_cuda_is_listed_though_it_is_never_edited(port_project, name, text):
    new, result = port_project({name: text, "t.py": "import torch\n"}, "npu")
    assert new[name] == text and rules(result) == {Path(name).name: {"unparsed"}}


@pytest.mark.parametrize(
    "line",
    [
        "from liger_kernel.transformers import apply_liger_kernel_to_llama",
        "from unsloth import FastLanguageModel",
        "import mamba_ssm",
        "import vllm",
        "from deepspeed.ops.adam import FusedAdam",
        "import deepspeed; deepspeed.ops.adam.FusedAdam(p)",
        "from torchao.float8 import convert_to_float8_training",
        "from torch.nn.attention.flex_attention import flex_attention",
        "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.CUDNN_ATTENTION)",
        "import ray; ray.init(num_gpus=2)",
        "import faiss; faiss.index_cpu_to_all_gpus(index)",
        "TrainingArguments(fp16=True)",
        "TrainingArguments(fp16=torch.cuda.is_available())",
        "TrainingArguments(tf32=True)",
        "TrainingArguments(torch_compile=True)",
        "SFTConfig(use_liger_kernel=True)",
        "options = {'load_in_4bit': wanted}",
        "load(attn_implementation='flash_attention_2')",
        "from kernels import get_kernel",
        "load('kernels-community/flash-attn3')",
        "x.to(torch.float8_e4m3fn)",
        "torch._scaled_mm(a, b, s, s)",
        "torch.ops.aten._weight_int4pack_mm(x, w, 32, z)",
        "x.to_sparse()",
        "torch.sparse.mm(a, b)",
        "import tilelang",
        "import submitit; executor.update_parameters(gpus_per_node=8)",
        "import jax.numpy as jnp",
        "from mmcv.ops import nms",
        "import torch_scatter",
        "import os; os.path.exists('/dev/nvidia0')",
        "from ultralytics import YOLO; YOLO(w).train(device=0)",
    ],
)
@pytest.mark.parametrize("to", ["hpu", "npu", "any"])
def test_todays_libraries_and_options(port, line, to):
    assert port(f"import torch\n{line}\n", to)[1].manual


@pytest.mark.parametrize(
    "line",
    [
        "ok = x.dtype in (torch.float8_e4m3fn, torch.int8)",
        "import scipy; scipy.sparse.eye(2)",
        "import mmcv; mmcv.imread(path)",
        "from .kernels import get_kernel",
        "use = config.sparse",
        "def f():\n with autocast(): y = net(x)\ndef g(y): return y.numpy()",
        "with autocast(): y = batch.to(d)\ny.cpu().numpy()",
    ],
)
def test_what_only_looks_like_them_is_not_listed(port, line):
    assert port(f"import torch\n{line}\n", "any")[1].findings == []


def test_an_option_is_seen_through_a_parameter(port):
    code = (
        'def make(on, kind="fp16"):\n    return Accelerator(mixed_precision=kind if on else "no")\n'
    )
    assert [finding.rule for finding in port(code, "hpu")[1].manual] == ["float16"]


def test_a_folder_hides_a_package_of_its_name_only_where_the_import_finds_it(port_project):
    files = {"lib/__init__.py": "", "lib/tilelang/__init__.py": "", "lib/a/b.py": "import tilelang"}
    assert rules(port_project(files, "any")[1]) == {"b.py": {"kernel-language"}}
    assert not port_project({"jax/__init__.py": "", "t.py": "import jax"}, "any")[1].findings


def test_a_notebooks_other_languages_are_read(port_project):
    sources = ["%%writefile c.yaml\nwhere: cuda\n", READS, "%%cuda_magic -arch cuda_90\nnvcc\n"]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    new, result = port_project({"n.ipynb": json.dumps({"cells": cells})}, "npu")
    assert "where: npu" in new["n.ipynb"] and {finding.cell for finding in result.manual} == {3}


@pytest.mark.parametrize("to", ["hpu", "any"])
def test_a_test_that_guards_a_kernel_in_another_file_stays(port_project, to):
    code = (
        "def fast(x):\n    from .kernels import scan\n    return scan(x)\n"
        "def run(x):\n    if x.is_cuda:\n        return fast(x)\n    return x.cumsum(0)\n"
    )
    new, result = port_project({"t.py": code, "kernels.py": "import triton\n"}, to)
    assert new["t.py"] == code and rules(result)["t.py"] == {"cuda-only-branch"}


def test_one_code_base_translates_a_setting_in_every_file_that_reads_it(port_project):
    files = {"c.yaml": "where: cuda\n", "t.py": READS, "u.py": 'y.to(cfg["where"])\n'}
    new, result = port_project(files, "any")
    assert new["u.py"].endswith('y.to(anydevice.setting(cfg["where"]))\n') and not result.manual


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ("where: [cuda]\n", ""),
        ("where: cuda\nnet:\n  place: ${where}\n", ""),
        ("net:\n  _target_: lib.Net\n  where: cuda\n", ""),
        ("net:\n  where: cuda\n", 'lib.Net(**cfg["net"])\n'),
        ("where: cuda\n", "def run(where): y.to(where)\nrun(**yaml.safe_load(file))\n"),
    ],
)
def test_a_setting_that_one_code_base_cannot_translate_is_listed(port_project, settings, code):
    _, result = port_project({"c.yaml": settings, "t.py": READS + code}, "any")
    assert "c.yaml" in rules(result)


JOB = 'D=${D:-cuda}\n[ "$D" = cuda ] && FAST=--amp\npython t.py --where "$D" $FAST\n'


@pytest.mark.parametrize("job", [{"run.sh": JOB}, {"job.yaml": "run: python t.py --where cuda\n"}])
def test_one_code_base_translates_an_option_where_it_is_parsed(port_project, job):
    code = 'p.add_argument("--where", choices=["cpu", "cuda"])\nx.to(p.parse_args().where)\n'
    new, result = port_project({**job, "t.py": code}, "any")
    assert 'choices=["cpu", anydevice.CARD], type=anydevice.setting)' in new["t.py"]
    assert job.items() <= new.items() and not result.manual
    assert port_project(new, "any")[1].findings == []


@pytest.mark.parametrize("more", ['y.to(os.environ["D"])', 'q.add_argument("--where", type=f)'])
def test_a_scripts_value_that_also_goes_past_the_parser_is_listed(port_project, more):
    code = f'p.add_argument("--where")\nx.to(p.parse_args().where)\n{more}\n'
    _, result = port_project(
        {"run.sh": f"export {JOB}" if "D" in more else JOB, "t.py": code}, "any"
    )
    assert rules(result) == {"run.sh": {"fixed-device"}}


def test_an_option_agrees_with_a_program_that_reads_argv_itself(port_project):
    code = 'import sys\nd = sys.argv[2]\nx.to(d if d[:4] == "cuda" else "cpu")\n'
    files = {"run.sh": "python t.py --device cuda\n", "t.py": code}
    new, result = port_project(files, "npu")
    assert new == files and set(rules(result)) == set(files)


@pytest.mark.parametrize("use", ["Kind[x.device.type.upper()]", "x.to(Kind.CUDA.name.lower())"])
def test_the_name_of_an_enumerations_member_cannot_follow(port, use):
    code = f'class Kind(Enum):\n    CUDA = "cuda"\nx.to(Kind.CUDA.value)\n{use}\n'
    new, result = port(code, "npu")
    assert new == code and rules(result) == {"script.py": {"device-spelling"}}


def test_a_projects_own_accelerator_option_is_not_lightnings(port_project):
    files = {"c.yaml": "accelerator: gpu\n", "t.py": 'fast = cfg["accelerator"] == "gpu"\n'}
    assert port_project(files, "npu")[1].findings == []


def test_a_generated_list_of_requirements_gives_one_finding_of_each_kind(port_project):
    pins = "".join(f"nvidia-{name}-cu12==1\n    # via torch\n" for name in ("nccl", "cublas"))
    _, result = port_project({"requirements.txt": f"{pins}triton==3\n"}, "npu")
    assert [finding.rule for finding in result.manual] == ["cuda-install", "triton"]


def test_the_negative_form_of_a_projects_own_flag_is_no_finding(port_project):
    files = {"t.py": "class Args:\n    cuda: bool = True\n", "run.sh": "python t.py --no-cuda\n"}
    assert port_project(files, "npu")[1].findings == []


@pytest.mark.parametrize("name", ["kernel.h", "kernel.cpp", "kernel.cu", "CMakeLists.txt"])
def test_the_source_of_an_extension_is_listed(port_project, name):
    _, result = port_project({name: "#include <cuda.h>\n"}, "npu")
    assert rules(result) == {name: {"cuda-extension"}}


@pytest.mark.parametrize(("to", "is_ported"), [("npu", True), ("hpu", False), ("any", False)])
def test_the_code_around_a_triton_kernel_is_ported_where_the_kernel_can_stay(
    port_project, to, is_ported
):
    user = "import torch\nfrom {0} import run\n\ndef f():\n    return run(torch.ones(1).cuda())\n"
    project = {
        "kernels.py": "import torch\nimport triton\ndef run(x):\n    torch.cuda.synchronize()\n",
        "loader.py": "import fast_cuda\n\nrun = fast_cuda.run\n",
        "a.py": user.format("kernels"),
        "b.py": user.format("loader"),
    }
    new, result = port_project(project, to)
    assert [("cuda" not in new[name]) for name in ("kernels.py", "a.py")] == [is_ported] * 2
    assert new["b.py"] == project["b.py"]
    assert "triton" in [finding.rule for finding in result.manual]
