"""Generated programs are ported and run. Each gives the right result, or has a manual finding."""

import pytest
import torch
import yaml
from trials import HERE, Trials, find_fault, get_idiom

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.backends.cuda.is_built(), reason="torch-cuda would be in the way"),
]
EXPECTED = yaml.safe_load((HERE / "idioms_expected.yaml").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    return Trials(HERE / "idioms.txt", tmp_path_factory.mktemp("trials"), variants=2)


@pytest.mark.parametrize(
    ("to", "on"), [("hpu", "hpu"), ("npu", "npu"), ("any", "hpu"), ("any", "npu")]
)
def test_no_port_is_silently_wrong(trials, to, on):
    assert trials.find_silently_wrong(to, on) == {}


@pytest.mark.parametrize("to", ["hpu", "npu", "any"])
def test_just_the_named_programs_are_left_for_the_reader(trials, to):
    groups = [rules for ports, rules in EXPECTED["manual"].items() if to in ports.split()]
    expected = {idiom: rules.split() for group in groups for idiom, rules in group.items()}
    manual = trials.manual[to]
    assert manual == {name: expected.get(get_idiom(name), []) for name in manual}
    assert expected.keys() <= set(map(get_idiom, manual))


def test_one_code_base_asks_of_cuda_what_the_original_did(trials):
    assert trials.find_silently_wrong("any", "gpu") == {}


def test_one_code_base_is_right_when_told_to_use_the_cpu(trials):
    """It must do what the original does with no GPU. If that fails, what it does on a GPU."""
    originals, cpu_branches = trials.run("original", "cpu"), EXPECTED["cpu_branch"]
    faults, judged = {}, set()
    for name, result in trials.run("any", "cpu").items():
        if trials.manual["any"][name]:
            continue
        idiom, right = get_idiom(name), originals[name]
        if idiom in cpu_branches:
            assert "error" in right, f"{name} runs with no GPU, so it is its own oracle."
            right = {"values": cpu_branches[idiom]}
        elif "error" in right:
            right = trials.reference[name]
        judged.add(idiom)
        faults[name] = find_fault(result, right, "cpu")

    errors = {idiom: case["error"].split() for idiom, case in EXPECTED["needs_a_card"].items()}
    wrong = {
        name: fault
        for name, fault in faults.items()
        if (fault and fault.partition(":")[0]) not in errors.get(get_idiom(name), [None])
    }
    assert wrong == {}
    assert judged >= {*cpu_branches, *errors}


def test_seven_in_ten_ordinary_programs_need_no_hand_and_none_is_silently_wrong(tmp_path):
    ordinary = Trials(HERE / "ordinary.txt", tmp_path, variants=1)
    for to, manual in ordinary.manual.items():
        assert sum(not rules for rules in manual.values()) >= 0.7 * len(manual), to
    for to, on in [("hpu", "hpu"), ("npu", "npu"), ("any", "hpu"), ("any", "npu"), ("any", "gpu")]:
        assert ordinary.find_silently_wrong(to, on) == {}


def test_the_judge_can_fail(trials):
    """The originals, left as they are, must not pass on a card."""
    passed = trials.reference.keys() - trials.find_silently_wrong("original", "npu").keys()
    # A bare number names the card of whichever accelerator there is.
    assert {name for name in passed if "number" not in name} == set()
