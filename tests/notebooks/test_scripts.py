"""The training scripts: plain, alike where they should be, and right."""

import ast
import json
import re
import subprocess
import sys

import pytest

from labutils import targets
from labutils.course import lessons

SCRIPTS = lessons.FOLDER / "scripts"


def definitions(script):
    body = ast.parse((SCRIPTS / script).read_text()).body
    return {node.name: ast.dump(node) for node in body if hasattr(node, "name")}


@pytest.mark.parametrize("path", sorted(SCRIPTS.glob("*.py")), ids=lambda path: path.name)
def test_a_script_stands_alone(path):
    text = path.read_text()
    assert "labutils" not in text and "import train_" not in text
    for_every_device = ("train_ranks.py", "measure_memory.py", "lightning_card.py")
    if path.name not in for_every_device:
        assert ("cuda" in text) == path.name.endswith(("_cuda.py", "_extension.py", "_triton.py"))


@pytest.mark.parametrize("target", ["cpu", "hpu", "npu"])
def test_a_port_keeps_the_model_and_the_data(target):
    port, original = definitions(targets.get(target).script), definitions("train_cuda.py")
    assert all(port[name] == original[name] for name in ("Digits", "make_model"))


def plain(script, folder, *arguments):
    command = [sys.executable, SCRIPTS / script, "--out", "run.json", *arguments]
    subprocess.run(command, cwd=folder, check=True)
    return json.loads((folder / "run.json").read_text())


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    run = plain("train_cpu.py", tmp_path_factory.mktemp("reference"))
    assert run["accuracy"] >= 0.95 and len(run["losses"]) == 110
    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "script", "ranks", "variables"),
    [
        ("hpu", "train_hpu.py", [], {"PT_HPU_LAZY_MODE": "1"}),
        ("npu", "train_npu.py", ["--nproc", 2], {}),
        ("hpu", "train_cuda.py", ["--nproc", 2], {"PT_HPU_GPU_MIGRATION": "1"}),
        ("npu", "train_cuda.py", ["--nproc", 2], {"TORCH_TRANSFER_TO_NPU": "1"}),
    ],
)
def test_follows_the_reference(labutils, tmp_path, reference, target, script, ranks, variables):
    arguments = [SCRIPTS / script, "--fp32", "--out", "run.json"]
    done = labutils("rehearse", "--as", target, *ranks, *arguments, **variables)
    assert done.returncode == 0 and f"110 steps on {target}" in done.stdout, done.stderr
    run = json.loads((tmp_path / "run.json").read_text())
    allowed = targets.get_tolerance(target, "rehearsal", "float32")
    assert run["losses"] == pytest.approx(reference["losses"], abs=allowed)

    import torch

    assert torch.load(tmp_path / "digits.pt", weights_only=True)["0.weight"].shape == (32, 1, 3, 3)


@pytest.mark.slow
def test_mindspore_reaches_the_same_accuracy(tmp_path, reference):
    accuracy = plain("train_mindspore.py", tmp_path, "--device", "CPU")["accuracy"]
    assert accuracy >= max(0.95, reference["accuracy"] - 0.01)


def test_every_group_ends_with_a_barrier():
    """Or a rank may abort as it exits: lesson 07 says why."""
    given = [path for one in lessons.LESSONS.values() for path in one.files.rglob("*.py")]
    texts = {str(path): path.read_text() for path in [*SCRIPTS.glob("*.py"), *given]}
    del texts[str(SCRIPTS / "count_memory.py")]  # its group is a fake one, which has no threads
    for lesson in lessons.LESSONS.values():
        cells = json.loads(lesson.path.read_text())["cells"]
        code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        texts[lesson.name] = "\n".join(code)
    endings = [
        (name, before)
        for name, text in texts.items()
        for before in re.findall(r"(.*)\n.*\.(?:destroy_process_group|end_training)\(\)", text)
    ]
    assert len(endings) >= 10
    assert [end for end in endings if "barrier()" not in end[1]] == []
