"""The comparison of two runs, on made-up recordings, and the summaries that it rests on."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labutils.run import comparison, gaps, wording
from labutils.run.comparison import Outcome
from labutils.run.gaps import Part
from labutils.run.probes.summaries import fold, summarize
from labutils.run.trace import RandomState, Recording, StepSummary, Summary, Trace
from labutils.targets import Mode

SOME, OTHER = Summary(1.0, [1.0, 0.0]), Summary(1.0, [0.0, 1.0])
SETTINGS = {"lr": 0.1, "weight_decay": 0.0}
STEP = StepSummary(0, RandomState(1), 0, SOME, "train", None, 2.0, SOME, SETTINGS, SOME)
CALL = StepSummary(0, RandomState(1), input=SOME, mode="eval", output=SOME)


def near(distance):
    return Summary(1.0, [1.0, distance])


def record(changes=None, steps=6, target="cpu", ran_to_end=False, **trace):
    """`changes` has, for some steps, the parts that are not the usual ones."""
    made = [replace(STEP, number=n, **(changes or {}).get(n, {})) for n in range(1, steps + 1)]
    traces = [Trace(**{"first_weights": SOME, "steps": made, **trace})]
    return Recording(target, Mode.HARDWARE, traces, steps, ran_to_end)


def compare(port, original=None):
    found = comparison.compare(port, original or record())
    assert wording.describe_comparison(found)
    return found.outcome, found.steps, found.gap and found.gap.part


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"input": OTHER, "loss": 3.0, "gradient": OTHER}, Part.INPUT),
        ({"mode": "eval", "loss": 3.0}, Part.MODE),
        ({"loss": 2.001}, Part.LOSS),
        ({"gradient": Summary(2.0, [2.0, 0.0]), "update": OTHER}, Part.GRADIENT),
        ({"gradient": Summary(0.0, [])}, Part.GRADIENT),
        ({"settings": {"lr": 0.1001}, "update": OTHER}, Part.LEARNING_RATE),
        ({"settings": {"lr": 0.1, "weight_decay": 0.01}}, Part.SETTINGS),
        ({"update": OTHER}, Part.UPDATE),
    ],
)
def test_the_first_step_and_the_first_part_that_differ_are_named(change, part):
    assert compare(record({4: change, 5: {"input": OTHER}})) == (Outcome.DIFFERS, 3, part)


def test_other_first_weights_explain_the_first_loss():
    port = record({1: {"loss": 3.0}}, first_weights=OTHER)
    assert compare(port) == (Outcome.DIFFERS, 0, Part.FIRST_WEIGHTS)


def test_a_padded_input_that_gives_the_same_results_is_no_difference():
    assert compare(record({2: {"input": OTHER}})) == (Outcome.AGREES, 6, None)


@pytest.mark.parametrize("state", [RandomState(2), RandomState(1, device=7)])
def test_other_random_numbers_excuse_a_loss_but_not_a_learning_rate(state):
    drawn = {1: {"random_state": state, "loss": 3.0}}
    assert compare(record(drawn)) == (Outcome.OTHER_RANDOM_NUMBERS, 0, Part.LOSS)
    slipped = record({**drawn, 5: {"settings": {"lr": 0.2}}})
    assert compare(slipped) == (Outcome.DIFFERS, 4, Part.LEARNING_RATE)


def test_a_generator_of_the_scripts_own_differs_only_from_device_to_device():
    port = replace(record({1: {"loss": 3.0}}), has_device_generator=True)
    assert compare(port)[0] is Outcome.DIFFERS
    assert compare(port, record(target="cuda"))[0] is Outcome.OTHER_RANDOM_NUMBERS


def test_steps_that_a_scaler_skipped_are_no_fault():
    late = {n: {"skipped": 2, "loss": 3.0, "settings": {"lr": 0.3}} for n in range(1, 7)}
    assert compare(record(late))[0] is Outcome.OTHER_STEPS_SKIPPED


def test_the_wider_tolerance_of_the_two_runs_applies():
    port = record({1: {"loss": 2.01}})
    assert compare(port)[0] is Outcome.DIFFERS
    assert compare(port, record(target="cuda"))[0] is Outcome.AGREES
    assert compare(port, record(dtype="bfloat16"))[0] is Outcome.AGREES


def test_a_gap_that_grows_gradually_is_put_down_to_rounding():
    early = {1: {"gradient": near(1e-3)}, 2: {"loss": 2.001}}
    assert compare(record(early)) == (Outcome.MAY_BE_ROUNDING, 1, Part.LOSS)
    late = {3: {"gradient": near(1e-2)}, 4: {"gradient": near(0.5)}, 6: {"loss": 2.1}}
    assert compare(record(late)) == (Outcome.DRIFTS_LATE, 5, Part.LOSS)


def test_a_turned_gradient_alone_may_be_rounding_in_16_bits():
    port = record({1: {"gradient": OTHER}}, dtype="bfloat16")
    assert compare(port)[0] is Outcome.MAY_BE_ROUNDING


def test_runs_that_agree_to_the_last_bit_leave_no_room_for_a_small_gap():
    port, original = record({3: {"gradient": near(0.05)}}), record(first_output=SOME)
    assert compare(port, original)[0] is Outcome.AGREES
    port.traces[0].first_output = SOME
    assert compare(port, original) == (Outcome.DIFFERS, 2, Part.GRADIENT)


def test_only_a_run_that_ended_by_itself_is_too_short():
    assert compare(record(steps=4)) == (Outcome.AGREES, 4, None)
    assert compare(record(steps=4, ran_to_end=True))[0] is Outcome.ENDS_SOONER
    assert compare(record(), record(steps=4, ran_to_end=True))[0] is Outcome.AGREES


def test_inference_is_compared_by_its_outputs_after_any_warm_up():
    original, warm_up = (
        record(steps=0, calls=[CALL, CALL]),
        replace(CALL, input=OTHER, output=OTHER),
    )
    assert compare(record(steps=0, calls=[warm_up, CALL, CALL]), original)[0] is Outcome.AGREES
    wrong = record(steps=0, calls=[CALL, replace(CALL, output=OTHER)])
    assert compare(wrong, original) == (Outcome.DIFFERS, 0, Part.OUTPUT)
    short = record(steps=0, calls=[CALL], ran_to_end=True)
    assert compare(short, original)[0] is Outcome.ENDS_SOONER


def test_generated_text_that_parts_at_a_tie_does_not_hide_the_steps():
    calls = [
        replace(CALL, output=near(0.01)),
        replace(CALL, input=near(0.01)),
        replace(CALL, output=OTHER),
    ]
    original = record(calls=[CALL] * 3)
    assert compare(record(calls=calls, dtype="bfloat16"), original) == (Outcome.AGREES, 6, None)
    port = record({1: {"loss": 3.0}}, calls=calls, dtype="bfloat16")
    assert compare(port, original) == (Outcome.DIFFERS, 0, Part.LOSS)


def test_runs_with_nothing_in_common_never_agree():
    assert compare(record(steps=0, calls=[CALL]))[0] is Outcome.NOTHING_TO_COMPARE
    assert compare(replace(record(), traces=record().traces * 2))[0] is Outcome.OTHER_RANKS


def test_the_rank_that_differs_first_is_named():
    ranks = [record({3: {"gradient": OTHER}}), record({3: {"loss": 3.0, "gradient": OTHER}})]
    port = replace(record(), traces=[one.traces[0] for one in ranks])
    found = comparison.compare(port, replace(record(), traces=record().traces * 2))
    assert (found.rank, found.gap.part) == (1, Part.LOSS)


@given(st.lists(st.integers(1, 9000), min_size=1, max_size=4), st.integers(0, 99))
def test_summaries_are_as_far_apart_as_their_tensors_in_any_order_and_layout(sizes, seed):
    draws = torch.Generator().manual_seed(seed)
    tensors = [torch.randn(size, 16, generator=draws) for size in sizes]
    summary = summarize(fold(tensors))
    shuffled = [tensor.t().contiguous().t() for tensor in reversed(tensors)]
    assert gaps.measure_distance(summarize(fold(shuffled)), summary) < 1e-12
    noisy = [tensor + 0.01 * torch.randn(tensor.shape, generator=draws) for tensor in tensors]
    assert 0.001 < gaps.measure_distance(summarize(fold(noisy)), summary) < 0.04


def test_a_summary_takes_any_kind_of_tensor():
    kinds = (torch.bool, torch.int64, torch.bfloat16, torch.float8_e4m3fn, torch.complex64)
    assert all(summarize(fold([torch.ones(3).to(kind)])).norm > 1 for kind in kinds)
    assert fold([torch.ones(0), torch.ones(2, device="meta"), torch.eye(2).to_sparse()]) is None
    assert summarize(fold([torch.tensor([1, -torch.inf])])).norm == 1
    assert summarize(fold([torch.tensor([1, torch.nan])])).projections == []
