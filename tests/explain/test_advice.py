"""Advice must fit the log, and `established` needs a fix that works. The logs are synthetic."""

import itertools
import re

import pytest
import torch

from labutils import targets
from labutils.explain.context import fit_rule
from labutils.explain.explanation import explain_text
from labutils.explain.rules import load_contexts, load_rules
from labutils.system import paste

GAUDI = r"Gaudi|(?i:habana|hpu)|Intel|hl-smi|/dev/accel|mark_step"
ASCEND = r"(?i:ascend|(?<![a-z])npu)|CANN|davinci|HwHiAiUser|310P|set_env"
NVIDIA = r"(?i:nvidia)|NCCL_|nvcc|Ampere|--gpus all|CUDA_[A-Z]"
TORCH = r"torch|TORCH|ASCEND_LAUNCH_BLOCKING|--require npu|GradScaler"
UNFIT = {
    "hpu": rf"{ASCEND}|{NVIDIA}|MindSpore|(?i:scaler)|[Uu]se float16",
    "npu": f"{GAUDI}|{NVIDIA}",
    "cuda": f"{GAUDI}|{ASCEND}|hccl|HCCL",
}
"""What a card lacks, or what belongs to another."""
SITUATIONS = [name for name in load_contexts() if name not in targets.TARGETS]


def list_texts(shown):
    """Yield each rule that may be shown in these contexts, with all that it says."""
    in_order = [name for name in load_contexts() if name in shown]
    for rule in filter(None, (fit_rule(rule, in_order) for rule in load_rules().values())):
        yield rule, f"{rule.cause} {rule.check} {rule.fix}"


@pytest.mark.parametrize("card", UNFIT)
def test_no_text_is_for_another_card_or_for_what_this_one_lacks(card):
    mixes = (x for size in range(3) for x in itertools.combinations(SITUATIONS, size))
    unfit = {
        (rule.id, found[0])
        for mix in mixes
        if card == "npu" or "mindspore" not in mix
        for rule, text in list_texts([card, *mix])
        if (found := re.search(UNFIT[card], text))
    }
    assert not unfit


def test_a_mindspore_job_is_not_told_to_call_torch():
    raised_by_torch_npu = re.compile(
        "torch-npu-|ascend-(fused|fallback|double|not-ours|sharded|cast-|capture-)"
    )
    unfit = {
        rule.id
        for mix in itertools.combinations(SITUATIONS, 1)
        for rule, text in list_texts(["npu", "mindspore", *mix])
        if rule.stack == "npu" and not raised_by_torch_npu.match(rule.id) and re.search(TORCH, text)
    }
    assert not unfit


@pytest.mark.parametrize(
    ("card", "module"), [("hpu", "habana_frameworks.torch.hpu"), ("npu", "torch_npu.npu")]
)
def test_every_advised_call_is_in_the_vendors_api(card, module):
    names = targets.get(card).load_unchecked_facts("api", dict)["names"][module]
    texts = " ".join(text for name in load_contexts() for _, text in list_texts([card, name]))
    advised = set(re.findall(rf"torch\.{card}\.(\w+)", texts))
    assert advised and advised <= set(names.split() if isinstance(names, str) else names)


def test_all_advice_names_a_rule():
    named = {x for one in load_contexts().values() for advice in one.advice for x in advice.rules}
    assert named <= load_rules().keys()


def frame(file, function):
    return f'  File "/lib/{file}", line 1, in {function}\n    f()\n'


BF16 = "ValueError: Your setup doesn't support bf16/gpu."
NO_MEMORY = "RuntimeError: FATAL ERROR :: MODULE:PT_DEVMEM Allocation failed for size::9"
NO_GRAPH = "RuntimeError: E19999: Inner Error in torch_npu"


@pytest.mark.parametrize(
    ("shown", "error", "dropped"),
    [
        (frame("transformers/modeling_utils.py", "from_pretrained"), NO_MEMORY, "batch"),
        (frame("vllm/worker/worker.py", "execute_model"), NO_MEMORY, "checkpointing|optimizer"),
        ("config: enforce_eager=True\n", NO_GRAPH, "eagerly|without torch.compile"),
        ("backend='hpu_backend' raised:\n", "BackendCompilerFailed on hpu", "hpu_backend"),
        ("PT_HPU_LAZY_MODE = 0\n", "OSError: libcudart.so.12: cannot open", "your CUDA"),
        (
            frame("mindspore/nn/cell.py", "f"),
            "RuntimeError: call aclnnAdd failed",
            "BLOCKING|PyTorch",
        ),
    ],
)
def test_advice_that_the_log_rules_out_is_dropped(shown, error, dropped):
    def is_advised(log):
        best = explain_text(log).matches[0]
        return bool(re.search(dropped, f"{best.cause} {best.check} {best.fix}"))

    assert is_advised(error) and not is_advised(shown + error)


@pytest.mark.parametrize(
    ("shown", "words"),
    [
        ("Setting ds_accelerator to hpu", "Every Gaudi"),
        ("at /npu-stack/habana_frameworks/torch/a.cpp", "Every Gaudi"),
        ("Platform plugin ascend is activated", "310P"),
        ("NCCL INFO Using network Socket", "Ampere"),
        ("HPU available: False, using: 0 HPUs", "The card does not support it"),
        ("gaudi-1: NCCL INFO Using network Socket", "The card does not support it"),
    ],
)
def test_the_card_is_read_from_anywhere_in_the_log(shown, words):
    far = "step\n" * paste.CHUNK
    assert words in explain_text(f"{shown}\n{BF16}").matches[0].cause
    assert words in explain_text(f"{BF16}\n{far}{shown}").matches[0].cause


def test_another_cards_rule_does_not_match():
    error = "ModuleNotFoundError: No module named 'decorator'"
    assert explain_text(error).matches
    assert not explain_text(frame("optimum/x.py", "gaudi") + error).matches


def test_only_the_proven_phrase_with_its_own_fix_is_established():
    error = "ImportError: libhccl.so: cannot open shared object file"
    assert explain_text(error).matches[0].established
    for log in (frame("mindspore/nn/cell.py", "f") + error, error.replace("hccl", "graph")):
        best = explain_text(log).matches[0]
        assert (best.id, best.certainty, best.established) == ("cann-library", "likely", False)


def load_from_a_gpu(folder, monkeypatch, is_fixed):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:99")
    torch.save(torch.ones(1), folder / "a.pt")
    torch.load(folder / "a.pt", map_location="cpu" if is_fixed else None)


def flatten_a_transpose(folder, monkeypatch, is_fixed):
    (torch.Tensor.reshape if is_fixed else torch.Tensor.view)(torch.ones(2, 3).T, -1)


def pad_a_convolution(folder, monkeypatch, is_fixed):
    ms = pytest.importorskip("mindspore")
    ms.nn.Conv2d(1, 1, 3, padding=1, **({"pad_mode": "pad"} if is_fixed else {}))


def compute_a_loss(folder, monkeypatch, is_fixed):
    ms = pytest.importorskip("mindspore")
    labels = ms.Tensor([0, 1], ms.int64)
    ms.nn.CrossEntropyLoss()(ms.ops.ones((2, 2)), labels.astype(ms.int32) if is_fixed else labels)


REPRODUCTIONS = {
    "checkpoint-device": load_from_a_gpu,
    "view-of-strided": flatten_a_transpose,
    "mindspore-padding": pad_a_convolution,
    "mindspore-labels": compute_a_loss,
}
PROVEN = [rule for rule in load_rules().values() if rule.proven]


def test_a_proven_phrase_has_a_source_that_can_be_opened_or_a_run():
    for rule in PROVEN:
        assert not rule.guess and "unverified" not in rule.source, rule.id
        is_cited = re.match(r"https://|[\w-]+/[\w-]+: |torch(-npu)? [\d.]+: \S+\.py", rule.source)
        assert is_cited or rule.id in REPRODUCTIONS, rule.id


@pytest.mark.slow
@pytest.mark.parametrize("rule", REPRODUCTIONS)
def test_the_fix_removes_the_real_error(rule, tmp_path, monkeypatch):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as raised:
        REPRODUCTIONS[rule](tmp_path, monkeypatch, is_fixed=False)
    best = explain_text(f"{raised.typename}: {raised.value}").matches[0]
    assert (best.id, best.established) == (rule, True)
    REPRODUCTIONS[rule](tmp_path, monkeypatch, is_fixed=True)
