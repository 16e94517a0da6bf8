"""A go needs evidence. These run real scripts; test_deciding.py covers the rest of the logic."""

import json
import textwrap

import pytest

pytestmark = pytest.mark.slow

START = """\
import os, signal, time, torch
device = os.environ["LABUTILS_REHEARSAL"]
model = torch.nn.Linear(8, 2).to(device)
x = torch.ones(4, 8, device=device)
def step(optimizer, factor=1.0):
    optimizer.zero_grad()
    (model(x).sum() * factor).backward()
    optimizer.step()
def stop():
    os.mkdir(f"signal-{signal.SIGTERM:d}")
    time.sleep(60)
"""
SGD = "optimizer = torch.optim.SGD(model.parameters(), lr=0.1)\n"


@pytest.fixture
def judge(rehearse, tmp_path):
    def run(target, code, verdict, *options, **variables):
        code = START + textwrap.dedent(code)
        flags = ["--strict", "--report", "report.json", *options]
        done = rehearse(target, code, *flags, status=0 if verdict == "go" else 1, **variables)
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["verdict"] == verdict, done.stderr
        assert f"Verdict: {verdict}" in done.stderr
        assert all(done.stderr.count(reason) == 1 for reason in report["reasons"])
        return report

    return run


def test_a_go_and_what_does_not_stand_in_its_way(judge, tmp_path):
    (tmp_path / "never_imported.py").write_text("import torch\ntorch.ones(1).double().cuda()\n")
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/library.py").write_text(
        "import torch\n"
        "def probe(x):\n"
        "    try: x + torch.ones(4, 8)\n"
        "    except RuntimeError: pass\n"
        "def log(x, step):\n"
        "    return (x[: step + 1] * 2).sum().item()\n"
    )
    code = """
        import library
        if torch.cuda.is_available():
            x = x.double().cuda()
        try:
            import flash_attn
        except ImportError:
            pass
        on_host = torch.zeros(1, dtype=torch.float64)
        torch.amp.GradScaler("cuda", enabled=False)
        class Wrapped(torch.optim.SGD):
            def step(self):
                super().step()
                self.zero_grad()
        torch.optim.SGD(model.parameters())
        optimizer = Wrapped(model.parameters(), lr=0.1)
        library.probe(x)
        for number in range(4):
            step(optimizer)
            library.log(x, number)
        x.mode(), x.i0()
        held = torch.empty(2**20, device=device)
        del held
        torch.npu.reset_peak_memory_stats()
    """
    report = judge("npu", code, "go", PYTHONPATH=str(tmp_path / "site-packages"))
    assert report["steps"] == 4 and "4 optimizer steps" in report["reasons"][0]
    assert 4 * 2**20 < report["peak_bytes"] < 5 * 2**20 and "lower bound" in report["peak_bytes_is"]
    assert [f["kind"] for f in report["findings"]] == ["cpu-fallback", "cuda-call"]
    assert all(
        f"{name} has no kernel" in report["findings"][0]["message"] for name in ("mode", "i0")
    )
    operators = {entry.pop("name"): entry for entry in report["operators"]}
    assert operators["mode"] == {"dtypes": ["float32"], "count": 1, "status": "fallback"}
    assert operators["addmm"] == {"dtypes": ["float32"], "count": 4, "status": "kernel"}


SWALLOWS = """
for number in range(3):
    try:
        step(optimizer, torch.ones(2).sum() if number else torch.ones(2))
    except RuntimeError:
        pass
"""
SCALER = """
optimizer = torch.optim.SGD(model.parameters(), fused={})
scaler = torch.npu.amp.GradScaler()
scaler.scale(model(x).sum() * torch.inf).backward()
scaler.step(optimizer)
"""
FUSED_WITH_SCALER = SCALER.format(True).replace("SGD", "AdamW").replace(" * torch.inf", "")
CASES = {
    "inference": ("hpu", "print(model(x).sum().item())", "go", "made no optimizer, computed"),
    "a shim": (
        "npu",
        "from torch_npu.contrib import transfer_to_npu\n"
        "with torch.autocast('cuda'): model.cuda()(x)\ntorch.cuda.synchronize()",
        "go",
        "ran to its end",
    ),
    "stopped after steps": ("hpu", SGD + "step(optimizer)\nstop()", "go", "rest is untried"),
    "stopped before a step": ("npu", "model(x)\nstop()", "unknown", "stopped before"),
    "stopped before CUDA": ("hpu", SGD + "step(optimizer)\nstop()\nx.cuda()", "unknown", "py:15"),
    "one swallowed error": ("npu", SGD + SWALLOWS, "no-go", "script.py:7: swallowed-error"),
    "NaN weights": ("hpu", SGD + "step(optimizer)\nstep(optimizer, torch.nan)", "no-go", "NaN"),
    "skipped by a scaler": ("npu", SCALER.format(False), "unknown", "skips steps"),
    "skipped in a fused step": ("npu", SCALER.format(True), "unknown", "skips steps"),
    "a scaler that is ignored": ("npu", FUSED_WITH_SCALER, "no-go", "grad-scaler"),
    "NaN in inference": ("npu", "(model(x) * torch.nan).cpu()", "unknown", "not-finite"),
    "a model left behind": (
        "hpu",
        "torch.nn.Linear(2, 2)(torch.ones(2)); x * 2",
        "unknown",
        "no model",
    ),
    "autocast off": ("hpu", "with torch.cuda.amp.autocast(): model(x)", "no-go", "float32"),
    "not modelled": ("npu", "model(x)\ntorch.npu.NPUGraph()", "unknown", "could not go on"),
    "sparse": ("hpu", "torch.eye(2).to_sparse().to(device)", "unknown", "could not go on"),
    "a failed child": (
        "npu",
        "import sys\nmodel(x)\nos.system(f'{sys.executable} -c 1/0')",
        "no-go",
        "A process or thread of the run failed: ZeroDivisionError",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(judge, name):
    target, code, verdict, words = CASES[name]
    assert words in judge(target, code, verdict)["reasons"][0]


def test_a_layout_that_is_not_modelled_is_unknown_even_if_the_error_is_caught(judge):
    calls = [
        "torch.eye(2).to_sparse().to(device)",
        "torch.eye(2).to_sparse_csr().to(device) @ x[:2]",
        "x.to_sparse()",
        "torch.sparse_coo_tensor([[0]], [1.0], (2,), device=device)",
        "torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], device=device).relu()",
        "torch.quantize_per_tensor(torch.ones(2), 0.1, 0, torch.quint8).to(device)",
    ]
    code = "".join(f"try: {call}\nexcept NotImplementedError: pass\n" for call in calls)
    reasons = judge("hpu", f"{code}model(x)", "unknown")["reasons"]
    assert len(reasons) == len(calls)
    assert all("The rehearsal has no sparse" in reason for reason in reasons)


def test_every_kind_of_swallowed_error_is_found(judge):
    calls = ["x.numpy()", "torch.hpu.synchronize(0)", "x.cpu()[x.long()]", "x.cuda()"]
    calls.append("torch.ones(1, requires_grad=True).numpy()")  # no error of the device's
    code = "".join(f"try: {call}\nexcept Exception: pass\n" for call in calls)
    found = judge("hpu", f"{code}model(x)", "no-go")["findings"]
    assert [(f["kind"], f["line"]) for f in found] == [
        ("swallowed-error", line) for line in (12, 14, 16, 18)
    ]


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_a_worker_that_fails_is_no_go_though_the_status_is_0(judge, worker):
    code = f"""
        import multiprocessing, threading
        model(x)
        worker = {worker}(target=lambda: torch.hpu.empty_cache())
        worker.start(), worker.join()
    """
    (reason,) = judge("hpu", code, "no-go")["reasons"]
    assert "no attribute 'empty_cache'" in reason and "script.py:15" in reason


def test_an_error_that_a_worker_hands_on_is_listed_once_at_its_line(judge):
    code = """
        def work(index): x + torch.ones(8)
        torch.multiprocessing.start_processes(work, start_method="fork")
    """
    report = judge("hpu", code, "no-go", "--cards", 2)
    (reason,) = report["reasons"]
    assert "same device" in reason and "script.py:13" in reason and not report["findings"]


def test_lazy_modes_cut_integers_and_fallback(judge):
    code = """
        small = torch.tensor([2**31 - 2]).to(device) + 1
        small + 1
        x.unfold(0, 2, 2)
    """
    report = judge("hpu", code, "no-go", PT_HPU_LAZY_MODE="1", PT_HPU_AUTOLOAD="1")
    found = [(finding["kind"], finding["line"]) for finding in report["findings"]]
    assert found == [("cpu-fallback", 15), ("int64-cut", 14)]


def test_a_smaller_card_runs_out(judge):
    report = judge("npu", "torch.ones(2**20, device=device)", "no-go", "--memory", "0.002")
    assert report["reasons"] == [report["reasons"][0]] and report["findings"] == []
    assert "NPU out of memory" in report["reasons"][0] and "script.py:12" in report["reasons"][0]


def test_every_rank_must_step(judge):
    code = SGD + "if os.environ['RANK'] == '0': step(optimizer)"
    report = judge("hpu", code, "unknown", "--nproc", 2)
    assert report["steps"] == 0 and report["reasons"] == ["Rank 1 took no optimizer step on hpu."]


def test_without_strict_the_status_is_the_scripts(rehearse):
    assert "Verdict: no-go" in rehearse("hpu", "pass", "--report", "report.json").stderr
    assert "Verdict: no-go" in rehearse("hpu", "pass", "--strict", status=1).stderr
    assert "exit status 7" in rehearse("hpu", "raise SystemExit(7)", "--strict", status=1).stderr
