"""Lesson 11's memory count, and its chart."""

import json
import re
import subprocess
import sys

import msgspec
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
BENCH = lessons.FOLDER.parent / "tools" / "bench_memory.py"


def make_estimate(count):
    counts = msgspec.convert(count, memory.RecipeCounts)
    recipes = {"full": counts, "lora": counts}
    return memory.MemoryEstimate({"fused": recipes}, {"Small": 16, "Large": 24})


@pytest.fixture
def counted():
    return make_estimate(COUNT)


def test_the_peak_is_one_moment_and_not_the_sum_of_all(counted):
    assert counted.peak("full", 8, 1, 1024) == (12 + 2 + 4) * GIB
    assert counted.peak("full", 8, 2, 4096) == (12 + 1 + 8) * GIB
    assert counted.parts("full", 8, 2, 4096)["gradients"] == 0


def test_more_ranks_than_experts_do_not_make_a_shard_smaller():
    eight_experts = {"8": 800}
    moment = memory.Moment(0, 0, 0, 0, gathered=eight_experts)
    counted = make_estimate({"weights": eight_experts, "optimizer": 0, "moments": [list(moment)]})
    parts = [counted.parts("full", ranks, 1, 128) for ranks in (4, 8, 64)]
    assert [one["weights"] for one in parts] == [200, 100, 100]
    assert [one["gathered layers"] for one in parts] == [800, 800, 6400]


def test_rows_that_fill_a_window_have_their_own_formula():
    moments = [[0, 0, 3, 0, 128], [0, 0, 2, 0, 1000]]
    counted = make_estimate({"weights": 0, "optimizer": 0, "moments": moments})
    assert [counted.peak("full", 1, 1, length) for length in (10, 999, 1000)] == [30, 2997, 2000]


@pytest.mark.parametrize(
    ("job", "words"),
    [
        (("ful", 8, 1, 128), "Did you mean 'full'"),
        (("full", 0, 1, 128), "ranks must be"),
        (("full", 8, 1, "4k"), "length must be"),
        (("full", 8, 1, 128, "plain"), "attention"),
        (("full", 8, 1, 65536), "rows of up to 32768 tokens"),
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
    """A mixture of experts with tied weights, and another batch and length than the lesson's."""
    if lacking := lessons.get("11").describe_missing_llm():
        pytest.skip(lacking)
    sizes = {"vocab_size": 3000, "hidden_size": 64, "intermediate_size": 256}
    sizes |= {"num_hidden_layers": 7, "num_attention_heads": 4, "num_key_value_heads": 1}
    config = {"model_type": "mixtral", "tie_word_embeddings": True, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(config))
    job = ["config.json", "--recipes", "full+recompute", "lora"]
    count = [sys.executable, SCRIPTS / "count_memory.py", *job, "--longest", "512"]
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


@pytest.mark.slow
def test_several_families_are_counted_within_a_tenth_or_refused():
    """Layers that differ, a sliding window, a table of positions, and a loop over the tokens."""
    if lacking := lessons.get("11").describe_missing_llm():
        pytest.skip(lacking)
    families = ["deepseek_v3", "gemma2", "gpt2", "mamba"]
    command = [sys.executable, BENCH, "--seed", "1", *families]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    outcomes = re.findall(r"\| ([\w ]+):", done.stdout)
    assert outcomes == ["within", "within", "within", "refused"], done.stdout
