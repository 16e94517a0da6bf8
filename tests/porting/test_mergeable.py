"""What a reviewer asks of a port: it leaves CUDA's own code alone, and adds no lint error."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labutils import porting
from labutils.porting import rewriting, saving
from labutils.porting.spans import Edit

each_target = pytest.mark.parametrize("to", ["hpu", "npu", "any"])
PROPERTIES = "torch.cuda.get_device_properties(0).multi_processor_count"


@each_target
@pytest.mark.parametrize(
    "code",
    [
        f"def f():\n  if not torch.cuda.is_available():\n    return 64\n  return {PROPERTIES}",
        f"def f():\n    if not torch.cuda.is_available():\n        return\n    print({PROPERTIES})",
        "def f():\n  if not torch.cuda.is_available():\n    return\n"
        "  return torch.cuda.get_device_properties(torch.device('cuda')).major",
        "on = torch.cuda.is_available()\nneed('onnxruntime-gpu' if on else 'onnxruntime')",
        "if engine:\n    import tensorrt\n    d = torch.device('cuda:0')",
        f"for x in xs:\n    if not x.is_cuda:\n        continue\n    x.add_({PROPERTIES})",
        f"def f(x):\n    assert x.is_cuda\n    return {PROPERTIES}",
        "new = torch.cuda.is_available() and torch.cuda.get_device_capability() >= (9, 0)",
        "HAS_GPU = torch.cuda.is_available()\nif HAS_GPU:\n    import triton",
        "import k_cuda\ndef f(x):\n  if x.is_cuda:\n    return k_cuda.f(x, 'cuda')\n  return x",
        "@skipif(not torch.cuda.is_available())\ndef test():\n    torch.cuda.temperature()",
    ],
)
def test_a_guard_of_cuda_only_code_stays(port, code, to):
    new, result = port(f"import torch\n{code}\n", to)
    assert new == f"import torch\n{code}\n" and result.manual and not result.problems


def test_a_flag_with_other_uses_is_ported_and_its_guard_asks_for_cuda(port):
    code = "on = torch.cuda.is_available()\nif on:\n    x = x.cuda()\nif on:\n    import apex\n"
    new, result = port(f"import torch\n{code}", "any")
    assert "on = anydevice.is_available()\n" in new and not result.problems
    assert new.endswith("if on and torch.cuda.is_available():\n    import apex\n")


@each_target
def test_a_kernel_and_its_wrapper_are_listed_and_not_edited(port_project, to):
    files = {
        "kernel.py": "import cutlass\nimport torch\ns = torch.cuda.Stream()\nx.to('cuda')\n",
        "t.py": (
            "import torch\nfrom kernel import launch\n"
            "def wrap(x):\n    with torch.cuda.device(x.device):\n        return launch(x.cuda())\n"
            "def move(x):\n    return x.cuda()\n"
        ),
    }
    new, result = port_project(files, to)
    assert new["kernel.py"] == files["kernel.py"] and new["t.py"].count("cuda") == 2
    assert [found.rule for found in result.manual].count("cuda-only-code") == 2


@each_target
@pytest.mark.parametrize(
    "code",
    [
        'load(attn_implementation="flash_attention_2")',
        "class Net(nn.Module):\n    def cuda(self): ...\nNet().cuda()",
        "try:\n    from torch.cuda.amp import autocast\nexcept E:\n    autocast = None\nautocast()",
    ],
)
def test_an_edit_that_could_change_the_result_is_left_to_the_reader(port, code, to):
    new, result = port(f"import torch\n{code}\n", to)
    assert new == f"import torch\n{code}\n" and result.manual


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.cuda.amp.autocast(on)", "anydevice.autocast(enabled=on)"),
        ("torch.distributed.is_nccl_available()", "anydevice.is_backend_available()"),
        ("torch.cuda.get_device_properties(i).name", "anydevice.get_device_properties(i).name"),
        ("net.to(gpu_ids[0])", "net.to(anydevice.device(gpu_ids[0]))"),
        ("torch.is_autocast_enabled()", None),
        ("print('CUDA:', torch.cuda.is_available())", None),
    ],
)
def test_one_code_base_needs_no_newer_torch_and_says_nothing_false(port, before, after):
    assert port(f"import torch\n{before}\n", "any")[0].splitlines()[-1] == (after or before)


@pytest.mark.parametrize(
    "first", ["import isaacgym", "import comet_ml  # before torch", "import zlib_ng"]
)
def test_a_package_that_comes_before_torch_still_does(port_project, first):
    new, _ = port_project(
        {"run/t.py": f"{first}\nimport torch\ntorch.ones(1).cuda()\nprint()\n"}, "any"
    )
    assert new["run/t.py"].startswith(f"{first}\nimport torch\nimport anydevice\n")


def test_types_stay_valid(port):
    code = (
        "import torch\n"
        'def f(s: torch.cuda.Stream, device: Literal["cpu", "cuda"] = "cuda"):\n    x.to(device)\n'
    )
    new, result = port(code, "any")
    line = 'torch.cuda.Stream, device: Literal["cpu", "cuda", "hpu", "npu"] = anydevice.TYPE)'
    assert line in new and not result.manual and port(new, "any")[1].findings == []


@pytest.mark.parametrize(
    ("code", "branch"),
    [
        (
            'if torch.cuda.is_available(): d = "cuda"\nelif torch.xpu.is_available(): d = "xpu"',
            '`elif hasattr(torch, "npu") and torch.npu.is_available(): d = "npu"`',
        ),
        ('if d == "cuda": x = x.cuda()\nelif d == "xpu": x = x.xpu()', 'x = x.to("npu")`'),
        ('B = {"cuda": "nccl", "xpu": "xccl"}[x.device.type]', '`"npu": "hccl"`'),
    ],
)
def test_the_remedy_for_several_devices_shows_the_branch(port, code, branch):
    for to in ("npu", "any"):
        assert branch in port(f"import torch\n{code}\n", to)[1].manual[0].remedy


@pytest.mark.parametrize(("edit", "cause"), [("(", "conflict"), ("# ", "hide the manual finding")])
def test_a_result_that_fails_the_second_scan_is_not_written(tmp_path, monkeypatch, edit, cause):
    (tmp_path / "bad.py").write_text("x.cuda().double()\n")
    (tmp_path / "good.py").write_text("x.cuda()\n")
    apply = rewriting._apply

    def apply_badly(source, edits, limit):
        wrong = {unit: [Edit(0, 0, edit)] for unit in edits}
        return apply(source, wrong if source.path.name == "bad.py" else edits, limit)

    monkeypatch.setattr(rewriting, "_apply", apply_badly)
    result = porting.port(tmp_path, "npu")
    assert [change.path.name for change in result.changed] == ["good.py"]
    assert [cause in problem.message for problem in result.problems] == [True]


IMPORTS = {
    "import os": "os.getcwd()",
    "import numpy as np": "np.zeros(1)",
    "from tqdm import tqdm": "tqdm([])",
    "from pkg import Zebra, zoo": "print(Zebra, zoo)",
    "from pkg.data import load": "load()",
    "from . import data": "data.load()",
    "from .utils import helper": "helper()",
}
USES = [
    'DEVICE = "cuda" if torch.cuda.is_available() else "cpu"',
    "print(torch.ones(1, 2, 3).cuda(), torch.zeros(4, 5, 6).cuda(), 1234567)",
    "print(torch.accelerator.current_accelerator())",
    "torch.backends.cudnn.deterministic = True",
]


@pytest.mark.slow
@settings(max_examples=40)
@given(
    st.sets(st.sampled_from(list(IMPORTS))),
    st.sets(st.sampled_from(USES), min_size=1),
    st.booleans(),
)
def test_a_port_adds_no_lint_error(tmp_path_factory, imports, uses, is_installed):
    root = tmp_path_factory.mktemp("lint")
    (root / "pkg").mkdir()
    (root / "pkg/__init__.py").touch()
    (root / "ruff.toml").write_text('line-length = 79\nlint.select = ["E", "F", "I", "RUF100"]\n')
    if is_installed:
        (root / "setup.py").write_text("from setuptools import setup\n\nsetup()\n")
    lines = ["import torch", *sorted(imports), *sorted(map(IMPORTS.get, imports)), *sorted(uses)]
    (root / "pkg/t.py").write_text("\n".join(lines) + "\n")

    def ruff(*arguments):
        command = [sys.executable, "-m", "ruff", *arguments, "--no-cache"]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout

    ruff("check", "--fix")
    ruff("format")
    result = porting.port(root, "any")
    saving.write_in_place(result)
    assert result.changed and not result.manual and not result.problems
    ruff("check")
    ruff("format", "--diff")


def test_a_default_and_its_test_stay_together_though_many_files_use_the_name(port_project):
    files = {f"m{number}.py": "def f(args): return args.device\n" for number in range(41)}
    files["rank.py"] = "def place(args, rank): return f'{args.device}:{rank}'\n"
    files["t.py"] = "p.add_argument('--device', default='cuda')\nfast = args.device == 'cuda'\n"
    new, result = port_project(files, "any")
    assert new == files
    assert all("anydevice.index(rank)" in found.remedy for found in result.manual)

    files["rank.py"] = files["rank.py"].replace("{rank}", "{anydevice.index(rank)}")
    new, result = port_project(files, "any")
    assert "cuda" not in new["t.py"] and not result.manual


def test_arguments_on_lines_of_their_own_keep_their_brackets_there(port):
    call = (
        "DistributedDataParallel(\n    net,\n    device_ids=[rank],\n    output_device=rank,\n)\n"
    )
    new, _ = port(f"from torch.nn.parallel import DistributedDataParallel\n{call}", "any")
    inner = new.splitlines()[-3:-1]
    assert all("except_on" in line and line.count("(") == line.count(")") for line in inner)
