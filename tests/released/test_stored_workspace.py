"""A workspace that release ba300d6 made opens whole, with the reader's work in it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from labutils.course import lessons
from labutils.course.reader import store, workspace

RELEASED = Path(__file__).with_name("ba300d6") / "workspace"
pytestmark = pytest.mark.slow


@pytest.fixture
def in_lesson(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "workspace")
    variables = {workspace.ELSEWHERE: "workspace", store.HOME: str(tmp_path / "home")}

    def run(number, code):
        start = f"from labutils import course; lab = course.start({number!r}, 'npu', 'rehearsal')"
        command = [sys.executable, "-c", f"{start}\n{code}"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_a_solved_task_is_still_right_and_edits_stay(in_lesson, tmp_path):
    code = "lab.task('port_to_ascend').check(); lab.edit('train_npu.py', 'mine.py', {})"
    assert "✓ Right." in in_lesson("04", code)
    now = tmp_path / "workspace/04"
    assert (now / "my_port.py").read_bytes() == (RELEASED / "04/my_port.py").read_bytes()
    today = (lessons.FOLDER / "scripts/train_npu.py").read_bytes()
    assert (now / "train_npu.py").read_bytes() == today  # it was not edited, so it follows


def test_an_upload_and_its_edited_port_open(in_lesson, tmp_path):
    printed = in_lesson(
        "09", "mine = lab.open_project(); mine.port(); mine.rehearse(); mine.sheet()"
    )
    assert "Go: train.py on npu" in printed and "3 optimizer steps" in printed
    for path in RELEASED.glob("09/*/*.py"):
        assert (tmp_path / "workspace" / path.relative_to(RELEASED)).read_text() == path.read_text()
