"""What the tasks' checks say of runs that need not be made again to be judged."""

import ast
import difflib
import math
import re
from dataclasses import replace

import numpy as np
import pytest

from labutils import targets
from labutils.course.checks.port import judge_port, require_agreement, require_go
from labutils.course.checks.result import Grade, Wrong
from labutils.course.checks.variants import adapt_to_target, apply_patch
from labutils.course.lab import Lab
from labutils.course.lessons.lesson07_launch_distributed import checks as lesson07
from labutils.course.lessons.lesson08_profile.checks import judge_speed_up
from labutils.course.lessons.lesson11_shard_and_fit.checks import OneProcessResult, judge_shards
from labutils.course.views import launch_builder
from labutils.rehearsal.schemas import FindingKind
from labutils.run import comparison, losses
from labutils.run.losses import Agreement, LossCurve
from labutils.run.record import Detail, Location, Observation, ProcessRecord, RunRecord, Shards
from labutils.run.trace import RandomState, StepSummary, Trace
from labutils.run.verdict import decide
from labutils.targets import Mode

ALONE = ProcessRecord(steps={"cuda": 8}, rows=512, devices=["cuda:0"], weight_sum=5.0)
RANK_0 = replace(ALONE, rows=256, backend="nccl")
CURVE = LossCurve("cpu", Mode.HARDWARE, 0.9, [1.0, 0.5])
ABOUT_THE_DEVICE = re.compile(r"^. *$|import (os|habana|torch_npu)|LAZY_MODE|device|process_group")


def open_task(folder, name, target, case=1):
    return Lab(targets.get(target), Mode.HARDWARE, folder).task(name, case)


def find_fault(judge, *runs):
    """Return the topic of the fault that a judge finds, or None if it says that all is right."""
    try:
        assert judge(*runs).grade is Grade.RIGHT
    except Wrong as wrong:
        assert wrong.result.topic
        return wrong.result.topic


def make_run(processes, output="", target="cuda"):
    return RunRecord(target, Mode.HARDWARE, 0, output=output, processes=processes)


def make_ranks(**change):
    ranks = [RANK_0, replace(RANK_0, rank=1, devices=["cuda:1"])]
    return [replace(notes, **change) for notes in ranks]


@pytest.mark.parametrize("target", targets.TARGETS)
@pytest.mark.parametrize("name", ["two_ranks", "speed_up_a_script"])
def test_a_targets_files_differ_from_the_cpus_only_in_the_device(tmp_path, name, target):
    task, plain = open_task(tmp_path, name, target), open_task(tmp_path, name, "cpu")
    for script, cpus in [
        (task.read_start(), plain.read_start()),
        (task.read_solution(), plain.read_solution()),
    ]:
        ast.parse(script)
        assert f'torch.device("{target}"' in script and "type: ignore" not in script
        changes = difflib.ndiff(cpus.splitlines(), script.splitlines())
        assert [x for x in changes if x[0] in "+-" and not ABOUT_THE_DEVICE.search(x)] == []


@pytest.mark.parametrize("line", ["import json", "import torch\n", '"cpu"', '"gloo"'])
def test_a_script_that_lacks_a_device_line_is_refused(tmp_path, line):
    script = open_task(tmp_path, "two_ranks", "cpu").read_solution().replace(line, "")
    with pytest.raises(ValueError, match="0 times"):
        adapt_to_target(script, targets.get("hpu"), has_ranks=True)


def test_a_patch_must_apply_in_one_place():
    patch = "--- a\n+++ b\n@@ -2 +2 @@\n-y = 2\n+y = 3\n"
    assert apply_patch("x = 1\ny = 2\n", patch) == "x = 1\ny = 3\n"
    for script in ("x = 1\n", "y = 2\ny = 2\n"):
        with pytest.raises(ValueError, match="once"):
            apply_patch(script, patch)


@pytest.mark.parametrize(
    ("change", "topic"),
    [({"backend": "gloo"}, "backend"), ({"backend": None}, "group"), ({"devices": ["cpu"]}, "cpu")],
)
def test_ranks_that_are_not_one_group_on_the_cards(change, topic):
    with pytest.raises(Wrong) as caught:
        lesson07.require_two_ranks(make_run(make_ranks(**change)), targets.get("cuda"))
    assert caught.value.result.topic == topic


@pytest.mark.parametrize(
    ("change", "printed", "weights", "topic"),
    [
        ({}, "", [1.0], None),
        ({"rows": 512}, "", [1.0], "share"),
        ({"steps": {"cuda": 4}}, "", [1.0], "batch"),
        ({}, "saved the weights\n" * 2, [1.0], "saves"),
        ({}, "", [math.nan], "differs"),
        ({}, "", [1.0, 1.0], "differs"),
        ({}, "", None, "saves"),
    ],
)
def test_two_ranks_beside_one_card(change, printed, weights, topic):
    run = make_run(make_ranks(**change), printed)
    ranks = lesson07.WeightsRun(run, weights and np.array(weights))
    alone = lesson07.WeightsRun(make_run([ALONE]), np.ones(1))
    assert find_fault(lesson07.judge_two_ranks, ranks, alone, "cuda", Mode.HARDWARE) == topic


def test_a_file_that_holds_no_weights(tmp_path):
    (tmp_path / "out.json").write_text('{"format": 1, "weights": {"w": "text"}}')
    assert open_task(tmp_path, "two_ranks", "cpu").read_weights("out.json") is None


@pytest.mark.parametrize(
    ("change", "is_met", "topic"),
    [
        ({}, True, None),
        ({}, False, "reads"),
        ({"accuracy": 0.0}, True, "reports"),
        ({"losses": [1.0]}, True, "differs"),
        ({"losses": [1.0, math.nan]}, True, "differs"),
    ],
)
def test_a_faster_script_must_report_the_same(change, is_met, topic):
    assert (
        find_fault(
            judge_speed_up, replace(CURVE, **change), CURVE, {"loader": True, "reads": is_met}
        )
        == topic
    )


def make_trainer(last_loss, dtype="float32", **fields):
    steps = [StepSummary(n, RandomState(0), loss=loss) for n, loss in ((1, 1.0), (2, last_loss))]
    return make_run([replace(ALONE, trace=Trace(steps=steps, dtype=dtype), **fields)])


SCALER_OFF = Observation(FindingKind.CUDA_CALL, Location("a.py", 1), "", detail=Detail.SCALER_OFF)


@pytest.mark.parametrize(
    ("run", "topic"),
    [
        (make_trainer(0.501, "bfloat16"), None),
        (make_trainer(0.501, "float16", float16_loss=65536.0), None),
        (make_trainer(0.5), "autocast"),
        (make_trainer(0.501, "bfloat16", observations=[SCALER_OFF]), "scaler"),
        (make_trainer(0.501, "float16", float16_loss=1.0), "float16"),
        (make_trainer(0.9, "bfloat16"), "differs"),
    ],
)
def test_a_ports_mixed_precision(run, topic):
    exact_run = make_trainer(0.5)
    exact = require_agreement(exact_run, comparison.make_recording(exact_run), "With --fp32")
    assert find_fault(judge_port, "torch.autocast('cpu')", exact_run, exact, run) == topic


def test_a_file_that_gets_no_go_is_never_right():
    trained = replace(ALONE, made_optimizer=True)
    require_go(decide(make_run([trained])))
    seen = Observation(FindingKind.GRAD_SCALER, Location("a.py", 1), "")
    with pytest.raises(Wrong) as caught:
        require_go(decide(make_run([replace(trained, observations=[seen])])))
    assert caught.value.result.topic == "verdict"


@pytest.mark.parametrize(
    ("device", "shards", "last_loss", "gap", "topic"),
    [
        ("cpu", Shards(50, 70), 0.5, 0.0, None),
        ("npu", Shards(50, 70), 0.5, 0.0, "cpu"),
        ("cpu", Shards(50, 70, strays=1), 0.5, 0.0, "optimizer"),
        ("cpu", Shards(100, 100), 0.5, 0.0, "start"),
        ("cpu", Shards(50, 100), 0.5, 0.0, "layers"),
        ("cpu", Shards(50, 70), 0.6, 0.0, "differs"),
        ("cpu", Shards(50, 70), 0.5, math.nan, "file"),
    ],
)
def test_shards(device, shards, last_loss, gap, topic):
    run = make_run([ProcessRecord(devices=[device], shards=shards)], target="cpu")
    assert (
        find_fault(judge_shards, run, CURVE, OneProcessResult(100, [1.0, last_loss], None, gap))
        == topic
    )


@pytest.mark.parametrize(
    ("history", "agreement", "step"),
    [
        ([1.0, 0.5], Agreement.FOLLOWS, None),
        ([1.0, 0.6], Agreement.LEAVES, 1),
        ([math.nan, 0.6], Agreement.LEAVES, 0),
        ([1.0], Agreement.OTHER_LENGTH, None),
        ([], Agreement.OTHER_LENGTH, None),
    ],
)
def test_the_comparison_of_losses(history, agreement, step):
    found = losses.compare(replace(CURVE, losses=history), CURVE)
    assert (found.agreement, found.first_step_outside) == (agreement, step)


@pytest.mark.parametrize("case", [1, 2, 3, 4])
def test_a_trace_has_one_clear_cause_and_its_solution_names_it(tmp_path, case):
    task = open_task(tmp_path, "diagnose_a_trace", "cpu", case)
    (cause, most), (_, second), *_ = task.measure_costs_ms().items()
    assert most > 2.5 * second
    assert cause in task.explain_solution()[0].replace("-", " ")


def test_the_launch_builder_serves_the_readers_card_when_the_ranks_are_on_the_cpu(
    tmp_path, monkeypatch
):
    shown = []
    monkeypatch.setattr(launch_builder.widgets, "show", lambda *v: shown.append(v[1]))
    lab = Lab(targets.get("cpu"), Mode.HARDWARE, tmp_path, readers_target=targets.get("npu"))
    lab.launch_builder(line="""CUDA_VISIBLE_DEVICES=1,0 python t.py '{"lr":0.1}'""")
    assert """ASCEND_RT_VISIBLE_DEVICES=0,1 python t.py '{"lr":0.1}'""" in shown[0]
