"""The verdict's logic, on made-up records."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.rehearsal.errors import NotModelled
from labutils.rehearsal.schemas import FindingKind
from labutils.run import errors, report, verdict
from labutils.run.protection import ProtectedFileError
from labutils.run.record import (
    Detail,
    ErrorCause,
    Location,
    Observation,
    ProcessRecord,
    RunError,
    RunRecord,
)
from labutils.run.verdict import Reason, ReasonKind, Verdict
from labutils.targets import Mode

COMPUTED = ProcessRecord(device_ops=9, computations=5)
TRAINED = replace(COMPUTED, made_optimizer=True, steps={"npu": 3})
LOST_PEER = RunError("RuntimeError", "closed by peer", ErrorCause.OTHER_PROCESS, time=2)
OWN_FAULT = RunError("KeyError", "'a'", time=1)


def record_of(*processes, status=0, mode=Mode.REHEARSAL, **fields):
    return RunRecord("npu", mode, status, processes=list(processes), **fields)


def decide(*processes, **fields):
    first = verdict.decide(record_of(*processes, **fields))[0]
    return first.verdict, first.kind


def seeing(process, kind, line=1, **fields):
    return replace(process, observations=[Observation(kind, Location("a.py", line), "", **fields)])


def test_the_first_error_of_several_ranks_is_the_reason():
    ranks = ProcessRecord(error=LOST_PEER), ProcessRecord(error=OWN_FAULT)
    (reason,) = verdict.decide(record_of(*ranks, status=1))
    assert reason == Reason(Verdict.NO_GO, ReasonKind.FAILED, error=OWN_FAULT)


def test_a_stop_excuses_its_own_echo_and_nothing_else():
    stop = {"status": 1, "was_stopped": True}
    assert decide(TRAINED, ProcessRecord(error=LOST_PEER), **stop)[0] is Verdict.GO
    assert decide(TRAINED, ProcessRecord(error=OWN_FAULT), **stop)[0] is Verdict.NO_GO


def test_a_rank_with_no_optimizer_is_behind_only_if_the_run_was_stopped():
    ranks = replace(TRAINED, rank=0), ProcessRecord(rank=1)
    assert decide(*ranks) == (Verdict.GO, ReasonKind.TRAINED)
    assert decide(*ranks, status=-9, was_stopped=True) == (Verdict.UNKNOWN, ReasonKind.RANKS_BEHIND)


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (-9, (Verdict.UNKNOWN, ReasonKind.KILLED)),
        (-11, (Verdict.NO_GO, ReasonKind.CRASHED)),
        (2, (Verdict.NO_GO, ReasonKind.BAD_STATUS)),
    ],
)
def test_an_ending_with_no_error(status, expected):
    assert decide(TRAINED, status=status) == expected


def test_steps_on_another_device_are_no_evidence():
    assert decide(replace(TRAINED, steps={"cpu": 3})) == (Verdict.UNKNOWN, ReasonKind.NO_STEP)


def test_a_step_without_gradients_is_not_blamed_on_a_scaler():
    process = replace(TRAINED, steps={}, stepped_without_gradients=True)
    assert decide(process) == (Verdict.UNKNOWN, ReasonKind.NO_GRADIENTS)


def test_on_a_card_only_steps_are_evidence():
    trained = ProcessRecord(made_optimizer=True, steps={"npu": 1})
    assert decide(trained, mode=Mode.HARDWARE)[0] is Verdict.GO
    assert decide(ProcessRecord(), mode=Mode.HARDWARE) == (Verdict.UNKNOWN, ReasonKind.NOT_WATCHED)


def test_an_optimizer_on_the_cpu_may_be_offloading():
    trained = seeing(TRAINED, FindingKind.CPU_TRAINING)
    offloading = replace(trained, steps={}, ran_model=True, ran_backward=True)
    assert decide(trained)[0] is decide(offloading)[0] is Verdict.UNKNOWN
    assert decide(replace(offloading, ran_model=False))[0] is Verdict.NO_GO


@pytest.mark.parametrize(
    ("detail", "expected"), [(Detail.OUTSIDE_LIMITS, Verdict.UNKNOWN), (None, Verdict.GO)]
)
def test_only_a_call_outside_the_documented_limits_is_in_doubt(detail, expected):
    assert decide(seeing(TRAINED, FindingKind.UNSUPPORTED, detail=detail))[0] is expected


def test_a_manual_finding_that_raises_no_error_is_listed_once(tmp_path):
    (tmp_path / "a.py").write_text("import torch\nx = torch.zeros(1, dtype=torch.float64).npu()\n")
    record = record_of(seeing(TRAINED, FindingKind.FLOAT64, 2), folder=tmp_path, script="a.py")
    judged = report.make_report(record)
    (reason,) = judged.reasons
    assert (reason.verdict, reason.location) == (Verdict.NO_GO, Location("a.py", 2))
    assert judged.advice == []
    in_a_library = seeing(TRAINED, FindingKind.FLOAT64, 9, detail=Detail.IN_LIBRARY)
    assert report.make_report(replace(record, processes=[in_a_library])).verdict is Verdict.GO


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (NotModelled("no such thing"), ReasonKind.REHEARSAL_LIMIT),
        (RuntimeError("\"abs\" not implemented for 'Bool'"), ReasonKind.REHEARSAL_LIMIT),
        (ProtectedFileError("not there"), ReasonKind.FILES_PROTECTED),
        (NotImplementedError("my rehearsal buffer is empty"), ReasonKind.FAILED),
        (ValueError("see ProtectedFileError"), ReasonKind.FAILED),
    ],
)
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_our_own_limits_are_known_by_type_and_not_by_a_word(error, kind, is_wrapped):
    if is_wrapped:
        outer = RuntimeError(str(error))
        outer.__cause__, error = error, outer
    assert decide(replace(TRAINED, error=errors.convert_exception(error)), status=1)[1] is kind


@pytest.mark.parametrize("status", [0, 1])
def test_a_refused_write_is_unknown_even_if_the_script_catches_it(status):
    refusal = errors.convert_exception(ProtectedFileError("not there"))
    process = seeing(TRAINED, FindingKind.SWALLOWED_ERROR, error=refusal)
    assert decide(process, status=status)[0] is Verdict.UNKNOWN


def test_an_error_that_was_only_printed_is_the_reason():
    output = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'a'\nBye\n"
    (reason,) = verdict.decide(record_of(TRAINED, status=1, output=output))
    assert (reason.kind, str(reason.error)) == (ReasonKind.FAILED, "KeyError: 'a'")


def test_every_kind_of_reason_has_a_sentence_of_its_own():
    with_a_finding = {ReasonKind.RUN_FINDING, ReasonKind.SCAN_FINDING}
    kinds = set(ReasonKind) - with_a_finding
    texts = {report.describe_reason(Reason(Verdict.GO, k), record_of(TRAINED)) for k in kinds}
    assert len(texts) == len(kinds)


PROCESSES = st.builds(
    ProcessRecord,
    rank=st.sampled_from([None, 0, 1]),
    device_ops=st.just(1),
    computations=st.integers(0, 1),
    steps=st.sampled_from([{}, {"npu": 1}, {"cpu": 1}]),
    made_optimizer=st.booleans(),
)


@given(st.lists(PROCESSES, max_size=3), st.sampled_from([0, 1, -9]), st.booleans())
def test_there_is_no_go_without_evidence(processes, status, was_stopped):
    if decide(*processes, status=status, was_stopped=was_stopped)[0] is Verdict.GO:
        assert status == 0 or was_stopped
        if was_stopped or any(process.made_optimizer for process in processes):
            assert any("npu" in process.steps for process in processes)
        else:
            assert any(process.computations for process in processes)
