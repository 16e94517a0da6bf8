"""Run the tests in on_device/ inside a rehearsal of each card."""

import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("on_device")


@pytest.mark.parametrize(
    ("target", "files"),
    [
        ("hpu", "rules gaudi"),
        ("npu", "rules ascend"),
        *(
            pytest.param(target, files, marks=pytest.mark.slow)
            for target in ("hpu", "npu")
            for files in ("models", "operators")
        ),
    ],
)
def test_on_device(rehearse, target, files):
    paths = [str(FOLDER / f"test_{name}.py") for name in files.split()]
    arguments = ["-q", "--tb=short", "-p", "no:cacheprovider", *paths]
    done = rehearse(target, f"import pytest; raise SystemExit(pytest.main({arguments!r}))")
    assert re.search(r"\d+ passed", done.stdout)
