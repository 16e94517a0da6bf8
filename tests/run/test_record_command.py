"""`record`, `--steps` and `--against`, on real scripts."""

import json
import random
import shutil
from pathlib import Path

import nbformat
import pytest

pytestmark = pytest.mark.slow

UNSEEDED = """\
import random, sys, numpy, torch
device = sys.argv[1]
layers = torch.nn.Linear(8, 16), torch.nn.Dropout(), torch.nn.Linear(16, 3)
model = torch.nn.Sequential(*layers).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2, 0.5)
shift, order = numpy.random.default_rng().random(), list(set("abcdefgh"))
try:
    while True:
        x = torch.randn(32, 8) * random.random() + numpy.random.rand() + shift + order.index("a")
        loss = model(x.to(device)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
finally:
    print("tidied up")
"""
STEPS = ("--steps", "5")


@pytest.fixture
def run(labutils, tmp_path):
    def start(code, *options, device="cpu"):
        (tmp_path / "train.py").write_text(code)
        command = ["record", "--as", "cpu"] if device == "cpu" else ["rehearse", "--as", device]
        return labutils(*command, *options, "train.py", device)

    return start


def read(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


def test_a_script_with_no_seed_and_no_end_is_compared_with_its_port(run, tmp_path):
    done = run(UNSEEDED, *STEPS, "--report", "before.json")
    assert (done.returncode, done.stdout) == (0, "tidied up\n") and "not compared" in done.stderr
    before = read(tmp_path / "before.json")
    assert (before["verdict"], before["mode"], before["steps"]) == ("go", "hardware", 5)
    assert len(json.dumps(before["recording"])) < 6000

    against = (*STEPS, "--strict", "--against", "before.json", "--report", "after.json")
    assert run(UNSEEDED, *against, device="npu").returncode == 0
    assert read(tmp_path / "after.json")["comparison"]["steps_agreed"] == 5
    for old, new, verdict, step, part in [
        ("        schedule.step()\n", "", "no-go", 3, "learning rate"),
        ("        optimizer.zero_grad()\n", "", "no-go", 2, "gradient"),
        ("layers).to", "layers).bfloat16().float().to", "no-go", 1, "first weights"),
        ("try:\n", "torch.rand(1)\ntry:\n", "unknown", 1, "input"),
    ]:
        assert run(UNSEEDED.replace(old, new), *against, device="hpu").returncode == 1
        after = read(tmp_path / "after.json")
        found = after["verdict"], after["comparison"]["step"], after["comparison"]["part"]
        assert found == (verdict, step, part)


def test_inference_is_compared_and_a_scaled_loss_is_recorded_as_it_was(run, tmp_path):
    code = """\
import sys, torch
device = sys.argv[1]
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout()).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
scaler = torch.npu.amp.GradScaler() if device == "npu" else torch.amp.GradScaler(enabled=False)
scaler.scale(model(torch.randn(4, 8).to(device)).sum()).backward()
scaler.step(optimizer)
with torch.inference_mode():
    model.eval()(input=torch.randn(4, 8).to(device))
"""
    run(code, "--report", "before.json")
    done = run(code.replace(".eval()", ""), "--against", "before.json", device="npu")
    assert "after step 1, differs" in done.stderr
    assert "train in this run, and eval in the original" in done.stderr


def test_every_rank_stops_and_draws_numbers_of_its_own(run, tmp_path):
    code = """\
import torch, torch.distributed as dist
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
while True:
    try:
        model(torch.randn(8, 4)).sum().backward()
        optimizer.step()
    except Exception:
        pass
"""
    done = run(code, *STEPS, "--nproc", "2", "--strict", "--report", "ranks.json")
    assert done.returncode == 0 and "5 optimizer steps on cpu on each of 2 ranks" in done.stderr
    first, second = (
        one["steps"][4] for one in read(tmp_path / "ranks.json")["recording"]["traces"]
    )
    assert first["input"] != second["input"] and first["gradient"] == second["gradient"]


def test_a_script_that_catches_the_stop_is_stopped_at_its_next_step(run):
    code = UNSEEDED.replace(
        "        optimizer.step()", "        try: optimizer.step()\n        except: pass"
    )
    done = run(code, *STEPS, "--strict")
    assert done.returncode == 0 and "6 optimizer steps" in done.stderr


def test_a_record_keeps_older_files_and_wants_the_device_that_was_named(labutils, tmp_path):
    (tmp_path / "best.pt").write_text("a week of training")
    (tmp_path / "a.py").write_text(
        "import torch\ntorch.save(torch.nn.Linear(1, 1)(torch.ones(1)), 'best.pt')"
    )
    done = labutils("record", "--as", "npu", "--strict", "a.py")
    assert done.returncode == 1 and "a.py:2: device-unused" in done.stderr
    (kept,) = (tmp_path / ".labutils-kept").glob("*/best.pt")
    assert kept.read_text() == "a week of training"


def test_a_file_that_cannot_be_compared_with_is_refused_before_the_run(run, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "released/ba300d6/report.json", tmp_path / "old.json")
    (tmp_path / "other.json").write_text('{"format": 1}')
    (tmp_path / "cut.json").write_text('{"format": 1, "cannot_')
    run("pass", "--report", "empty.json")
    for name, words in {
        "old.json": "stored no numbers",
        "other.json": "not the report of a run",
        "cut.json": "cut short",
        "empty.json": "called no model",
        "gone.json": "Cannot read",
    }.items():
        done = run("print('ran')", "--against", name)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr


def test_the_originals_report_opens_however_it_was_saved_and_is_never_replaced(run, tmp_path):
    code, path = "import torch\ntorch.nn.Linear(4, 4)(torch.ones(4))", tmp_path / "before.json"
    run(code, "--report", "before.json")
    path.write_text(path.read_text(), "utf-16", newline="\r\n")
    stored = path.read_bytes()
    done = run(code, "--against", "before.json", "--report", "./before.json")
    assert done.returncode == 2 and "would replace" in done.stderr and path.read_bytes() == stored
    assert "agrees with the original" in run(code, "--against", "before.json").stderr


def test_an_original_that_needs_a_gpu_is_unknown_without_one_and_keeps_its_own_seed(run):
    code = (
        "import random\nrandom.seed(5)\nimport torch\nprint(random.random())\ntorch.ones(1).cuda()"
    )
    done = run(code)
    assert float(done.stdout) == random.Random(5).random() and "Verdict: unknown" in done.stderr


def test_the_lines_of_a_notebook_are_measured_cell_by_cell(labutils, tmp_path):
    cells = [
        "import torch\n%env A=1\ntorch.nn.Linear(1, 1).to('npu')(torch.ones(1).npu())",
        "\n\nif torch.ones(1).sum() > 5:\n    import cupy\nraise SystemExit",
        "print('the end')",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tmp_path / "a.ipynb")
    labutils("rehearse", "--as", "npu", "--report", "report.json", "a.ipynb")
    stored = read(tmp_path / "report.json")
    assert (stored["statements_run"], stored["statements"]) == (5, 7)
    early_exit, not_reached = stored["reasons"]
    assert "a.ipynb:cell 3:1" in early_exit and "a.ipynb:cell 2:4: cupy" in not_reached


@pytest.mark.parametrize(("after", "verdict"), [([], "go"), (["print('never')"], "unknown")])
def test_exit_ends_a_notebook_after_its_cell(labutils, tmp_path, after, verdict):
    cells = ["import torch\ntorch.ones(2, device='hpu') * 2", "exit()\nprint('still')", *after]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbformat.write(notebook, tmp_path / "a.ipynb")
    done = labutils("rehearse", "--as", "hpu", "--report", "report.json", "a.ipynb")
    assert (done.returncode, read(tmp_path / "report.json")["verdict"]) == (0, verdict)
    assert "still" in done.stdout and "never" not in done.stdout


@pytest.mark.parametrize("device", ["hpu", "npu"])
def test_a_devices_generator_is_read_through_the_vendors_calls_and_left_as_it_was(rehearse, device):
    code = f"""
        import torch
        from labutils.run.probes import seeding
        torch.manual_seed(1)
        expected = torch.rand(2, device="{device}")
        torch.manual_seed(1)
        assert seeding.read_state("{device}").device is None
        first = torch.rand(1, device="{device}")
        assert seeding.read_state("{device}").device is not None
        assert torch.equal(torch.cat([first, torch.rand(1, device="{device}")]), expected)
    """
    rehearse(device, code)
