"""Run the tests in on_device/ inside a rehearsal of each card."""

import re
from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("on_device")
BY_DESIGN = "has no complex numbers|the CPU ran none|has no TorchScript"


@pytest.mark.parametrize(
    ("target", "files"),
    [
        ("hpu", "rules op_support memory gaudi fused_gaudi names runtime"),
        ("hpu", "graphs"),
        ("npu", "rules op_support memory ascend fused_ascend names runtime"),
        ("npu", "graphs huaweis_python"),
        pytest.param("npu", "triton", marks=pytest.mark.slow),
        pytest.param("hpu", "models operators", marks=pytest.mark.slow),
        pytest.param("npu", "models operators", marks=pytest.mark.slow),
    ],
)
def test_on_device(rehearse, tmp_path, target, files):
    paths = [str(FOLDER / f"test_{name}.py") for name in files.split()]
    arguments = ["-q", "-rs", "--tb=short", "-p", "no:cacheprovider", *paths]
    arguments.append(f"--basetemp={tmp_path / 'inner'}")
    code = f"import pytest; raise SystemExit(pytest.main({arguments!r}))"
    variables = {"PT_HPU_LAZY_MODE": "1"} if files == "graphs" else {}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # nbval's takes seconds
    done = rehearse(target, code, **variables)
    assert re.search(r"\d+ passed", done.stdout)
    skips = re.findall(r"^SKIPPED \[\d+\] \S+ (.*)", done.stdout, re.M)
    if unchecked := [reason for reason in skips if not re.search(BY_DESIGN, reason)]:
        pytest.skip(f"in the child: {'; '.join(unchecked)}")
