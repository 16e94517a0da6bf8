"""The doctor, and the choice of mode. The machines and plugins here are synthetic.

The children are real: they import a torch of a few lines, and run status tools that are scripts.
"""

import getpass
import importlib
import json
import os
import socket
import sys
import time

import psutil
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from labutils import doctor, targets
from labutils.cli import main
from labutils.course import lessons, opening
from labutils.course.views import broken_machines
from labutils.doctor import host, privacy, trial
from labutils.doctor.diagnosis import diagnose
from labutils.doctor.facts import DoctorFacts, VersionPairs
from labutils.doctor.layers import Layer
from labutils.doctor.machine import Machine
from labutils.doctor.report import format_diagnoses
from labutils.doctor.stack import check_pair
from labutils.doctor.synthetic import SyntheticMachine
from labutils.errors import BadInput, Unusable
from labutils.explain.rules import load_rules
from labutils.run.spec import RehearsedMachine

HPU, NPU, CUDA, CPU = map(targets.get, ("hpu", "npu", "cuda", "cpu"))
FACTS = [card.load_facts("doctor", DoctorFacts) for card in (HPU, NPU, CUDA)]
VERSIONS = {
    **targets.STACKS["mindspore"].load_facts("doctor", dict[str, VersionPairs]),
    **{name: table for facts in FACTS for name, table in facts.versions.items()},
}
CANN = "/usr/local/Ascend/cann-9.1.0"
TORCH = """
from types import SimpleNamespace as Names
version = Names(cuda=None, hip=None)
product = 64
class ones:
    def __init__(self, *size, device): self.device = Names(type=goes_to.get(device, device))
    __matmul__ = sum = lambda self, *other: self
    item = lambda self: product
goes_to = {}
def card(count, name="Synthetic"):
    return Names(is_available=lambda: count > 0, device_count=lambda: count,
                 get_device_name=lambda: name)
cuda = card(0)
"""


def working(cards, name="npu"):
    return f"import torch\ntorch.{name} = torch.card({cards})\n"


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Make this process's machine a synthetic one: healthy, but for the changes given."""
    monkeypatch.setattr(doctor, "ROOT", tmp_path)
    monkeypatch.setattr(doctor, "_working", {})
    site, tools = tmp_path / "site-packages", tmp_path / "bin"
    for folder in (site / "torch", tools):
        folder.mkdir(parents=True)
    (site / "torch/__init__.py").write_text(TORCH)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    monkeypatch.setenv("PATH", str(tools))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    def fit(target=None, plugin=None, script=None, **changes):
        if target:
            for name, value in SyntheticMachine(
                tmp_path, {"target": target, **changes}
            ).variables.items():
                monkeypatch.setenv(name, value)
        if plugin is not None:
            path = site / ("habana_frameworks/torch.py" if target == "hpu" else "torch_npu.py")
            path.write_text(plugin)
        if script:
            tool = tools / targets.get(target or "npu").status_tool
            tool.write_text(f"#!{sys.executable}\n{script}")
            tool.chmod(0o755)
        importlib.invalidate_caches()
        return site

    return fit


def diagnose_here(name, **options):
    return diagnose(Machine(doctor.ROOT), [name], **options)[name]


def diagnose_synthetic(tmp_path, target, name=None, **changes):
    machine = SyntheticMachine(tmp_path, {"target": target, **changes})
    return diagnose(machine, [name or target])[name or target]


def layer(diagnosis, name):
    return next(layer for layer in diagnosis.layers if layer.name == name)


# The mode


@pytest.mark.parametrize("not_a_card", ["19e5:a222", "1da3:0001"])  # a network card, a Goya
def test_no_card_rehearses_and_hardware_never_does(fit, not_a_card):
    fit("npu", "raise ImportError('libhccl.so')", pci=not_a_card, nodes=[])
    assert doctor.detect_target() is None
    for target in (HPU, NPU):
        assert doctor.decide(target, "auto").mode == "rehearsal"
        with pytest.raises(Unusable, match="no sign of any"):
            doctor.decide(target, "hardware")


def test_auto_starts_no_child_on_a_machine_with_no_card(fit, monkeypatch):
    monkeypatch.setattr(Machine, "run", lambda *arguments: pytest.fail("it started a child"))
    assert doctor.detect_target() is None
    for target, framework in ((HPU, "torch"), (NPU, "torch"), (NPU, "mindspore")):
        assert doctor.decide(target, "auto", framework).mode == "rehearsal"


def test_cuda_and_cpu_have_no_rehearsal(fit):
    assert doctor.decide(CPU, "auto").mode == "hardware"
    with pytest.raises(Unusable, match="use target cpu"):
        doctor.decide(CUDA, "auto")
    for target in (CUDA, CPU):
        with pytest.raises(BadInput, match="has no rehearsal"):
            doctor.decide(target, "rehearsal")


def test_a_working_card_is_hardware(fit):
    fit("npu", working(2))
    assert doctor.detect_target() == "npu"
    assert doctor.decide(NPU, "auto") == doctor.Decision("hardware", "2 x Synthetic", 2)
    assert doctor.decide(NPU, "rehearsal").mode == "rehearsal"


def test_a_card_that_computes_is_usable_whatever_else_looks_wrong(fit):
    fit(plugin=working(1))  # no PCI bus, device file or CANN that we know of
    diagnosis = diagnose_here("npu")
    assert diagnosis.usable and diagnosis.failed is None
    assert layer(diagnosis, "runtime").status == "warning"


@pytest.mark.parametrize(
    ("plugin", "message", "blamed"),
    [
        ("raise ImportError('libhccl.so: cannot open')", "broken: ImportError: libhccl", "plugin"),
        ("import os; os.abort()", "crashed Python with signal 6", "plugin"),
        ("import os; os._exit(3)", "exited with status 3", "plugin"),
        (working(1) + "torch.product = 63", "came out wrong", "computation"),
        (working(0), r"is_available\(\) is False", "computation"),
        (working(1) + "torch.ones = lambda *s, device: exit('NPU out of memory')", "busy", "comp"),
        (
            working(1) + "torch.ones = lambda *s, device: exit('Cannot find bin of op Range')",
            "broken",
            "runtime",
        ),
    ],
)
def test_a_card_that_does_not_work_is_an_error(fit, plugin, message, blamed):
    fit("npu", plugin)
    with pytest.raises(Unusable, match=f"(?s)PCI device 19e5:d802.*{message}.*layer: {blamed}"):
        doctor.decide(NPU, "auto")


@pytest.mark.parametrize(
    ("plugin", "failure", "rule"),
    [("import os; os.abort()", "crash", "crashed"), (working(0), "unavailable", "not-found-card")],
)
def test_a_failure_without_words_gets_its_rules_fix(fit, plugin, failure, rule):
    fit("npu", plugin)
    result = trial.run_trials(Machine(doctor.ROOT), ["npu"], 60)["npu"]
    assert (result.failure, result.output.strip()) == (failure, "")
    assert diagnose_here("npu").computation.fix == load_rules()[rule].fix


def test_a_missing_plugin_is_an_error(fit):
    fit("npu", packages={"torch-npu": None})
    with pytest.raises(Unusable, match="broken: the Python package torch_npu is not installed"):
        doctor.decide(NPU, "auto")


def test_a_busy_gaudi(fit):
    fit("hpu", "raise RuntimeError('synStatus=8 [Device not found]')")
    with pytest.raises(Unusable, match="(?s)it is busy.*Shut down the kernel"):
        doctor.decide(HPU, "auto")


def test_a_gaudi_that_was_not_passed_in_is_not_busy(fit):
    fit("hpu", "raise RuntimeError('synStatus=8 [Device not found]')", container=True, nodes=[])
    assert (diagnose_here("hpu").state, diagnose_here("hpu").failed.name) == ("broken", "container")


def test_a_device_file_is_a_sign_too(fit):
    fit("npu", pci=None, nodes=["davinci3"])
    with pytest.raises(Unusable, match="/dev/davinci3"):
        doctor.decide(NPU, "auto")


def test_another_makers_accelerator_is_not_a_gaudi(fit):
    fit("hpu", pci="8086:7d1d", nodes=["accel/accel0"], packages={"habana-torch-plugin": None})
    assert diagnose_here("hpu").state == "absent"


def test_a_display_gpu_that_torch_cannot_use_is_not_the_default(fit):
    fit("cuda")
    assert doctor.detect_target() is None


def test_a_stand_in_never_passes_for_the_card(fit, monkeypatch, tmp_path):
    fit("npu", "raise ImportError('libhccl.so')")
    for name, value in RehearsedMachine("npu", 1, locks=tmp_path).make_variables().items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unusable, match="libhccl.so"):
        doctor.decide(NPU, "hardware")


def test_two_ranks_on_one_card(fit):
    fit("npu", working(1))
    assert opening._decide(lessons.get("08"), NPU, "auto")[1].mode == "hardware"
    _, decision = opening._decide(lessons.get("07"), NPU, "auto")
    assert decision.mode == "rehearsal" and "needs 2 cards" in decision.why
    with pytest.raises(Unusable, match="never falls back"):
        opening._decide(lessons.get("07"), NPU, "hardware")


# The children


@pytest.mark.parametrize(
    ("shim", "said"),
    [
        ("cuda = card(8)", "says True for a shim"),
        ("cuda = card(8); version.hip = '6.4'", "an AMD card"),
        (
            "cuda = card(8); version.cuda = '12.8'; goes_to['cuda'] = 'npu'",
            "sends torch.cuda to npu",
        ),
    ],
)
def test_a_shim_is_not_a_gpu(fit, shim, said):
    (fit() / "torch/__init__.py").write_text(f"{TORCH}\n{shim}")
    diagnosis = diagnose_here("cuda")
    assert diagnosis.state == "absent" and said in diagnosis.layers[-1].detail


@pytest.mark.slow
def test_a_hang_ends_and_leaves_nothing_to_hold_the_card(fit, tmp_path):
    hang = f"""
import os, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(60)"]
helper = subprocess.Popen(sleep, start_new_session=True)
open({str(tmp_path / "pids")!r}, "w").write(f"{{os.getpid()}} {{helper.pid}}")
time.sleep(60)
"""
    fit("npu", hang)
    diagnosis = diagnose_here("npu", timeout=4)
    assert diagnosis.failed.name == "plugin" and "no answer in 4 s" in diagnosis.failed.detail
    for pid in map(int, (tmp_path / "pids").read_text().split()):
        for _ in range(100):
            if not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie":
                break
            time.sleep(0.05)
        else:
            pytest.fail("a process outlived the doctor")


def test_one_plugins_crash_does_not_touch_the_other_targets(fit):
    site = fit(plugin=working(1))
    (site / "habana_frameworks").mkdir()
    (site / "habana_frameworks/torch.py").write_text("import os; os.abort()")
    results = trial.run_trials(Machine(doctor.ROOT), ["cpu", "hpu", "npu"], 60)
    assert [result.cards for result in results.values()] == [1, 0, 1]


@pytest.mark.parametrize(
    ("torch", "said"),
    [
        ("raise OSError('libfoo.so: cannot open')", "libfoo.so"),
        ("import os; os.kill(os.getpid(), 11)", "signal 11"),
        pytest.param("import time; time.sleep(60)", "no answer in 3 s", marks=pytest.mark.slow),
    ],
)
def test_the_command_when_import_torch_is_broken(labutils, tmp_path, torch, said):
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/torch.py").write_text(torch)
    done = labutils("doctor", "--json", "--timeout", 3, PYTHONPATH="broken")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["format"] == 1
    assert set(report["targets"]) == {*targets.TARGETS, "mindspore"}
    cpu = report["targets"]["cpu"]
    assert (cpu["usable"], cpu["failed_layer"]) == (False, "torch build")
    assert said in cpu["layers"][0]["detail"] and cpu["layers"][0]["fix"]


def test_require(fit):
    cpu, cuda, gpu = (
        CliRunner().invoke(main, f"doctor --require {x}") for x in ("cpu", "cuda", "gpu")
    )
    assert (cpu.exit_code, cuda.exit_code, gpu.exit_code) == (0, 1, 2)
    assert "Unknown target 'gpu'" in gpu.stderr


def test_a_status_tool_gets_only_flags_that_read(fit, tmp_path):
    table = SyntheticMachine(tmp_path / "other", {"target": "hpu"}).tool_output
    script = f"""
import sys
print(*sys.argv[1:], file=open({str(tmp_path / "calls")!r}, "a"))
print("index, module_id\\n0, 4\\n1, 6" if sys.argv[1:] else {table!r})
"""
    fit("hpu", working(0, "hpu"), script, variables={"HABANA_VISIBLE_MODULES": "0,1"})
    diagnosis = diagnose_here("hpu")
    assert (tmp_path / "calls").read_text().splitlines() == ["", "-Q index,module_id -f csv"]
    assert layer(diagnosis, "status tool").detail == "hl-smi lists 2 x HL-225"
    assert diagnosis.failed.name == "visibility" and "the ids are 4,6" in diagnosis.failed.detail


def test_a_status_tool_that_hangs_or_says_busy(fit, monkeypatch):
    fit("npu", working(0), "print('dcmi module initialize failed. ret is -8005')")
    assert diagnose_here("npu").state == "busy"
    fit(script="import time; time.sleep(60)")
    monkeypatch.setattr(host, "TOOL_TIMEOUT_SECONDS", 0.2)
    assert "no answer" in layer(diagnose_here("npu"), "status tool").detail


def test_it_only_reads(fit, tmp_path):
    fit("npu", working(1) + "open('kernel_meta', 'w')")
    before = sorted(tmp_path.rglob("*"))
    assert diagnose_here("npu").usable and sorted(tmp_path.rglob("*")) == before


def test_permission_is_the_operating_systems_answer(fit, monkeypatch):
    fit("npu", working(0))
    monkeypatch.setattr(os, "access", lambda path, mode: "/dev/" not in str(path))
    assert "usermod -aG HwHiAiUser" in diagnose_here("npu").failed.fix


# The layers


@pytest.mark.parametrize("target", ["hpu", "npu", "cuda"])
@pytest.mark.parametrize("container", [False, True])
def test_a_healthy_machine_has_every_layer_ok(tmp_path, target, container):
    diagnosis = diagnose_synthetic(tmp_path, target, container=container)
    assert [(x.name, x.status) for x in diagnosis.layers] == [(n, "ok") for n in Layer]


@pytest.mark.parametrize(
    ("target", "changes", "blamed", "said"),
    [
        ("cuda", {"driver": "nouveau", "nodes": [], "tool": None}, "kernel driver", "nouveau"),
        ("cuda", {"nodes": []}, "device nodes", "/dev/nvidiaN"),
        ("cuda", {"tool": "NVML: Driver/library version mismatch"}, "status tool", "mismatch"),
        ("cuda", {"variables": {"CUDA_VISIBLE_DEVICES": "-1"}}, "visibility", "hides every"),
        ("cuda", {"variables": {"CUDA_VISIBLE_DEVICES": "2"}}, "visibility", "hides every"),
        ("npu", {"container": True, "nodes": ["davinci1"]}, "container", "davinci_manager"),
        (
            "npu",
            {
                "container": True,
                "files": {"/usr/local/Ascend/driver/lib64/driver/libascend_hal.so": None},
            },
            "container",
            "not mounted",
        ),
        (
            "npu",
            {"files": {f"{CANN}/opp/built-in/op_impl/ai_core/tbe/kernel/ascend910b": None}},
            "runtime",
            "operator package",
        ),
        ("npu", {"variables": {"LD_LIBRARY_PATH": None}}, "runtime", "LD_LIBRARY_PATH"),
        ("npu", {"packages": {"torch": "2.12.0+cu130"}}, "torch build", "CUDA 13.0"),
        ("npu", {"packages": {"torch": "2.13.0+cpu"}}, "version pairing", "not 2.13.0"),
        ("npu", {"variables": {"ASCEND_RT_VISIBLE_DEVICES": "1,0"}}, "visibility", "ascending"),
        ("npu", {"variables": {"ASCEND_RT_VISIBLE_DEVICES": ""}}, "visibility", "hides every"),
        (
            "hpu",
            {"packages": {"torch": "2.9.0+cpu"}, "variables": {"PT_HPU_LAZY_MODE": "1"}},
            "torch build",
            "lazy mode",
        ),
        (
            "hpu",
            {"files": {"/site-packages/habana_frameworks/torch/required_version.txt": "2.7.1"}},
            "version pairing",
            "built for torch 2.7",
        ),
    ],
)
def test_the_first_fault_is_blamed(tmp_path, target, changes, blamed, said):
    diagnosis = diagnose_synthetic(tmp_path, target, stage="count", error="it is False", **changes)
    assert (diagnosis.state, diagnosis.failed.name) == ("broken", blamed)
    assert said in diagnosis.failed.detail and diagnosis.failed.fix


@pytest.mark.parametrize(
    ("target", "changes", "name", "status"),
    [
        ("npu", {"pci": "19e5:d500"}, "PCI device", "warning"),
        ("npu", {"packages": {"torch-npu": "2.12.0.post3"}}, "version pairing", "unknown"),
        ("npu", {"variables": {"ASCEND_RT_VISIBLE_DEVICES": "0, 1"}}, "visibility", "warning"),
        ("npu", {"variables": {"CUDA_VISIBLE_DEVICES": "1"}}, "visibility", "warning"),
        (
            "hpu",
            {"files": {"/sys/module/habanalabs/version": "1.22.0"}},
            "version pairing",
            "unknown",
        ),
        ("cuda", {"packages": {"torch": "3.0.0+cu140"}}, "version pairing", "unknown"),
    ],
)
def test_doubts_about_a_machine_that_works(tmp_path, target, changes, name, status):
    diagnosis = diagnose_synthetic(tmp_path, target, **changes)
    assert diagnosis.usable and layer(diagnosis, name).status == status


@pytest.mark.parametrize(
    ("table", "first", "second", "status"),
    [
        ("torch_npu_cann", "2.9.0.post2", "9.0.0", "ok"),
        ("torch_npu_cann", "2.9.0.post2", "8.5.0", "unknown"),  # that is plain 2.9.0's
        ("torch_npu_cann", "2.8.0", "8.3.rc1", "ok"),
        ("torch_npu_cann", "2.13.0", "9.1.0", "unknown"),
        ("torch_npu_cann", "2.12.0", None, "unknown"),
        ("gaudi_torch", "1.19.0.561", "2.5.1a0+git6fc067b", "ok"),
        ("gaudi_torch", "1.24.2.481", "2.11.0", "unknown"),
        ("mindspore_cann", "2.10.0", "8.5.0", "ok"),
        ("mindspore_cann", "2.4.10", "8.0.RC3", "unknown"),
    ],
)
def test_pairs(table, first, second, status):
    assert check_pair(VERSIONS[table], first, second).status == status


def test_every_table_of_versions_has_a_source():
    assert all(table.source for table in VERSIONS.values())


def test_mindspore_on_a_card(tmp_path):
    packages = {"mindspore": "2.10.0", "numpy": "2.4.6"}
    diagnosis = diagnose_synthetic(
        tmp_path, "npu", "mindspore", packages=packages, stage="compute", error="x"
    )
    assert diagnosis.failed.name == "version pairing" and "numpy<2" in diagnosis.failed.fix


@given(st.text(st.sampled_from("0123456789, -ax²٣\n"), max_size=12))
def test_any_value_of_a_visibility_variable_gets_a_verdict(value):
    names = ["CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "HABANA_VISIBLE_MODULES"]
    machine = Machine(variables=dict.fromkeys(names, value), path=[])
    found = host.HostReport(signs=["a sign"], chips=2)
    for card in (CUDA, NPU, HPU):
        verdict = card.load_code("doctor").CHECKER(card, machine, found).check_visibility()
        assert verdict.status == "ok" or (verdict.fix and "\n" not in verdict.detail)


# The text


@pytest.mark.parametrize("case", broken_machines.CASES, ids=lambda case: case.complaint)
def test_the_text_fits_one_screen(tmp_path, case):
    machine = SyntheticMachine(tmp_path, {"target": case.target, **case.changes})
    lines = format_diagnoses(diagnose(machine).values()).splitlines()
    assert len(lines) <= 36 and max(map(len, lines)) <= 68


def test_a_healthy_ascend_without_mindspore_shows_no_failure(tmp_path):
    shown = format_diagnoses(diagnose(SyntheticMachine(tmp_path, {"target": "npu"})).values())
    assert "mindspore not installed" in shown and "FAILED" not in shown


def test_nothing_personal_is_quoted(fit, monkeypatch):
    personal = [socket.gethostname(), "alice", "project-x", "hunter2hunter2", "10.1.2.3", "p4ss"]
    monkeypatch.setenv("USER", "alice")
    monkeypatch.setenv("SOME_TOKEN", "hunter2hunter2")
    message = (
        f"/home/alice/project-x/libfoo.so on {personal[0]} for alice at 10.1.2.3:29500, "
        f"hunter2hunter2 password=p4ss {getpass.getuser()}"
    )
    fit("npu", f"raise ImportError({message!r})", f"print({message!r})")
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "alice")
    shown = repr(diagnose_here("npu"))
    assert "libfoo.so" in shown and [word for word in personal if word in shown] == []


def test_scrubbing_keeps_what_a_bug_report_needs():
    kept = "torch 2.6.0+hpu.1.20.0.543 /dev/davinci0 0000:C1:00.0 major/minor libhccl.so: no"
    assert privacy.quote(kept, {}) == kept
