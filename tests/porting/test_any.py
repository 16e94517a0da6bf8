"""The module that `--to any` adds."""

import glob
import json
import os
import runpy
import subprocess
import sys

import pytest
import torch

from labutils import porting, targets, variables
from labutils.errors import BadInput
from labutils.porting import destination, portable_module, saving

PLUGIN = "profiler = None"
ASCENDS = "ASCEND_RT_VISIBLE_DEVICES"
MOVES = "import torch\nx = torch.ones(1).to('cuda' if torch.cuda.is_available() else 'cpu')\n"


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Import the module on a made-up machine."""
    if torch.backends.cuda.is_built():
        pytest.skip("torch-cuda behaves otherwise")

    def run(asked="", device_file=None, plugin=None, **variables):
        monkeypatch.setattr(os, "environ", {"ANYDEVICE": asked, **variables})
        matches = glob.fnmatch.fnmatch
        monkeypatch.setattr(glob, "glob", lambda p: [1] if matches(device_file or "", p) else [])
        if plugin is not None:
            (tmp_path / "torch_npu.py").write_text(plugin)
            monkeypatch.syspath_prepend(tmp_path)
            monkeypatch.setattr(torch, "npu", torch.cuda, raising=False)  # it finds no card
        try:
            return runpy.run_path(str(portable_module.TEMPLATE))
        finally:
            sys.modules.pop("torch_npu", None)

    return run


@pytest.mark.parametrize("device_file", [None, "/dev/nvidia0"])
def test_with_no_plugin_it_is_cuda_and_changes_nothing(load, capsys, device_file):
    module = load(device_file=device_file, CUDA_VISIBLE_DEVICES="3,1")
    assert module["is_available"]() is False and module["TYPE"] == "cuda"
    assert os.environ == {"ANYDEVICE": "", "CUDA_VISIBLE_DEVICES": "3,1"}
    assert capsys.readouterr().err == ""


def test_a_plugin_with_no_card_is_a_fallback_and_says_so_once(load, capsys):
    module = load(plugin=PLUGIN)
    assert [module["is_available"](), module["device_count"]()] == [False, 0]
    said = capsys.readouterr().err
    assert said.count("no npu card was found") == 1 and "using" not in said


def test_it_can_be_told_the_cpu(load, capsys):
    module = load("cpu", "/dev/davinci0")
    assert (module["device"](3), module["BACKEND"], module["CARD"]) == ("cpu", "gloo", "cuda")
    assert "goes to cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "seen"),
    [
        ({"CUDA_VISIBLE_DEVICES": "10, 2"}, "2,10"),
        ({"CUDA_VISIBLE_DEVICES": "1", ASCENDS: "5"}, "5"),
        ({"CUDA_VISIBLE_DEVICES": "1", ASCENDS: "0,1", f"ANYDEVICE_{ASCENDS}": "0,1"}, "1"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-8f2a"}, None),
        ({"CUDA_VISIBLE_DEVICES": ""}, None),
        ({}, None),
    ],
)
def test_it_gives_the_card_cudas_list_unless_the_card_has_its_own(load, given, seen):
    load(plugin=PLUGIN, **given)
    assert os.environ.get(ASCENDS) == seen


@pytest.mark.slow
@pytest.mark.parametrize("card", ["hpu", "npu"])
def test_a_shell_that_has_chosen_a_gpu_can_still_rehearse(tmp_path, card):
    (tmp_path / "t.py").write_text(f"{MOVES}assert x.device.type == '{card}'\n")
    saving.write_in_place(porting.port(tmp_path, "any"))
    command = [sys.executable, "-m", "labutils", "rehearse", "--as", card, "t.py"]
    subprocess.run(
        command, cwd=tmp_path, env={**os.environ, "CUDA_VISIBLE_DEVICES": "3"}, check=True
    )


@pytest.mark.slow
def test_each_gaudi_rank_gets_its_card_though_the_plugin_loaded_first(tmp_path):
    (tmp_path / "anydevice.py").write_text(portable_module.TEMPLATE.read_text())
    (tmp_path / "t.py").write_text(
        "import os\nimport habana_frameworks.torch.core\nimport anydevice\n"
        "open(os.environ['RANK'], 'w').write(os.environ['HLS_MODULE_ID'])\n"
    )
    command = [sys.executable, "-m", "labutils", "rehearse", "--as", "hpu", "--nproc", "2", "t.py"]
    variables = {**os.environ, "CUDA_VISIBLE_DEVICES": "5,4"}
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, capture_output=True)
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["5", "4"]


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"asked": "cuda"}, "cannot use"),
        ({"asked": "hpu"}, "habana_frameworks"),
        ({"asked": "gpu"}, "Choose from"),
        ({"asked": "npu", "plugin": PLUGIN}, "cannot use"),
        ({"device_file": "/dev/davinci3"}, "torch_npu"),
        ({"device_file": "/dev/davinci3", "plugin": PLUGIN}, "cannot use"),
        ({"plugin": "raise ImportError('libhccl.so')"}, "libhccl.so"),
    ],
)
def test_a_card_that_is_asked_for_or_broken_never_becomes_the_cpu(load, machine, cause):
    with pytest.raises((RuntimeError, ImportError, ValueError), match=cause):
        load(**machine)["device_count"]()


def test_it_agrees_with_the_vendors_facts(load):
    module = load()
    assert list(module["PLUGINS"]) == list(targets.REHEARSABLE)
    for name, plugin in module["PLUGINS"].items():
        facts = destination.get(name).facts
        assert plugin == facts.plugin_import
        found = (variables.find_counterpart(old, name) for old in variables.TRANSLATED_AT_START)
        pairs = zip(variables.TRANSLATED_AT_START, found, strict=True)
        assert module["VARIABLES"][name] == {old: new.name for old, new in pairs if new}
        assert f'"{name}": "{facts.compiler}"' in portable_module.TEMPLATE.read_text()
    assert "labutils" not in portable_module.TEMPLATE.read_text()


@pytest.mark.parametrize("limit", [79, 88, 120])
def test_it_passes_a_projects_linter_and_formatter(limit):
    ruff = [sys.executable, "-m", "ruff"]
    options = ["--isolated", "--no-cache", f"--line-length={limit}", portable_module.TEMPLATE]
    subprocess.run([*ruff, "check", "--select=E,F,W,I,B,UP,SIM", *options], check=True)
    subprocess.run([*ruff, "format", "--check", *options], check=True)


def test_the_readers_own_copy_is_kept(tmp_path):
    (tmp_path / "t.py").write_text(MOVES)
    (tmp_path / "anydevice.py").write_text("TYPE = 1\nCARD = 2\n")
    with pytest.raises(BadInput, match="needs is_available"):
        porting.port(tmp_path, "any")
    (tmp_path / "anydevice.py").write_text("TYPE = 1\nCARD = 2\ndef is_available(): pass\n")
    assert [changed.path.name for changed in porting.port(tmp_path, "any").changed] == ["t.py"]


def test_the_diff_adds_the_module(labutils, tmp_path):
    cells = [{"cell_type": "code", "source": "%time x.cuda()"}]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": cells}))
    (changed, _) = porting.port(tmp_path / "n.ipynb", "any").changed
    assert changed.changes[0][2] == "import anydevice\n%time x.to(anydevice.TYPE)"
    (tmp_path / "t.py").write_text(MOVES)
    diff = labutils("port", "t.py", "--to", "any").stdout
    subprocess.run(["git", "apply", "-p0"], input=diff, text=True, cwd=tmp_path, check=True)
    assert (tmp_path / "anydevice.py").read_text() == portable_module.TEMPLATE.read_text()
