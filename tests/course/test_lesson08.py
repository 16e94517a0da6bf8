"""The judges of lesson 08's tasks."""

import math
import sys
from dataclasses import replace

import pytest
from records import CURVE, open_task

from labutils.course.checks.result import Wrong
from labutils.course.lessons.lesson08_profile.checks import require_goals, require_same_results
from labutils.run import process
from labutils.run.probes import Probe
from labutils.run.spec import PLAIN_CPU, RehearsedMachine, RunSpec

READS = """\
x.sum().item()
x.tolist()
x.cpu()
print(x)
f"{x.sum():.2f}"
bool(x.sum() > 0)
len(x[x > 0])
x.nonzero()
torch.where(x > 0)
x.masked_select(x > 0)
x.unique()
torch.equal(x, x)
x[: (x > 0).sum()]
x.clone()[x > 0] = x
getattr(torch, x.device.type).synchronize()
""".splitlines()
NOT_READS = """\
x[torch.arange(2, device=x.device)]
x.clone()[x > 0] = 0
torch.where(x > 0, x, 0.0)
torch.nn.utils.clip_grad_norm_([weight], 0.1)
list(torch.utils.data.DataLoader(range(4), collate_fn=lambda rows: torch.tensor(rows).tolist()))
""".splitlines()
ONLY_ON_A_CARD = {
    'x.to("cpu")': True,
    "torch.zeros(3).copy_(x)": True,
    'x.to("cpu", non_blocking=True)': False,
    "torch.ones(3).sum().item()": False,
    "x[torch.ones(3) > 0]": False,
}


@pytest.mark.parametrize(
    ("change", "topic"),
    [
        ({"accuracy": 0.0}, "reports"),
        ({"losses": [1.0]}, "reports"),
        ({"losses": [1.0, math.nan]}, "differs"),
    ],
)
def test_a_faster_script_must_report_the_same(change, topic):
    require_same_results(CURVE, CURVE)
    with pytest.raises(Wrong) as caught:
        require_same_results(replace(CURVE, **change), CURVE)
    assert caught.value.result.topic == topic


def test_too_many_reads_are_listed_by_line():
    with pytest.raises(Wrong, match="21 times at a.py:7, and 1 time at a.py:9"):
        require_goals({"loader": True, "reads": False}, {"a.py:7": 21, "a.py:9": 1})


@pytest.mark.slow
@pytest.mark.parametrize("target", ["cpu", "npu"])
def test_each_kind_of_read_counts_once_at_its_line(tmp_path, target):
    is_read = dict.fromkeys(READS, True) | dict.fromkeys(NOT_READS, False)
    is_read |= ONLY_ON_A_CARD if target == "npu" else {}
    lines = [
        "import torch, torch_npu" if target == "npu" else "import torch",
        f"x, weight = torch.ones(3).to({target!r}), torch.ones(3).to({target!r}).requires_grad_()",
        "optimizer, weight.grad = torch.optim.SGD([weight]), x",
        "x.tolist(), optimizer.step()",
        *is_read,
        "optimizer.step(), x.tolist()",
    ]
    (tmp_path / "a.py").write_text("\n".join(lines))
    machine = RehearsedMachine(target, locks=tmp_path) if target == "npu" else PLAIN_CPU
    spec = RunSpec([sys.executable, "a.py"], tmp_path, target, machine, script="a.py")
    run = process.run(replace(spec, probes=frozenset([Probe.READS])), lambda line: None)
    assert run.status == 0, run.output
    counted = {lines[int(at.split(":")[1]) - 1]: n for at, n in run.trainers[0].reads.items()}
    assert counted == {line: 1 for line in is_read if is_read[line]}


@pytest.mark.parametrize("case", [1, 2, 3, 4])
def test_a_trace_has_one_clear_cause_and_its_solution_names_it(tmp_path, case):
    task = open_task(tmp_path, "diagnose_a_trace", "cpu", case)
    (cause, most), (_, second), *_ = task.measure_costs_ms().items()
    assert most > 2.5 * second
    assert cause in task.explain_solution()[0].replace("-", " ")
