"""Each stored format opens whole.

`format1/` holds the files as release 0e38eee wrote them, and `ba300d6/` as that release did.
"""

import json
import runpy
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
import torch

from labutils import parity, targets
from labutils.course import lessons
from labutils.course.lab import Lab
from labutils.course.reader import progress, store
from labutils.parity import reference_file

HERE = Path(__file__).parent
RELEASES = ["format1", "ba300d6"]


@pytest.fixture(params=RELEASES)
def old(request, tmp_path, monkeypatch):
    """A copy of the files in the commands' working folder, with the reader's home among them."""
    shutil.copytree(HERE / request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv(store.HOME, str(tmp_path / "home"))
    return lambda name: json.loads((HERE / request.param / name).read_text())


def test_choice(old):
    assert store.read_chosen_target() == "npu"


def test_progress_is_read_and_added_to(old, tmp_path):
    before = old("home/progress.json")["solved"]
    assert progress.read_solved_names() == set(before)
    progress.add("busy_time")
    after = json.loads((tmp_path / "home/progress.json").read_text())["solved"]
    assert before.items() < after.items()


def test_a_reference_run_is_found_and_not_made_again(old, tmp_path, monkeypatch):
    (path,) = (tmp_path / "home").glob("reference-*.json")
    stored = old(f"home/{path.name}")
    monkeypatch.setattr(metadata, "version", lambda name: stored["torch"])
    run = store.load_reference("cpu", lessons.FOLDER / "scripts/train_cpu.py", stored["epochs"])
    assert (run.losses, run.accuracy) == (stored["losses"], stored["accuracy"])


def test_a_scripts_result(old, tmp_path):
    run = Lab(targets.get("cpu"), "hardware", tmp_path).result("out.json")
    assert (run.losses, run.accuracy) == (old("out.json")["losses"], old("out.json")["accuracy"])


def test_results_go_into_a_report(old, labutils, tmp_path):
    done = labutils("report", "run", "--out", "page.html")
    assert (done.returncode, done.stderr) == (0, "")
    page = (tmp_path / "page.html").read_text()
    for lesson in old("run/results.json")["lessons"]:
        assert lesson["name"] in page
        assert all(f"{run['accuracy']:.3f}" in page for run in lesson["runs"][:1])


def test_a_report_is_known_for_ours_and_a_checkpoint_returns_to_the_device(old, rehearse, tmp_path):
    code = """
        import torch
        saved = torch.load("checkpoint.pt")
        print({name: (t.device.type, t.tolist()) for name, t in saved.items()})
        torch.cuda.is_available()
    """
    done = rehearse("npu", code, "--report", "report.json")
    assert done.stdout == "{'device': ('npu', [0.0, 1.0, 2.0]), 'host': ('cpu', [1.0, 1.0])}\n"
    new = json.loads((tmp_path / "report.json").read_text())
    assert old("report.json").keys() <= new.keys()
    assert old("report.json")["findings"][0].keys() <= new["findings"][0].keys()


def test_a_parity_reference(old, tmp_path):
    model = runpy.run_path(str(HERE / "model.py"))
    torch.manual_seed(1)  # the file's weights are seed 0's, which an earlier test may have set
    path, candidate = tmp_path / "reference.npz", model["build"]()
    assert parity.compare(path, candidate).first_divergence == "0"
    parity.copy_weights(path, candidate)
    result = parity.compare(path, candidate, optimizer=model["optimizer"])
    assert result.ok and any("step 3" in row.part for row in result.rows)


def stored_fields(path):
    with np.load(path) as archive:
        records = json.loads(archive["labutils_reference"].tobytes())["records"]
    return {kind: set(fields) for kind, fields in records}


def test_a_new_parity_reference_has_the_released_fields(tmp_path):
    released = HERE / "ba300d6/reference.npz"
    reference_file.write(tmp_path / "new.npz", *reference_file.read(released))
    assert stored_fields(tmp_path / "new.npz") == stored_fields(released)


@pytest.mark.slow
def test_the_rules_of_a_card_check_keep_their_keys(labutils, tmp_path):
    labutils("check-card", "--target=npu", "--mode=rehearsal", "--rules-only", "--out=card")
    new = json.loads((tmp_path / "card/rules.json").read_text())
    for release in RELEASES:
        stored = json.loads((HERE / release / "rules.json").read_text())
        assert stored.keys() <= new.keys() and new["format"] == 1
        assert stored["rules"][0].keys() <= new["rules"][0].keys()
