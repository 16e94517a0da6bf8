"""The verdict's logic, on made-up records."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.rehearsal.errors import NotModelled
from labutils.rehearsal.schemas import FindingKind
from labutils.run import errors, report, verdict, wording
from labutils.run.protection import ProtectedFileError
from labutils.run.reasons import Reason, ReasonKind, Verdict
from labutils.run.record import (
    Detail,
    ErrorCause,
    LinesRun,
    Location,
    LoggedError,
    NanSource,
    Observation,
    ProcessRecord,
    RunError,
    RunRecord,
)
from labutils.targets import Mode

COMPUTED = ProcessRecord(device_ops=9, computations=5)
TRAINED = replace(COMPUTED, made_optimizer=True, steps={"npu": 3})
LOST_PEER = RunError("RuntimeError", "closed by peer", ErrorCause.OTHER_PROCESS, time=2)
OWN_FAULT = RunError("KeyError", "'a'", time=1)


def record_of(*processes, status=0, mode=Mode.REHEARSAL, **fields):
    return RunRecord("npu", mode, status, processes=list(processes), **fields)


def decide(*processes, **fields):
    first = verdict.decide(record_of(*processes, **fields)).reasons[0]
    return first.verdict, first.kind


def seeing(process, kind, line=1, **fields):
    return replace(process, observations=[Observation(kind, Location("a.py", line), "", **fields)])


def test_the_first_error_of_several_ranks_is_the_reason():
    ranks = ProcessRecord(error=LOST_PEER), ProcessRecord(error=OWN_FAULT)
    (reason,) = verdict.decide(record_of(*ranks, status=1)).reasons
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
        (-11, (Verdict.UNKNOWN, ReasonKind.CRASHED)),
        (-15, (Verdict.UNKNOWN, ReasonKind.SIGNALLED)),
        (2, (Verdict.UNKNOWN, ReasonKind.BAD_STATUS)),
    ],
)
def test_an_ending_with_no_error(status, expected):
    assert decide(TRAINED, status=status) == expected


def test_steps_on_another_device_are_no_evidence():
    assert decide(replace(TRAINED, steps={"cpu": 3})) == (Verdict.UNKNOWN, ReasonKind.NO_STEP)


def test_a_step_without_gradients_is_not_blamed_on_a_scaler():
    process = replace(TRAINED, steps={}, stepped_without_gradients=True)
    assert decide(process) == (Verdict.UNKNOWN, ReasonKind.NO_GRADIENTS)


def test_on_a_card_a_crash_is_not_the_stand_ins():
    assert decide(TRAINED, status=-11, mode=Mode.HARDWARE) == (Verdict.NO_GO, ReasonKind.CRASHED)


def test_on_a_card_only_steps_and_models_are_evidence():
    trained = ProcessRecord(made_optimizer=True, steps={"npu": 1})
    assert decide(trained, mode=Mode.HARDWARE)[0] is Verdict.GO
    assert decide(ProcessRecord(work={"npu": 5}), mode=Mode.HARDWARE)[0] is Verdict.GO
    assert decide(ProcessRecord(), mode=Mode.HARDWARE) == (Verdict.UNKNOWN, ReasonKind.NOT_WATCHED)
    on_cpu = ProcessRecord(work={"cpu": 5}, cpu_work_location=Location("a.py", 1))
    assert decide(on_cpu, mode=Mode.HARDWARE)[0] is Verdict.NO_GO


def test_an_optimizer_on_the_cpu_may_be_offloading():
    trained = seeing(TRAINED, FindingKind.CPU_TRAINING)
    offloading = replace(trained, steps={}, work={"npu": 5}, backward_passes=1)
    assert decide(trained)[0] is Verdict.GO and decide(offloading)[0] is Verdict.UNKNOWN
    assert decide(replace(offloading, work={}))[0] is Verdict.NO_GO


@pytest.mark.parametrize(
    ("on_device", "expected"),
    [(0, Verdict.NO_GO), (9, Verdict.NO_GO), (50, Verdict.UNKNOWN), (95, Verdict.GO)],
)
def test_the_share_of_the_models_work_decides(on_device, expected):
    assert decide(replace(TRAINED, work={"npu": on_device, "cpu": 100 - on_device}))[0] is expected


def test_products_count_only_where_no_model_was_seen():
    prepares_data = replace(COMPUTED, products={"cpu": 90, "npu": 10})
    assert decide(prepares_data)[0] is Verdict.UNKNOWN
    assert decide(replace(prepares_data, work={"npu": 10}))[0] is Verdict.GO


@pytest.mark.parametrize(
    ("fate", "expected"),
    [
        ({"spoilt_weights": True, "is_in_backward": True}, Verdict.NO_GO),
        ({"is_in_backward": True, "was_used": True}, Verdict.GO),
        ({"reached_output": True}, Verdict.NO_GO),
        ({"reached_output": True, "operator": ""}, Verdict.UNKNOWN),
        ({"reached_output": True, "was_removed": True}, Verdict.GO),
        ({"reached_output": True, "was_removed": True, "was_used": True}, Verdict.NO_GO),
        ({"was_used": True}, Verdict.GO),
        ({"is_in_training": True, "first_step": 1}, Verdict.GO),
        ({"is_in_training": True, "first_step": 1, "count": 9}, Verdict.UNKNOWN),
        ({"is_in_training": True}, Verdict.UNKNOWN),
        ({"is_in_training": True, "reached_output": True}, Verdict.NO_GO),
        ({"is_in_training": True, "reached_output": True, "met_scaler": True}, Verdict.GO),
    ],
)
def test_a_nan_is_judged_by_what_became_of_it(fate, expected):
    source = replace(NanSource("div", Location("a.py", 1), True, first_step=3), **fate)
    assert decide(replace(TRAINED, nans=[source]))[0] is expected


def test_a_failed_measurement_is_never_a_go():
    broken = replace(TRAINED, probe_error=OWN_FAULT)
    assert decide(broken) == (Verdict.UNKNOWN, ReasonKind.PROBE_FAILED)


def test_what_fails_after_the_step_limit_is_no_fault():
    stopped, parent = replace(TRAINED, stopped_at=0.5), ProcessRecord(error=OWN_FAULT)
    assert decide(stopped, parent, status=1)[0] is Verdict.GO
    assert decide(replace(stopped, stopped_at=1.5), parent, status=1)[0] is Verdict.NO_GO


@pytest.mark.parametrize(
    ("detail", "expected"), [(Detail.OUTSIDE_LIMITS, Verdict.UNKNOWN), (None, Verdict.GO)]
)
def test_only_a_call_outside_the_documented_limits_is_in_doubt(detail, expected):
    assert decide(seeing(TRAINED, FindingKind.UNSUPPORTED, detail=detail))[0] is expected


@pytest.mark.parametrize(
    ("detail", "comment", "expected"),
    [
        (Detail.WRONG_RESULT, "", Verdict.NO_GO),
        (None, "", Verdict.GO),
        (Detail.WRONG_RESULT, "  # labutils: ignore[float64]", Verdict.GO),
    ],
)
def test_float64_is_a_fault_only_if_a_result_is_wrong(tmp_path, detail, comment, expected):
    line = f"x = torch.zeros(1, dtype=torch.float64).npu(){comment}"
    (tmp_path / "a.py").write_text(f"import torch, torch_npu\n{line}\n")
    process = seeing(TRAINED, FindingKind.FLOAT64, 2, detail=detail)
    process.lines = [LinesRun("a.py", None, [1, 2])]
    judged = report.judge(record_of(process, folder=tmp_path, script="a.py"))
    assert judged.verdict is expected
    if expected is Verdict.NO_GO:
        (reason,) = judged.reasons
        assert reason.scan_finding.rule == "float64" and judged.advice == []


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (NotModelled("no such thing"), ReasonKind.REHEARSAL_LIMIT),
        (RuntimeError("\"abs\" not implemented for 'Bool'"), ReasonKind.REHEARSAL_LIMIT),
        (ModuleNotFoundError("No module named 'einops'"), ReasonKind.MACHINE_LACKS),
        (ModuleNotFoundError("No module named 'torch_npu.hpu'"), ReasonKind.FAILED),
        (ModuleNotFoundError("No module named 'habana_frameworks'"), ReasonKind.FAILED),
        (ModuleNotFoundError("No module named 'triton'"), ReasonKind.TRITON_MISSING),
        (ModuleNotFoundError("No module named 'triton.extension'"), ReasonKind.REHEARSAL_LIMIT),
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
    process = replace(TRAINED, logged_errors=[LoggedError(OWN_FAULT, None, work_count=0)])
    (reason,) = verdict.decide(record_of(process, status=1)).reasons
    assert (reason.kind, reason.error) == (ReasonKind.FAILED, OWN_FAULT)


def test_every_kind_of_reason_has_a_sentence_of_its_own():
    kinds, judged = set(ReasonKind) - {ReasonKind.COMPARED}, verdict.decide(record_of(TRAINED))
    texts = {wording.describe_reason(Reason(Verdict.GO, kind), judged) for kind in kinds}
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


@pytest.mark.parametrize(
    ("module", "kind"),
    [
        ("einops", ReasonKind.MACHINE_LACKS),
        ("triton", ReasonKind.MACHINE_LACKS),
        ("flash_attn", ReasonKind.FAILED),
    ],
)
def test_an_error_after_a_failed_import_is_judged_by_the_package(module, kind):
    error = RuntimeError("Please install it.")
    error.__context__ = ModuleNotFoundError(f"No module named '{module}'", name=module)
    assert decide(replace(TRAINED, error=errors.convert_exception(error)), status=1)[1] is kind
