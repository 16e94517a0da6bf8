"""Lesson 10's proof finds each trap, and the lesson's scripts take a pretrained model."""

import contextlib
import json
import shutil

import pytest

from labutils import targets
from labutils.course import lessons
from labutils.course.lab import Lab
from labutils.course.runner import StepFailed
from labutils.run.losses import LossCurve

LESSON = lessons.get("10")
needs_llm = pytest.mark.skipif(
    bool(LESSON.describe_missing_llm()), reason="the llm extra is not installed"
)

FALLING = [6.0 - step / 10 for step in range(40)]


@pytest.mark.parametrize(
    ("step", "gap", "dtype", "follows"),
    [
        (1, 0.031, "bfloat16", True),  # as distilgpt2 has it
        (30, 0.01, "float32", True),
        (9, 1e-4, "float32", False),
        (1, 0.2, "bfloat16", False),
        (39, 0.4, "bfloat16", False),
        (39, float("nan"), "bfloat16", False),
    ],
)
def test_a_run_may_drift_late_but_not_early(tmp_path, monkeypatch, step, gap, dtype, follows):
    task = Lab(targets.get("hpu"), "rehearsal", tmp_path, LESSON).task("port_a_trainer")
    monkeypatch.setattr(
        task, "reference", lambda options: LossCurve("cpu", "hardware", 1.0, FALLING)
    )
    losses = [loss + (gap if at == step else 0) for at, loss in enumerate(FALLING)]
    with contextlib.nullcontext() if follows else pytest.raises(StepFailed, match="leaves"):
        task.compare(LossCurve("hpu", "rehearsal", 1.0, losses), dtype=dtype)


PLAIN_NORM = "torch.nn.functional.rms_norm(x, weight.shape, weight, eps)"
PLAIN_ATTENTION = """
    result = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, attention_mask, dropout, attention_mask is None and query.shape[2] > 1,
        scale=scaling, enable_gqa=True,
    )
    return result.transpose"""
THROWN_AWAY = {"\n    return result.transpose": PLAIN_ATTENTION}
# The fault that the proof must name, and edits to the worked solution. None is a right answer.
ANSWERS = {
    "hpu": [
        (None, {"torch.where(attention_mask, 0.0, -1e4).to(query.dtype)": "attention_mask"}),
        ("padded", {"0.0, -1e4": "-1e4, 0.0"}),
        ("padded", {"torch.where(attention_mask, 0.0, -1e4)": "attention_mask"}),  # 1 and 0, added
        ("padded", {"weight, eps)": "weight, 1e-6)"}),
        ("unpadded", {"dropout, is_causal": "dropout, False"}),
        ("cache", {" and query.shape[2] > 1": ""}),
        ("scale", {"is_causal, scaling)": "is_causal)"}),
        ("dropout", {"mask, dropout,": "mask, 0.0,"}),
        ("plain_attention", THROWN_AWAY),
        ("plain_norm", {"FusedRMSNorm.apply(x.to(weight.dtype), weight, eps)": PLAIN_NORM}),
    ],
    "npu": [
        (
            None,
            {
                "torch.ones(queries, keys,": "torch.ones(2048, 2048,",
                "atten_mask=hidden": "sparse_mode=2 * (attention_mask is None), atten_mask=hidden",
            },
        ),
        ("padded", {"~attention_mask": "attention_mask"}),
        ("padded", {"scale=scale,": ""}),
        ("padded", {"x, weight, eps)": "x, weight)"}),
        (
            "unpadded",
            {
                "queries > 1": "False",
                "atten_mask=hidden": "sparse_mode=2 * (hidden is None), atten_mask=hidden",
            },
        ),
        ("cache", {"queries > 1": "True"}),
        ("static", {".triu(1)": ".triu(keys - queries + 1)"}),  # from the bottom right
        ("scale", {"scaling or ": ""}),
        ("dropout", {"1 - dropout": "dropout or 1.0"}),
        ("plain_attention", THROWN_AWAY),
        ("plain_norm", {"torch_npu.npu_rms_norm(x, weight, eps)[0]": PLAIN_NORM}),
    ],
}
PROVE_EACH = """
import glob, json, os, runpy, prove_fused

device = os.environ["LABUTILS_REHEARSAL"]
for kind, path in prove_fused.OPERATORS[device].items():
    prove_fused.count_uses(kind, path)
swaps = (runpy.run_path(name)["swap"] for name in sorted(glob.glob("answer_*.py")))
with open("proofs.json", "w") as file:
    json.dump([prove_fused.prove(swap, device) for swap in swaps], file)
"""


@pytest.fixture
def open_task(tmp_path):
    def open_task(target):
        lab = Lab(targets.get(target), "rehearsal", tmp_path, LESSON)
        return lab.task("fuse_operators")

    return open_task


@pytest.mark.slow
@needs_llm
@pytest.mark.parametrize("target", ANSWERS)
def test_the_proof_names_each_trap_and_has_words_for_it(rehearse, open_task, tmp_path, target):
    task = open_task(target)
    for number, (_, edits) in enumerate(ANSWERS[target]):
        text = task.read_solution()
        for old, new in edits.items():
            assert old in text
            text = text.replace(old, new)
        (tmp_path / f"answer_{number:02}.py").write_text(text)
    rehearse(target, PROVE_EACH)
    proofs = json.loads((tmp_path / "proofs.json").read_text())
    assert [proof["fault"] for proof in proofs] == [fault for fault, _ in ANSWERS[target]], proofs
    assert bool(proofs[0]["bool_masks"]) == (target == "hpu")
    assert proofs[3]["module"] == "model.layers.0.input_layernorm"
    assert all(task.get_hints(fault) for fault in task.table.faults)


PRETRAINED = """
import sys, finetune, peft, small_llama
from fused_solved import swap
from labutils import parity

name = "distilbert/distilgpt2"
sys.argv = ["finetune.py", "--model", name, "--steps", "3", "--fp32", "--adapter", "adapter"]
finetune.main()

reference, tokenizer = small_llama.load(name)
reference.save_pretrained("folder"), tokenizer.save_pretrained("folder")
fused = swap(small_llama.load("folder")[0]).to("npu")
batch = tokenizer(small_llama.sentences()[::48], padding=True, return_tensors="pt")
result = parity.compare(reference, fused, kwargs=dict(batch))
assert result.ok and fused.config._attn_implementation == "fused", result

row = {key: tensor[None] for key, tensor in small_llama.make_rows(tokenizer)[0].items()}
before = reference(**row).loss.item()
after = peft.PeftModel.from_pretrained(reference, "adapter")(**row).loss.item()
assert after < before - 0.1, (before, after)
"""


@pytest.mark.slow
@needs_llm
def test_a_pretrained_model_by_name_and_by_folder(rehearse, open_task, tmp_path):
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download("distilbert/distilgpt2", "model.safetensors")
    except OSError as error:
        pytest.skip(f"distilgpt2 cannot be downloaded: {error}")
    open_task("npu")
    done = rehearse("npu", PRETRAINED)
    assert "3 steps on npu" in done.stdout
    shutil.rmtree(tmp_path / "folder")  # a third of a gigabyte
