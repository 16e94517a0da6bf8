"""`labutils rehearse` takes a module and a notebook too."""

import json

import pytest


def notebook(*sources, **metadata):
    cells = [{"cell_type": "markdown", "source": ["# A title"]}]
    for source in sources:
        source, *tags = (source,) if isinstance(source, str) else source
        cells.append({"cell_type": "code", "source": [source], "metadata": {"tags": tags}})
    return json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4})


@pytest.mark.parametrize("options", [[], pytest.param(["--nproc", 1], marks=pytest.mark.slow)])
def test_a_module_gets_its_arguments(labutils, tmp_path, options):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__main__.py").write_text(
        "import sys, importlib.util as u; print(sys.argv[1:], u.find_spec('torch_npu').origin)"
    )
    done = labutils("rehearse", "--as", "npu", *options, "-m", "tool", "--strict", "-m", "x")
    assert (done.returncode, done.stdout) == (0, "['--strict', '-m', 'x'] rehearsal\n"), done.stderr


def test_a_missing_module_is_no_go(labutils):
    done = labutils("rehearse", "--as", "npu", "--strict", "-m", "nowhere")
    assert done.returncode == 1 and "No module named nowhere" in done.stderr


@pytest.mark.slow
def test_a_launchers_ranks_get_a_card_each(labutils, tmp_path):
    (tmp_path / "rank.py").write_text("import torch; torch.ones(1, device='hpu') + 1")
    launcher = ["-m", "labutils.launch.loopback", "--nproc-per-node=2", "rank.py"]
    done = labutils("rehearse", "--as", "hpu", "--strict", *launcher)
    assert done.returncode == 0, done.stderr
    # Each rank makes a tensor, and adds to it.
    assert "[rehearsal] 4 operators ran on hpu" in done.stderr, done.stderr


@pytest.mark.slow
def test_a_notebook_runs_as_in_jupyter_and_findings_name_the_cell(labutils, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/helper.py").write_text("SIZE = 3")
    content = notebook(
        "%env COLOUR=blue\n!echo from the shell\nimport os, torch, helper",
        ("1 / 0", "raises-exception"),
        ("1 / 0", "skip-execution"),
        "%%time\nx = torch.ones(helper.SIZE, device='npu')",
        "print(os.environ['COLOUR'], os.path.exists('helper.py'))\nx.mode().values.item() + 41",
    )
    (tmp_path / "work/my.ipynb").write_text(content, encoding="utf-8-sig")
    done = labutils("rehearse", "--as", "npu", "--strict", "--report", "r.json", "work/my.ipynb")
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(words in done.stdout for words in ("from the shell", "blue True", "42.0"))
    (found,) = json.loads((tmp_path / "r.json").read_text())["findings"]
    assert (found["path"], found["cell"], found["line"]) == ("work/my.ipynb", 6, 2)
    assert (tmp_path / "work/my.ipynb").read_text(encoding="utf-8-sig") == content


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        ("raise SystemExit('this cell ran')", 1, "this cell ran"),
        ("x = 1\nx.nothing", 1, 'my.ipynb:cell 2", line 2'),
        ("def broken(:", 1, "SyntaxError"),
    ],
)
def test_a_cell_that_fails_ends_the_notebook(labutils, tmp_path, source, status, words):
    (tmp_path / "my.ipynb").write_text(notebook(source, "print('too far')"))
    done = labutils("rehearse", "--as", "hpu", "my.ipynb")
    assert done.returncode == status and words in done.stderr and "too far" not in done.stdout


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("{", "is not JSON"),
        ("[]", "not a notebook"),
        (notebook(" "), "no code"),
        (notebook("1", kernelspec={"language": "R"}), "notebook in R"),
    ],
)
def test_what_is_no_python_notebook_is_refused(labutils, tmp_path, content, words):
    (tmp_path / "my.ipynb").write_text(content)
    done = labutils("rehearse", "--as", "hpu", "my.ipynb")
    assert done.returncode == 2 and words in done.stderr
