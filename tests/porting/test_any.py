"""The module that `--to any` adds, and how a project comes to import it."""

import glob
import json
import runpy
import subprocess
import sys

import pytest
import torch

from labutils import porting, targets, variables
from labutils.errors import BadInput
from labutils.porting import destination, portable_module, saving

MOVES = "import torch\nx = torch.ones(1).to('cuda' if torch.cuda.is_available() else 'cpu')\n"


@pytest.fixture
def load(monkeypatch, tmp_path):
    """Import the module on a made-up machine."""
    if torch.backends.cuda.is_built():
        pytest.skip("torch-cuda behaves otherwise")

    def run(asked="", device_file=None, plugin=None):
        monkeypatch.setenv("ANYDEVICE", asked)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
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


def test_with_no_card_a_script_keeps_its_fallback_and_is_told(load, capsys):
    module = load()
    assert module["is_available"]() is False and module["TYPE"] == "cuda"
    assert capsys.readouterr().err.count("no card was found") == 1


def test_a_plugin_with_no_card_is_a_fallback_too(load):
    assert load(plugin="profiler = None")["is_available"]() is False


def test_it_can_be_told_the_cpu(load, capsys):
    module = load("cpu", "/dev/davinci0")
    assert (module["device"](3), module["BACKEND"], module["CARD"]) == ("cpu", "gloo", "cuda")
    assert "using cpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"asked": "cuda"}, "was asked for"),
        ({"asked": "hpu"}, "habana_frameworks"),
        ({"asked": "gpu"}, "Choose from"),
        ({"asked": "npu", "plugin": "profiler = None"}, "was asked for"),
        ({"device_file": "/dev/nvidia0"}, "is there"),
        ({"device_file": "/dev/davinci3"}, "torch_npu"),
        ({"device_file": "/dev/davinci3", "plugin": "profiler = None"}, "is there"),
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
        assert (
            module["DRIVERS"][name][1] == variables.find_counterpart(variables.VISIBLE, name).name
        )
        assert (
            f'"{name}": {{"backend": "{facts.compiler}"}}' in portable_module.TEMPLATE.read_text()
        )
    assert "labutils" not in portable_module.TEMPLATE.read_text()


@pytest.mark.parametrize(
    ("files", "home", "commands"),
    [
        (
            {"t.py": "import util.a\n", "util/a.py": MOVES, "tools/b.py": MOVES},
            ".",
            ["t.py", "tools/b.py"],
        ),
        (
            {
                "pyproject.toml": '[project]\nname = "my-lib"\n',
                "src/my_lib/__init__.py": "from . import a\nfrom .deep import b\n",
                "src/my_lib/a.py": f"import my_lib\n{MOVES}",
                "src/my_lib/deep/b.py": f"from .. import a\n{MOVES}",
                "src/t.py": "import my_lib\n",
            },
            "src/my_lib",
            ["src/t.py"],
        ),
    ],
)
def test_every_file_finds_the_one_module(tmp_path, files, home, commands):
    root = tmp_path / "project"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    saving.write_in_place(porting.port(root, "any"))
    assert list(root.rglob("anydevice.py")) == [root / home / "anydevice.py"]
    again = porting.port(root, "any")
    assert not again.changed and not again.findings
    # The imports are what is tried here, so a stand-in for torch saves the time to load it.
    (root / home / "anydevice.py").write_text("TYPE = CARD = 'cpu'\nis_available = bool\n")
    (tmp_path / "torch.py").write_text("from unittest import mock\nones = mock.Mock()\n")
    for command in commands:
        subprocess.run(
            [sys.executable, root / command], env={"PYTHONPATH": str(tmp_path)}, check=True
        )


def test_an_intersection_with_a_set_is_a_test_for_the_card():
    new, _ = porting.port_example('on_gpu = {x.device.type} & {"cuda"}\n', "any")
    assert new.endswith("& {anydevice.CARD}\n")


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
