"""What the tasks share: a script for each target, and the comparison of losses."""

import ast
import difflib
import math
import re
from dataclasses import replace

import pytest
from records import CURVE, open_task

from labutils import targets
from labutils.course.checks.variants import adapt_to_target, apply_patch
from labutils.run import losses
from labutils.run.losses import Agreement

ABOUT_THE_DEVICE = re.compile(r"^. *$|import (os|habana|torch_npu)|LAZY_MODE|device|process_group")


@pytest.mark.parametrize("target", targets.TARGETS)
@pytest.mark.parametrize("name", ["two_ranks", "speed_up_a_script"])
def test_a_targets_files_differ_from_the_cpus_only_in_the_device(tmp_path, name, target):
    task, plain = open_task(tmp_path, name, target), open_task(tmp_path, name, "cpu")
    for script, cpus in [
        (task.read_start(), plain.read_start()),
        (task.read_solution(), plain.read_solution()),
    ]:
        ast.parse(script)
        assert f'torch.device("{target}"' in script and "type: ignore" not in script
        changes = difflib.ndiff(cpus.splitlines(), script.splitlines())
        assert [x for x in changes if x[0] in "+-" and not ABOUT_THE_DEVICE.search(x)] == []


@pytest.mark.parametrize("line", ["import json", "import torch\n", '"cpu"', '"gloo"'])
def test_a_script_that_lacks_a_device_line_is_refused(tmp_path, line):
    script = open_task(tmp_path, "two_ranks", "cpu").read_solution().replace(line, "")
    with pytest.raises(ValueError, match="0 times"):
        adapt_to_target(script, targets.get("hpu"), has_ranks=True)


def test_a_patch_must_apply_in_one_place():
    patch = "--- a\n+++ b\n@@ -2 +2 @@\n-y = 2\n+y = 3\n"
    assert apply_patch("x = 1\ny = 2\n", patch) == "x = 1\ny = 3\n"
    for script in ("x = 1\n", "y = 2\ny = 2\n"):
        with pytest.raises(ValueError, match="once"):
            apply_patch(script, patch)


@pytest.mark.parametrize(
    ("history", "agreement", "step"),
    [
        ([1.0, 0.5], Agreement.FOLLOWS, None),
        ([1.0, 0.6], Agreement.LEAVES, 1),
        ([math.nan, 0.6], Agreement.LEAVES, 0),
        ([1.0], Agreement.OTHER_LENGTH, None),
        ([], Agreement.OTHER_LENGTH, None),
    ],
)
def test_the_comparison_of_losses(history, agreement, step):
    found = losses.compare(replace(CURVE, losses=history), CURVE)
    assert (found.agreement, found.first_step_outside) == (agreement, step)
