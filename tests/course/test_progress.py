"""The exercises that a reader has solved, between sittings."""

import json
import subprocess
import sys

import pytest

from labutils import targets
from labutils.course.lab import Lab
from labutils.course.reader import progress
from labutils.course.views import overview


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setenv("LABUTILS_HOME", str(tmp_path))
    return Lab(targets.get("hpu"), "rehearsal", tmp_path)


def test_a_right_answer_counts_for_good_and_a_wrong_one_never(lab):
    shown = overview.build_progress_table("hpu").children[0]
    lab.check("speed_up", lambda share, factor: factor)
    assert "0 of" in shown.value
    lab.check("speed_up", lambda share, factor: 1 / (1 - share + share / factor))
    lab.check("speed_up", lambda share, factor: factor)
    assert "1 of" in shown.value and progress.read_solved_names() == {"speed_up"}


@pytest.mark.parametrize("content", ['{"format": 1, "sol', '{"format": 1, "solved": 3}', "[]"])
def test_a_damaged_file_is_set_aside(lab, tmp_path, content, capsys):
    (tmp_path / "progress.json").write_text(content)
    progress.add("speed_up")
    (kept,) = tmp_path.glob("*.unreadable")
    assert kept.read_text() == content and kept.name in capsys.readouterr().err
    assert progress.read_solved_names() == {"speed_up"}


def test_kernels_that_save_at_once_lose_nothing(lab, tmp_path):
    code = "import sys; from labutils.course.reader import progress\n"
    code += "for i in range(40): progress.add(f'{sys.argv[1]}{i}')"
    kernels = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "ab"]
    assert [kernel.wait() for kernel in kernels] == [0, 0]
    assert len(json.loads((tmp_path / "progress.json").read_text())["solved"]) == 80


def test_a_folder_that_cannot_be_written_does_not_stop_the_lesson(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("LABUTILS_HOME", str(tmp_path / "file/home"))
    progress.add("speed_up")
    assert "Progress not saved" in capsys.readouterr().err
