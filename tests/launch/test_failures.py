"""The status is 1 only for a line that is sure to fail."""

import json

import pytest
from click.testing import CliRunner

from labutils.cli import main
from labutils.course.views import launch_builder


def run_launch(target, *arguments):
    return CliRunner().invoke(main, ["launch", "--to", target, *arguments])


@pytest.mark.parametrize("target", ["hpu", "npu", "any"])
@pytest.mark.parametrize(
    "arguments",
    [
        *["--tf32 True", "--tf32=1", "--tf32 False --tf32 true", "accelerator=gpu"],
        *["--trainer.accelerator gpu", "trainer.accelerator=cuda", "++trainer.accelerator=gpu"],
    ],
)
def test_a_sure_failure(arguments, target):
    line = f"cd x && torchrun t.py {arguments} --lr 1 | tee log"
    done = run_launch(target, line)
    assert (done.exit_code, done.stdout) == (1, f"{line}\n")
    done = run_launch(target, "--json", line)
    (failure,) = json.loads(done.stdout)["failures"]
    assert (done.exit_code, done.stderr) == (1, f"will fail: {failure}\n")


@pytest.mark.parametrize(
    "arguments",
    [
        *["--tf32 False", "--tf32 $ON", "--tf32", "--tf32 True --tf32 False", "--allow_tf32 True"],
        *["accelerator=cpu", "accelerator=gpu accelerator=cpu", "accelerator=gpu$N"],
        *["--out runs/accelerator=gpu", "--title 'with --tf32 True on'", "| grep accelerator=gpu"],
        *["--device cuda", "--attn flash_attention_2"],
    ],
)
def test_no_false_alarm(arguments):
    done = run_launch("any", "--json", f"python t.py {arguments}")
    assert (done.exit_code, json.loads(done.stdout)["failures"]) == (0, [])


def test_a_mindspore_script_has_no_trainer_to_refuse_it():
    done = run_launch("mindspore", "python t.py --tf32 True")
    assert done.exit_code == 0 and "note: --tf32" in done.stderr


def test_the_builder_shows_a_failure():
    widget = launch_builder.build_widget(1, 8, "python t.py --tf32 True")
    assert "will fail" in widget.children[1].value
