"""The example of docs/parity.md, and a few of the cases that the rates are measured on."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.slow


def test_the_example_prints_what_the_page_says(rehearse):
    page = (ROOT / "docs/parity.md").read_text(encoding="utf-8")
    code, shown = (re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("python", "text"))
    done = rehearse("npu", code)

    def without_errors(text):
        return re.sub(r"\d(\.\d)?e-\d\d", "NUMBER", text)

    assert without_errors(done.stderr + done.stdout) == without_errors(shown)


def test_a_right_copy_and_a_fault_of_each_architecture(rehearse):
    pytest.importorskip("peft")
    rehearse(
        "npu",
        """
        from bench_parity_rates import WANTED, run_case
        from parity_cases.models import ARCHITECTURES

        for seed in range(len(ARCHITECTURES)):
            for faulty, wanted in WANTED.items():
                outcome, case, result = run_case(seed, faulty, "npu")
                assert outcome == wanted, (case, result)
        """,
        PYTHONPATH=str(ROOT / "tools"),
    )
