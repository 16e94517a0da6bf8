"""A `RunSpec` gives the program the machine and the probes that it describes."""

import sys
import textwrap
import threading

import pytest

from labutils import targets
from labutils.rehearsal import settings
from labutils.run import process
from labutils.run.probes import Probe
from labutils.run.spec import PLAIN_CPU, RealMachine, RehearsedMachine, RunSpec
from labutils.targets import Mode

WHO_AM_I = f"""
import os
from labutils.rehearsal import session
print(session.get_target(), os.environ["{targets.AUTOLOAD}"])
"""


@pytest.fixture
def run(tmp_path):
    def run(code, *callbacks, stop=None, progress=None, **fields):
        (tmp_path / "a.py").write_text(textwrap.dedent(code))
        spec = RunSpec([sys.executable, "a.py"], tmp_path, script="a.py", **fields)
        return process.run(spec, *callbacks, stop=stop, progress=progress)

    return run


@pytest.mark.parametrize(
    ("machine", "printed", "mode"),
    [
        (None, "npu 1\n", Mode.REHEARSAL),
        (RehearsedMachine("hpu"), "hpu 1\n", Mode.REHEARSAL),
        (RealMachine(), "None 1\n", Mode.HARDWARE),
        (PLAIN_CPU, "None 0\n", Mode.HARDWARE),
    ],
)
def test_the_machine_of_a_rehearsing_parents_child(run, monkeypatch, machine, printed, mode):
    for name, value in {**RehearsedMachine("npu").make_variables(), targets.AUTOLOAD: "1"}.items():
        monkeypatch.setenv(name, value)
    record = run(WHO_AM_I, machine=machine)
    assert (record.output, record.mode, record.processes) == (printed, mode, [])


def test_a_programs_own_python_path_does_not_end_the_rehearsal(run, tmp_path):
    variables = {"PYTHONPATH": str(tmp_path), targets.AUTOLOAD: "1"}
    assert run(WHO_AM_I, machine=RehearsedMachine("npu"), variables=variables).output == "npu 1\n"


def test_a_run_has_cards_of_its_own_and_leaves_no_folder(run, tmp_path):
    code = f"import os; print(os.environ['{settings.LOCKS}'], end='')"
    first, second = (run(code, machine=RehearsedMachine("hpu")).output for _ in "ab")
    assert first != second and not (tmp_path / first).exists()


def test_a_time_limit_stops_it(run):
    record = run("import time; time.sleep(60)", timeout_seconds=0.3)
    assert record.was_stopped and record.status < 0


def test_an_uncaught_error_is_recorded_only_for_a_verdict(run):
    (watched,) = run("\n1 / 0", probes=frozenset([Probe.VERDICT])).processes
    assert (watched.error.type_name, watched.error.location.line) == ("ZeroDivisionError", 2)
    (counted,) = run("\n1 / 0", probes=frozenset([Probe.STEPS])).processes
    assert counted.error is None


TRAINING = """
    import time, torch
    model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Linear(2, 1))
    class Wrapped(torch.optim.SGD):
        def step(self):
            super().step()
    torch.optim.SGD(model.parameters())
    optimizer = Wrapped([*model.parameters(), torch.zeros(1, requires_grad=True)], lr=0)
    optimizer.step()  # no gradients yet, so this trains nothing
    for _ in range(4):
        with torch.autocast("cpu", torch.float16):
            loss = model(torch.ones(5, 3)).sum() * 0 + 7
        loss.backward()
        loss.item()
        optimizer.step()
    print(sum(weight.abs().sum().item() for weight in model.parameters()))
"""


@pytest.mark.slow
def test_all_probes_fill_one_record_with_no_stand_in(run):
    record = run(TRAINING, machine=PLAIN_CPU, probes=frozenset(Probe))
    (trainer,) = record.trainers
    assert (record.steps, trainer.devices, trainer.rows) == (4, ["cpu"], 20)
    assert list(trainer.reads.values()) == [4]
    assert (trainer.redirected_call, trainer.observations) == (None, [])
    assert (trainer.scaling.first_loss, trainer.scaling.scalers) == (7, [])
    assert (trainer.shards.between_steps, trainer.shards.strays) == (11, 1)
    assert trainer.weight_sum == pytest.approx(float(record.output))


@pytest.mark.slow
def test_progress_can_be_read_while_it_runs(run):
    progress, stop, seen = process.RunProgress(), threading.Event(), []

    def on_line(line):
        seen.append(progress.count_steps())
        stop.set()

    code = f"{TRAINING}    time.sleep(60)"
    record = run(code, on_line, stop=stop, progress=progress, probes=frozenset([Probe.STEPS]))
    assert seen[0] >= 1 and record.was_stopped and progress.count_steps() == 0
