"""launchers.yaml against the launchers' own parsers, and other people's lines."""

import argparse
import json
import os
from pathlib import Path

import pytest

from labutils.launch.messages import Messages
from labutils.launch.parser import parse_command
from labutils.launch.translate import translate


def parser_of(kind, monkeypatch):
    if kind == "accelerate":
        return pytest.importorskip("accelerate.commands.launch").launch_command_parser()
    runner = pytest.importorskip("deepspeed.launcher.runner")
    with monkeypatch.context() as patch:
        patch.setattr(argparse.ArgumentParser, "parse_args", lambda parser, args: parser)
        return runner.parse_args()


@pytest.mark.slow
@pytest.mark.parametrize("start", ["accelerate launch", "deepspeed"])
def test_the_script_begins_where_the_real_parser_says(start, monkeypatch):
    parser = parser_of(start.split()[0], monkeypatch)
    actions = [action for action in parser._actions if action.dest != "help"]
    for action in actions:
        value = [] if action.nargs == 0 else [next(iter(action.choices or ["1"]))]
        for option in action.option_strings:
            line = " ".join([start, option, *value, "t.py", "-q"])
            assert parse_command(line.split(), {}, Messages()).program == ["t.py", "-q"], line
            words = translate(line, "npu").argv[len(start.split()) :]
            assert "t.py" in vars(parser.parse_args(words)).values()
    assert len(actions) > 20


def test_other_peoples_lines():
    if "LABUTILS_SAMPLES" not in os.environ:
        pytest.skip("LABUTILS_SAMPLES is not set")
    rows = (Path(os.environ["LABUTILS_SAMPLES"]) / "launch_lines.jsonl").read_text().splitlines()
    for row in map(json.loads, rows):
        words = row["line"].replace("CUDA_VISIBLE", "ASCEND_RT_VISIBLE").split()
        result = translate(row["line"], row["to"])
        assert str(result).split() == [word for word in words if not word.startswith("NCCL_")]
        assert result.notes
    assert rows
