"""Choosing the mode. The machines and plugins here are synthetic."""

import importlib

import pytest

from labutils import doctor, rehearsal, targets
from labutils.course import lessons, opening
from labutils.errors import BadInput, Unusable

probe = importlib.import_module("labutils.doctor.probe")
HPU, NPU, CUDA, CPU = map(targets.get, ("hpu", "npu", "cuda", "cpu"))


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "ROOT", tmp_path)
    monkeypatch.setattr(probe, "_working", {})
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    (site / "torch.py").write_text("")

    def fit(*cards, plugin=None):
        for slot, card in enumerate(cards):
            folder = tmp_path / f"sys/bus/pci/devices/0000:0{slot}:00.0"
            folder.mkdir(parents=True)
            for name, value in zip(("vendor", "device"), card.split(":"), strict=True):
                (folder / name).write_text(f"0x{value}\n")
        if plugin is not None:
            (site / "torch_npu.py").write_text(plugin)
        importlib.invalidate_caches()
        return site

    return fit


def working(cards, product=64):
    return f"""
import torch
from unittest.mock import MagicMock
torch.npu, ones = MagicMock(), MagicMock()
torch.npu.device_count.return_value, torch.npu.get_device_name.return_value = {cards}, "Synthetic"
torch.ones = lambda *size, device: ones
ones.device.type, (ones @ ones).sum().item.return_value = "npu", {product}
"""


def test_no_card_rehearses_and_hardware_never_does(machine):
    machine("19e5:a222", "1da3:0001", plugin="raise ImportError('libhccl.so')")  # a NIC, a Goya
    assert doctor.found() is None
    for target in (HPU, NPU):
        assert doctor.decide(target, "auto").mode == "rehearsal"
        with pytest.raises(Unusable, match="no sign of any"):
            doctor.decide(target, "hardware")


def test_cuda_and_cpu_have_no_rehearsal(machine):
    assert doctor.decide(CPU, "auto").mode == "hardware"
    with pytest.raises(Unusable, match="use target cpu"):
        doctor.decide(CUDA, "auto")
    for target in (CUDA, CPU):
        with pytest.raises(BadInput, match="has no rehearsal"):
            doctor.decide(target, "rehearsal")


def test_a_working_card_is_hardware(machine):
    machine("19e5:d802", plugin=working(2))
    assert doctor.found() == "npu"
    assert doctor.decide(NPU, "auto") == doctor.Decision("hardware", "2 x Synthetic", 2)
    assert doctor.decide(NPU, "rehearsal").mode == "rehearsal"


@pytest.mark.parametrize(
    ("plugin", "diagnosis"),
    [
        (None, "broken: the Python package torch_npu is not installed"),
        ("raise ImportError('libhccl.so: cannot open')", "broken: ImportError: libhccl.so"),
        ("raise RuntimeError('NPU out of memory. Tried')", "it is busy"),
        ("import os; os.abort()", "crashed Python with signal 6"),
        (working(1, product=63), "came out wrong"),
    ],
)
def test_a_card_that_does_not_work_is_an_error(machine, plugin, diagnosis):
    machine("19e5:d802", plugin=plugin)
    with pytest.raises(Unusable, match=f"PCI device 19e5:d802.*{diagnosis}"):
        doctor.decide(NPU, "auto")


def test_a_plugin_that_hangs(machine, monkeypatch):
    machine("19e5:d802", plugin="import time; time.sleep(600)")
    monkeypatch.setattr(probe, "TIME_LIMIT", 0.5)
    with pytest.raises(Unusable, match="no answer"):
        doctor.decide(NPU, "auto")


def test_a_busy_gaudi(machine):
    package = machine("1da3:1020") / "habana_frameworks"
    package.mkdir()
    (package / "torch.py").write_text("raise RuntimeError('synStatus=8 [Device not found]')")
    with pytest.raises(Unusable, match="(?s)it is busy.*Shut down the kernel"):
        doctor.decide(HPU, "auto")


def test_a_device_file_is_a_sign_too(machine, tmp_path):
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/davinci3").touch()
    with pytest.raises(Unusable, match="/dev/davinci3"):
        doctor.decide(NPU, "auto")


def test_a_display_gpu_that_torch_cannot_use_is_not_the_default(machine):
    machine("10de:25a2")
    assert doctor.found() is None


def test_a_stand_in_never_passes_for_the_card(machine, monkeypatch, tmp_path):
    site = machine("19e5:d802", plugin="raise ImportError('libhccl.so')")
    (site / "torch.py").unlink()
    for name, value in rehearsal.environment("npu", 1, tmp_path).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unusable, match="libhccl.so"):
        doctor.decide(NPU, "hardware")


def test_two_ranks_on_one_card(machine):
    machine("19e5:d802", plugin=working(1))
    assert opening._decide(lessons.get("08"), NPU, "auto")[1].mode == "hardware"
    _, decision = opening._decide(lessons.get("07"), NPU, "auto")
    assert decision.mode == "rehearsal" and "needs 2 cards" in decision.why
    with pytest.raises(Unusable, match="never falls back"):
        opening._decide(lessons.get("07"), NPU, "hardware")
