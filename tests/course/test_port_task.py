"""The judge of the task in lessons 03 and 04."""

from dataclasses import replace

import pytest
from records import ALONE, find_fault, make_run

from labutils.course.checks.port import judge_port
from labutils.course.checks.result import Wrong
from labutils.course.checks.training import require_agreement, require_go
from labutils.rehearsal.schemas import FindingKind
from labutils.run import comparison
from labutils.run.record import Detail, Location, Observation
from labutils.run.trace import RandomState, StepSummary, Trace
from labutils.run.verdict import decide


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
