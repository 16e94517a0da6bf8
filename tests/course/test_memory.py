"""Lesson 11's memory count, and its chart."""

import json
import subprocess
import sys

import pytest

from labutils import targets
from labutils.course import lessons
from labutils.course.views import memory, widgets
from labutils.errors import BadInput

SCRIPTS = lessons.FOLDER / "scripts"
GIB = memory.GIB
# Made up: one moment that is all activations, and one that is all gradients.
COUNT = {"weights": 32 * GIB, "optimizer": 64 * GIB}
COUNT["moments"] = [[GIB, 0, 2**20, 0], [2 * GIB, 32 * GIB, 0, 0]]


@pytest.fixture
def counted():
    return memory.MemoryEstimate(
        {"fused": {"full": COUNT, "lora": COUNT}}, {"Small": 16, "Large": 24}
    )


def test_the_peak_is_one_moment_and_not_the_sum_of_all(counted):
    assert counted.peak("full", 8, 1, 1024) == (12 + 2 + 4) * GIB
    assert counted.peak("full", 8, 2, 4096) == (12 + 1 + 8) * GIB
    assert counted.parts("full", 8, 2, 4096)["gradients"] == 0


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (("ful", 8, 1, 128), "Did you mean 'full'"),
        (("full", 0, 1, 128), "ranks must be"),
        (("full", 8, 1, "4k"), "length must be"),
        (("full", 8, 1, 128, "plain"), "attention"),
    ],
)
def test_a_wrong_job_is_refused(counted, job, words):
    with pytest.raises(BadInput, match=words):
        counted.peak(*job)


@pytest.mark.parametrize(("target", "card"), [("hpu", "Gaudi 2 (96"), ("npu", "A2 or A3 (64")])
def test_a_file_of_counts_is_compared_with_the_targets_cards(tmp_path, monkeypatch, target, card):
    shown, path = [], tmp_path / "counts.json"
    monkeypatch.setattr(widgets, "show", lambda _, text, html: shown.append(text))
    path.write_text(json.dumps({"format": 1, "counts": {"fused": {"full": COUNT}}}))
    memory.load_estimate(path, targets.get(target)).explore()
    assert card in shown[0]
    path.write_text(json.dumps({"format": 1, "counts": {"fused": {"full": {"weights": 1}}}}))
    with pytest.raises(BadInput, match="damaged"):
        memory.load_estimate(path, targets.get(target))


def test_the_chart_follows_its_controls_and_keeps_a_margin(counted, monkeypatch):
    shown = []
    monkeypatch.setattr(widgets, "show", lambda widget, *_: shown.append(widget))
    counted.explore(6, 1, 1000)  # neither is on a slider's usual scale
    controls, view = shown[0].children
    assert "About 23 GiB" in view.value
    assert view.value.index("does not fit") < view.value.index("too close to tell")
    next(control for control in controls.children if control.description == "ranks").value = 8
    assert "About 18 GiB" in view.value and view.value.count("likely to fit") == 1


@pytest.mark.slow
def test_the_count_is_within_a_tenth_of_what_two_ranks_allocate(labutils, tmp_path):
    """Another architecture, depth, batch and length than the lesson's, with tied weights."""
    if lacking := lessons.get("11").describe_missing_llm():
        pytest.skip(lacking)
    sizes = {"vocab_size": 3000, "hidden_size": 64, "intermediate_size": 256}
    sizes |= {"num_hidden_layers": 7, "num_attention_heads": 4, "num_key_value_heads": 1}
    config = {"model_type": "qwen2", "tie_word_embeddings": True, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    job = ["config.json", "--recipes", "full+recompute", "lora"]
    count = [sys.executable, SCRIPTS / "count_memory.py", *job]
    subprocess.run([*count, "--out", "counts.json"], cwd=tmp_path, check=True)
    measure = [SCRIPTS / "measure_memory.py", "npu", *job, "--batch", 3, "--length", 48]
    done = labutils("rehearse", "--as", "npu", "--nproc", 2, *measure, "--out", "peaks.json")
    assert done.returncode == 0, done.stderr

    counted = memory.load_estimate(tmp_path / "counts.json", targets.get("npu"))
    peaks = json.loads((tmp_path / "peaks.json").read_text())["peaks"]
    assert len(peaks) == 2
    for recipe, allocated in peaks.items():
        ratio = counted.peak(recipe, 2, 3, 48) / allocated
        print(f"{recipe}: the count is {ratio:.3f} of what was allocated")
        assert 0.9 < ratio < 1.1
