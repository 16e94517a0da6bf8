"""The judges that the tasks of lessons 03 and 04 share."""

from dataclasses import replace

import pytest
from records import ALONE, make_run

from labutils.course.checks import port
from labutils.course.checks.result import Wrong
from labutils.course.checks.training import require_go
from labutils.rehearsal.schemas import FindingKind
from labutils.run import report
from labutils.run.record import Detail, LinesRun, Location, Observation, Scaler, Scaling
from labutils.run.trace import RandomState, Recording, StepSummary, Trace
from labutils.run.verdict import decide
from labutils.targets import Mode

LINE = Location("a.py", 7)
REFERENCE = Recording(
    "cpu", Mode.HARDWARE, [Trace(steps=[StepSummary(1, RandomState(0), loss=2.3)])], 1, True
)
SCALED = Scaling(2.3 * 2**16, [Scaler(LINE, is_vendors=True)])
UNSCALED = Scaling(2.3)
RANK = replace(ALONE, backend="hccl")


def make_trainer(dtype, scaling=UNSCALED, detail=None):
    seen = [Observation(FindingKind.CUDA_CALL, LINE, "", detail=detail)] if detail else []
    return replace(ALONE, trace=Trace(dtype=dtype), scaling=scaling, observations=seen)


def find_topic(require, *arguments):
    try:
        require(*arguments)
    except Wrong as wrong:
        assert wrong.result.topic
        return wrong.result.topic


@pytest.mark.parametrize(
    ("trainer", "topic"),
    [
        (make_trainer("bfloat16"), None),
        (make_trainer("bfloat16", replace(SCALED, first_loss=2.3)), None),  # it is never used
        (make_trainer("bfloat16", SCALED), "scaler"),
        (make_trainer("bfloat16", detail=Detail.SCALER_OFF), "scaler"),
        (make_trainer("float32"), "autocast"),
        (make_trainer("float32", detail=Detail.AUTOCAST_OFF), "autocast"),
        (make_trainer("float16"), "dtype"),
        (make_trainer("float16", SCALED), "dtype"),
    ],
)
def test_a_chip_with_bfloat16_uses_it_with_no_scaler(trainer, topic):
    assert find_topic(port.require_bfloat16, trainer, REFERENCE) == topic


def test_fp32_must_switch_autocast_off():
    assert find_topic(port.require_dtype, make_trainer("bfloat16"), "float32", "") == "autocast"


@pytest.mark.parametrize(
    ("target", "line", "topic"),
    [
        ("hpu", 'device = torch.device("hpu")', None),
        ("hpu", 'device = torch.device("hpu", rank)', "index"),
        ("hpu", 'device = torch.device(f"hpu:{rank}")', "index"),
        ("hpu", "torch.hpu.set_device(rank)", "index"),
        ("hpu", "DistributedDataParallel(net, device_ids=[rank])", "index"),
        ("hpu", "DistributedDataParallel(net, device_ids=None)", None),
        ("hpu", "torch.cuda.empty_cache()", "leftover"),
        ("hpu", "torch.backends.cudnn.benchmark = True", "leftover"),
        ("npu", 'torch.npu.set_device(torch.device("npu", rank))', None),
        ("npu", "DistributedDataParallel(net, device_ids=[rank])", None),
        ("npu", "torch.backends.cudnn.allow_tf32 = False", "leftover"),
        ("npu", "peak = torch.cuda.max_memory_allocated()", "leftover"),
        ("npu", "torch.cuda.synchronize() if torch.cuda.is_available() else None", None),
        ("npu", "if torch.cuda.is_available():\n    torch.cuda.empty_cache()", None),
    ],
)
def test_a_line_that_raises_no_error_in_one_process(tmp_path, target, line, topic):
    imports = "import torch\nfrom torch.nn.parallel import DistributedDataParallel"
    (tmp_path / "a.py").write_text(f"{imports}\n{line}\n")
    run = make_run([replace(ALONE, lines=[LinesRun("a.py", None, [1, 2, 3])])], target=target)
    judged = report.judge(replace(run, folder=tmp_path, script="a.py"))
    assert find_topic(port.require_no_leftovers, judged) == topic


@pytest.mark.parametrize(
    ("ranks", "topic"),
    [
        ([RANK, RANK], None),
        ([RANK], "ranks"),
        ([ALONE, ALONE], "ranks"),
        ([replace(RANK, backend="gloo")] * 2, "ranks"),
        ([RANK, replace(RANK, weight_sum=5.1)], "ranks"),
    ],
)
def test_launched_processes_train_one_model(ranks, topic):
    assert find_topic(port.require_joined_ranks, make_run(ranks, target="hpu")) == topic


def test_a_file_that_gets_no_go_is_never_right():
    trained = replace(ALONE, made_optimizer=True)
    require_go(decide(make_run([trained])))
    seen = Observation(FindingKind.GRAD_SCALER, LINE, "")
    judged = decide(make_run([replace(trained, observations=[seen])]))
    assert find_topic(require_go, judged) == "verdict"
