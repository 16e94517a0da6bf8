"""The doctor and explain on real stacks that need no card.

Two tests need a side folder. `make test` makes the second:

    pip install --target .cache/torch-cuda torch==2.14.1    # over 5 GB
    pip install --target .cache/numpy-2 --no-deps numpy==2.4.6
"""

import json
import os
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest

from labutils.doctor.diagnosis import diagnose
from labutils.doctor.layers import Layer
from labutils.doctor.machine import Machine
from labutils.explain.explanation import explain_text

pytestmark = pytest.mark.slow
CACHE = Path(__file__).parents[2] / ".cache"


def side(name):
    if not (CACHE / name).is_dir():
        pytest.skip(f"there is no .cache/{name}: this file says how to make it")
    return str(CACHE / name)


@pytest.fixture(scope="module")
def torch_npu(tmp_path_factory):
    wheels = list(CACHE.glob("torch-npu/*.whl"))
    if not wheels:
        pytest.skip("no torch-npu wheel: `make test` downloads it")
    if f"cp3{sys.version_info.minor}" not in wheels[0].name or os.uname().machine != "x86_64":
        pytest.skip("the torch-npu wheel is for another Python or processor")
    folder = tmp_path_factory.mktemp("torch-npu")
    with zipfile.ZipFile(wheels[0]) as wheel:
        wheel.extractall(folder)
    return str(folder)


@pytest.fixture
def doctor(labutils):
    def run(name, **variables):
        done = labutils("doctor", "--json", "--require", name, **variables)
        report = json.loads(done.stdout)["targets"]
        if report[name]["state"] not in ("absent", "usable") and name != "cpu":
            pytest.skip("this machine has that card")
        assert done.returncode == (not report[name]["usable"])
        return report, {layer["name"]: layer for layer in report[name]["layers"]}

    return run


def causes(code, **variables):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode
    return [match.id for match in explain_text(done.stderr).matches]


def cuda_build():
    if "+cpu" not in metadata.version("torch") and sys.platform == "linux":
        return ""  # the environment's own torch is PyPI's
    return side("torch-cuda")


def test_the_cpu(doctor):
    report, layers = doctor("cpu")
    assert report["cpu"]["usable"] and metadata.version("torch") in layers["torch build"]["detail"]


def test_torch_npu_without_cann(doctor, torch_npu):
    report, layers = doctor("npu", PYTHONPATH=torch_npu)
    assert report["npu"]["failed_layer"] == "runtime" and "set_env.sh" in layers["runtime"]["fix"]
    if layers["torch build"]["status"] == "ok":
        assert "libhccl.so" in layers["plugin"]["detail"]
        assert causes("import torch", PYTHONPATH=torch_npu) == ["cann-library", "autoload-failed"]
        assert "AUTOLOAD=0" in report["cpu"]["layers"][0]["fix"]


def test_a_cuda_build_with_no_driver(doctor):
    report, layers = doctor("cuda", PYTHONPATH=cuda_build())
    assert not report["cuda"]["usable"] and report["cpu"]["usable"]
    assert (layers["kernel driver"]["status"], layers["torch build"]["status"]) == ("absent", "ok")
    found = causes("import torch; torch.ones(1).cuda()", PYTHONPATH=cuda_build())
    assert found[0] == "cuda-no-driver"


def test_torch_npu_on_a_cuda_build(doctor, torch_npu):
    _, layers = doctor("npu", PYTHONPATH=os.pathsep.join([torch_npu, cuda_build()]))
    assert layers["torch build"]["status"] == "failed" and "CUDA" in layers["torch build"]["detail"]


def test_a_shim_on_the_real_torch(doctor, tmp_path):
    (tmp_path / "shim").mkdir()
    (tmp_path / "shim/sitecustomize.py").write_text(
        "import sys\n"
        "if sys.argv[0] == '-c':\n"
        "    import torch\n"
        "    ones, torch.cuda.is_available = torch.ones, lambda: True\n"
        "    torch.ones = lambda *size, device=None: ones(*size)\n"
    )
    report, layers = doctor("cuda", PYTHONPATH="shim")
    assert not report["cuda"]["usable"] and "shim" in layers["computation"]["detail"]


def test_mindspore_asked_for_ascend():
    found = diagnose(Machine(), ["mindspore"], required=["mindspore"])["mindspore"]
    if found.signs:
        pytest.skip("this machine has that card")
    (plugin,) = (layer for layer in found.layers if layer.name is Layer.PLUGIN)
    assert not found.usable and "Unsupported device target Ascend" in plugin.detail
    assert "set_env.sh" in plugin.fix


def test_mindspore_on_numpy_2():
    numpy = side("numpy-2")
    machine = Machine(variables={**os.environ, "PYTHONPATH": numpy}, path=[numpy, *sys.path])
    assert diagnose(machine, ["mindspore"])["mindspore"].failed.name is Layer.PAIRING
    assert causes("import mindspore; mindspore.Tensor([1.0]) + 1", PYTHONPATH=numpy)[0] == "numpy-2"
