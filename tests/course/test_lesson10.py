"""Lesson 10's proof finds each trap, and the lesson's scripts take a pretrained model."""

import contextlib
import json
import math
import shutil

import nbformat
import pytest
from records import make_run

from labutils import targets
from labutils.course import lessons
from labutils.course.checks.result import Wrong
from labutils.course.lab import Lab
from labutils.course.lessons.lesson10_fine_tune_a_language_model import checks
from labutils.course.runner import StepFailed
from labutils.run import comparison
from labutils.run.losses import LossCurve
from labutils.run.record import ProcessRecord, RunRecord
from labutils.run.trace import RandomState, StepSummary, Trace
from labutils.targets import Mode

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
    with contextlib.nullcontext() if follows else pytest.raises(StepFailed, match="not match"):
        task.compare(LossCurve("hpu", "rehearsal", 1.0, losses), dtype=dtype)


def run_in(dtype="float32", quizzes=(0, 4)):
    calls = [StepSummary(number, RandomState(0)) for number in quizzes]
    trace = Trace(dtype=dtype, calls=calls)
    return make_run([ProcessRecord(devices=["hpu:0"], trace=trace)], target="hpu")


@pytest.mark.parametrize(
    ("run", "wanted", "found"),
    [
        (run_in("float32"), "bfloat16", "float32"),
        (run_in("float16"), "bfloat16", "float16"),
        (run_in("bfloat16"), "float32", "bfloat16"),  # it ignores --fp32
    ],
)
def test_another_precision_is_refused(run, wanted, found):
    checks.require_precision(run_in(wanted), wanted, "Here")
    with pytest.raises(Wrong, match=f"in {found}, and not in {wanted}"):
        checks.require_precision(run, wanted, "Here")


@pytest.mark.parametrize("quizzes", [(), (0,), (4,)])
def test_a_quiz_that_was_deleted_is_refused(quizzes):
    reference = comparison.make_recording(run_in())
    checks.require_quizzes(run_in(), reference)
    with pytest.raises(Wrong, match="does not quiz"):
        checks.require_quizzes(run_in(quizzes=quizzes), reference)


@pytest.mark.parametrize(("options", "limit"), [("--steps 60", 180), ("--model a/b", math.inf)])
def test_a_pretrained_model_has_no_time_limit(tmp_path, monkeypatch, options, limit):
    task = Lab(targets.get("hpu"), "rehearsal", tmp_path, LESSON).task("port_a_trainer")
    limits = []

    def execute(spec, write):
        limits.append(spec.timeout_seconds)
        return RunRecord("hpu", Mode.REHEARSAL, status=1)

    monkeypatch.setattr(task.runner, "execute", execute)
    task.check(options)
    assert limits == [limit]


PLAIN_NORM = "torch.nn.functional.rms_norm(x, weight.shape, weight, eps)"
PLAIN_ATTENTION = """
        result = torch.nn.functional.scaled_dot_product_attention(
            query, key, value, attention_mask, dropout,
            attention_mask is None and query.shape[2] > 1, scale=scaling, enable_gqa=True,
        )
    return result.transpose"""
NO_MASK_FOR_ONE_QUERY = {"is not None:": "is not None and query.shape[2] > 1:"}


def use_plain_attention(condition):
    return {"    return result.transpose": f"    if {condition}:{PLAIN_ATTENTION}"}


# The fault that the proof must name, and edits to the worked solution. None is a right answer.
ANSWERS = {
    "hpu": [
        (None, {"-1e4": "torch.finfo(query.dtype).min"}),
        ("padded", {"0.0, -1e4": "-1e4, 0.0"}),
        ("padded", {"torch.where(attention_mask, 0.0, -1e4)": "attention_mask"}),  # 1 and 0, added
        ("padded", {"weight, eps)": "weight, 1e-6)"}),
        ("unpadded", {"dropout, is_causal": "dropout, False"}),
        ("cache", {" and query.shape[2] > 1": ""}),
        ("scale", {"is_causal, scaling)": "is_causal)"}),
        ("left_padded", {"-1e4": "-torch.inf"}),
        (
            "left_padded",
            {"-1e4": "-torch.inf", "result.transpose": "result.nan_to_num().transpose"},
        ),
        (
            "left_padded",
            {"torch.where(attention_mask, 0.0, -1e4).to(query.dtype)": "attention_mask"},
        ),
        ("left_padded_bfloat16", {"-1e4": "torch.finfo(torch.float32).min"}),  # it rounds to -inf
        ("generation", NO_MASK_FOR_ONE_QUERY),
        ("dropout", {"mask, dropout,": "mask, 0.0 if is_causal else dropout,"}),
        (None, {"if is_causal:": "if False:"}),
        (None, {"-1e4": "-1e9", "mask, dropout,": "mask, dropout * module.training,"}),
        ("dropout", {"mask, dropout,": "mask, 0.0,"}),
        ("plain_attention", use_plain_attention("True")),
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
        ("generation", NO_MASK_FOR_ONE_QUERY),
        ("plain_attention", use_plain_attention("attention_mask is None")),
        (None, use_plain_attention("queries == 1")),  # Huawei documents its own for training only
        ("dropout", {"1 - dropout": "dropout or 1.0"}),
        ("plain_attention", use_plain_attention("True")),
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
    assert proofs[3]["module"] == "model.layers.0.input_layernorm"
    assert all(task.get_hints(fault) for fault in task.table.faults)


REPLAY = """
import runpy, sys, peft, small_llama

lora = peft.LoraConfig(target_modules="all-linear")
peft.get_peft_model(small_llama.make_model(), lora).save_pretrained("adapter")
sys.argv = ["cell.py"]
cell = runpy.run_path("cell.py")  # it asserts that the replay with `copy` gives the plain text
decoder, prompt = cell["decoder"], cell["prompts"][0]
assert decoder.card.type == TARGET
right = decoder.generate(prompt, cell["copy"])
assert decoder.generate(prompt, cell["assign"]) != right
assert decoder.generate(prompt, cell["copy"]) == right
"""


@pytest.mark.slow
@needs_llm
@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_a_replay_sees_only_copied_inputs(rehearse, open_task, tmp_path, target):
    """nbval runs the lesson for one vendor, and these cells hold the code of both."""
    open_task(target).choose_file()
    for cell in nbformat.read(LESSON.path, 4).cells:
        magic, _, code = cell.source.partition("\n")
        if magic.startswith("%%writefile"):
            (tmp_path / magic.split()[1]).write_text(code)
        elif magic.startswith("%%child PT_HPU_LAZY_MODE=1"):
            (tmp_path / "cell.py").write_text(code)
    rehearse(target, REPLAY.replace("TARGET", repr(target)), PT_HPU_LAZY_MODE="1")


PRETRAINED = """
import sys, finetune, peft, small_llama
from solved_my_fused_npu import swap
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
    open_task("npu").choose_file()
    done = rehearse("npu", PRETRAINED)
    assert "3 steps on npu" in done.stdout
    shutil.rmtree(tmp_path / "folder")  # a third of a gigabyte
