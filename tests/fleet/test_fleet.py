"""`report`, `check-card`, the workflow and the Dockerfiles. The runs here are synthetic."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest

from labutils import targets
from labutils.course import lessons, measurements
from labutils.errors import BadInput
from labutils.fleet import card_check, notebook, results, scrubbing
from labutils.fleet.card_check import CardRule, RuleResult
from labutils.targets import Mode

ROOT = Path(__file__).parents[2]
TAG = "<script>alert(1)</script>"


def run_folder(folder, mode, seconds, **lesson):
    """With no `lesson`, it has only the keys of the first release's results.json."""
    folder.mkdir(parents=True)
    entry = {"name": "03_x", "target": "hpu", "mode": mode, "seconds": seconds, "status": "passed"}
    content = {"format": 1, "target": "hpu", "mode": mode, "lessons": [{**entry, **lesson}]}
    (folder / "results.json").write_text(json.dumps(content))


def make_error(words):
    traceback = [f"\x1b[31mKeyError\x1b[0m: {words}"]
    return {"output_type": "error", "ename": "KeyError", "evalue": words, "traceback": traceback}


@pytest.mark.parametrize("release", ["format1", "ba300d6"])
def test_released_results_are_saved_again_with_every_value(tmp_path, release):
    folder = ROOT / "tests/released" / release / "run"
    results.save(tmp_path, results.load(folder))
    old, new = (json.loads((f / "results.json").read_text()) for f in (folder, tmp_path))
    old["lessons"] = [{"skipped": [], **lesson} for lesson in old["lessons"]]
    assert new == old


@pytest.mark.parametrize(
    "damage", [{"status": "fine"}, {"runs": [{"name": "a", "accuracy": 1, "losses": ["x"]}]}]
)
def test_damaged_results_are_refused(tmp_path, damage):
    run_folder(tmp_path / "a", "hardware", 1, **damage)
    with pytest.raises(BadInput, match=rf"damaged.*lessons\[0\].{next(iter(damage))}"):
        results.load(tmp_path / "a")


def test_measurements_survive_nan_a_repeat_and_a_kernel_that_dies(tmp_path, monkeypatch):
    path = tmp_path / "measured.jsonl"
    monkeypatch.setenv(measurements.FILE_VARIABLE, str(path))
    for _ in range(2):
        measurements.add(measurements.TrainingCurve("a", np.float32(0.5), [2.0, float("nan")]))
    measurements.add(measurements.LossGap("float32", np.float64("inf"), 0.1))
    path.write_bytes(path.read_bytes() + b'["LossGap",{"dty')
    assert measurements.read(path) == [
        measurements.TrainingCurve("a", 0.5, [2.0, None]),
        measurements.LossGap("float32", None, 0.1),
    ]


def test_report(invoke, tmp_path):
    runs = [{"name": "fp32", "accuracy": 0.975, "losses": [2.0, None, 0.5]}]
    parity = [{"dtype": "float32", "gap": 3e-4, "allowed": 1e-2}]
    run_folder(tmp_path / "a/card", "hardware", 111, runs=runs, parity=parity)
    run_folder(tmp_path / "b/card", "rehearsal", 222)
    run_folder(tmp_path / "broke", "hardware", 333, status="failed", reason=f"cell 3: {TAG}")
    error = make_error(TAG)
    cells = [
        {"cell_type": "markdown", "source": ["# Title"]},
        {"cell_type": "code", "execution_count": 1, "source": ["a_good_line()"]},
        {"cell_type": "code", "execution_count": 2, "source": ["bad_line()"], "outputs": [error]},
    ]
    (tmp_path / "broke/03_x.ipynb").write_text(json.dumps({"cells": cells}))
    run_folder(tmp_path / "odd", "hardware", "soon")
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut/results.json").write_text('{"format": 1, "les')

    done = invoke("report", "a/card", "b/card", "broke", "odd", "cut", "gone", "--out", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert done.returncode == 0
    assert all(
        f"{n}/results.json" in text for n in ("odd", "cut", "gone") for text in (page, done.stderr)
    )
    assert "a/card" in page and "accuracy 0.975" in page and "gap 3.0e-04" in page
    hardware, rehearsal = page.split('id="hardware"')[1].split('id="rehearsal"')
    assert re.findall(r"(\d+) s on", hardware) == ["111"] and "rehearsing" not in hardware
    assert re.findall(r"(\d+) s(, rehearsing| on)", rehearsal) == [("222", ", rehearsing")]
    assert "[2]: bad_line()" in page and "in cell [2]" in page and "cell 3" not in page
    assert "[1]: a_good_line()" in page and "href" not in page  # JupyterLab follows no link
    assert "<script" not in page and "\x1b" not in page
    assert {source[:10] for source in re.findall(r'src="(.*?)"', page)} == {"data:image"}


def test_report_shows_steps_that_did_not_run_and_any_folder_name(invoke, tmp_path):
    runs = [{"name": "fp32", "accuracy": 0.9, "losses": [2.0, 0.5]}]
    skipped = [{"command": "msrun a.py", "reason": "msrun comes with MindSpore"}]
    run_folder(tmp_path / "昇腾机房", "hardware", 1, runs=runs, skipped=skipped)
    done = invoke("report", "昇腾机房", "--out", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert done.stderr == "" and "昇腾机房: hpu (hardware)" in page
    assert "1 of its steps did not run" in page and "msrun a.py" in page
    assert '<td class="partial">' in page and '<td class="passed">' not in page


def test_report_needs_a_run_and_replaces_only_a_report(invoke, tmp_path):
    assert invoke("report", "gone", "--out", "r.html").returncode == 2
    run_folder(tmp_path / "a", "hardware", 1)
    done = invoke("report", "a", "--out", "a/results.json")
    assert done.returncode == 2 and "not a report" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", targets.REHEARSABLE)
def test_the_rehearsal_keeps_every_rule_that_a_card_is_asked_about(invoke, tmp_path, target):
    done = invoke("check-card", "--target", target, "--mode=rehearsal", "--rules-only", "--out=o")
    content = json.loads((tmp_path / "o/rules.json").read_text())
    assert [rule for rule in content["rules"] if not rule["agrees"]] == []
    assert done.returncode == 0 and len(content["rules"]) > 25 and content["mode"] == "rehearsal"


@pytest.mark.slow
def test_a_rule_that_does_not_hold_is_reported():
    wrong = CardRule("torch.ones(1, device=device).item()", expect="^2")
    crash = CardRule("import os; os._exit(9)", expect="")
    tried = card_check.try_rules(targets.get("npu"), Mode.REHEARSAL, {"a": wrong, "b": crash})
    assert [result.agrees for result in tried] == [False, None]


def test_a_check_has_its_folder_to_itself(invoke, monkeypatch, tmp_path):
    options = ["--target", "npu", "--mode", "rehearsal", "--out", "o"]

    def intruded_on(*_):
        for command in ("check-card", "run"):
            done = invoke(command, *options)
            assert done.returncode == 2 and "Another run is writing" in done.stderr
        yield RuleResult("a rule", "1", "1", agrees=True)

    monkeypatch.setattr(card_check, "try_rules", intruded_on)
    monkeypatch.setattr(
        card_check.process, "run", lambda *_, **__: SimpleNamespace(output="healthy")
    )
    assert invoke("check-card", "--rules-only", *options).returncode == 0
    assert sorted(path.name for path in (tmp_path / "o").iterdir()) == ["doctor.txt", "rules.json"]
    done = invoke("check-card", *options)
    assert done.returncode == 2 and "contains other files" in done.stderr


def test_a_check_goes_on_to_the_lessons_and_their_report(invoke, monkeypatch, tmp_path):
    monkeypatch.setattr(card_check, "try_rules", lambda *_: [RuleResult("a", "1", "1", True)])
    died = SimpleNamespace(status=1, output="no kernel", was_stopped=False)
    monkeypatch.setattr(card_check.process, "run", lambda *_, **__: died)
    assert invoke("check-card", "--target=hpu", "--mode=rehearsal", "--out=o").returncode == 1
    first = results.load(tmp_path / "o").lessons[0]
    assert (first.status, first.reason) == (results.LessonStatus.FAILED, "no kernel")
    assert first.name in (tmp_path / "o/report.html").read_text()


def test_a_card_is_never_checked_in_its_absence(invoke, tmp_path):
    done = invoke("check-card", "--target", "hpu", "--out", "o")
    assert done.returncode == 1 and not (tmp_path / "o").exists()


@pytest.mark.parametrize(
    ("linter", "pattern"), [("actionlint", ".github/workflows/*"), ("hadolint", "docker/*")]
)
def test_lint(linter, pattern):
    if not shutil.which(linter):
        pytest.skip(f"{linter} is not installed; .ci/run installs it")
    done = subprocess.run([linter, *ROOT.glob(pattern)], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


SECRETS = ("t0ken-in-arguments", "pa55-in-an-error", "pa55-in-the-source", "from-the-environment")


@pytest.mark.slow
def test_a_script_that_crashes_in_lesson_09_fails_and_shares_no_secret(
    invoke, tmp_path, monkeypatch
):
    (tmp_path / "team.py").write_text(
        "import os, sys, torch\n"
        "password = 'pa55-in-the-source'; torch.ones(1).cuda()\n"
        "print(sys.argv[2], os.environ['MY_API_KEY'])\n"
        f"tag = ' {TAG}'\n"
        "raise OSError('no login with DB_PWD=' + 'pa55-in-' + 'an-error ' + sys.argv[2] + tag)\n"
    )
    options = ["--target=npu", "--mode=rehearsal", "--lesson=09", "--out=o"]
    options += ["-p", "script", "team.py", "-p", "arguments", f"--hub-token {SECRETS[0]} --lr 3"]
    monkeypatch.setenv("MY_API_KEY", SECRETS[3])
    done = invoke("run", *options)
    (entry,) = json.loads((tmp_path / "o/results.json").read_text())["lessons"]
    assert (done.returncode, entry["status"], entry["verdict"]["verdict"]) == (1, "failed", "no-go")
    invoke("report", "o", "--out", "o/page.html")
    page = (tmp_path / "o/page.html").read_text()
    assert all("Verdict on team.py: no-go" in text for text in (done.stdout, page))
    assert "&lt;script" in page and "<script" not in page

    shared = [done.stdout, *(path.read_text() for path in (tmp_path / "o").iterdir())]
    assert len(shared) == 4
    for text in shared:
        assert "OSError: no login with DB_PWD=" in text
        assert [secret for secret in SECRETS if secret in text] == []
    assert not any(str(tmp_path) in text for text in shared)
    parameters = json.loads((tmp_path / "o/results.json").read_text())["parameters"]
    assert parameters == {"script": ".../team.py", "arguments": "--hub-token <hidden> --lr 3"}
    nbformat.validate(nbformat.read(tmp_path / "o/09_port_your_own.ipynb", 4))


def test_the_page_hides_what_an_earlier_release_stored(invoke, tmp_path):
    run_folder(tmp_path / "old", "hardware", 1, status="failed", reason=f"bad {SECRETS[0]}")
    path = tmp_path / "old/results.json"
    given = {"parameters": {"arguments": f"--token={SECRETS[0]}"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | given))
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["DB_P"]},
        {"output_type": "stream", "name": "stdout", "text": [f"WD={SECRETS[1]}\n"]},
        make_error(SECRETS[0]),
    ]
    cells = [{"source": f"login('{SECRETS[0]}')", "outputs": outputs}]
    (tmp_path / "old/03_x.ipynb").write_text(json.dumps({"cells": cells}))
    invoke("report", "old", "--out", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "KeyError" in page and SECRETS[0] not in page and SECRETS[1] not in page


@pytest.mark.parametrize("lesson", lessons.LESSONS.values(), ids=lessons.LESSONS)
def test_scrubbing_leaves_a_lesson_as_it_is(lesson, monkeypatch):
    monkeypatch.setenv("USER", "torch")
    scrubbed = notebook.read_scrubbed(lesson.path, scrubbing.make_scrubber({}, lesson.name))
    assert nbformat.reads(json.dumps(scrubbed), 4) == nbformat.read(lesson.path, 4)


def test_a_card_checks_folder_is_scrubbed(invoke, tmp_path, monkeypatch):
    said = f"Error on {socket.gethostname()} at 10.1.2.3, in /home/alice/x.so: DB_PWD={SECRETS[1]}"
    rule = RuleResult("a", "b", said, agrees=False)
    monkeypatch.setattr(card_check, "try_rules", lambda *_: [rule])
    monkeypatch.setattr(card_check.process, "run", lambda *_, **__: SimpleNamespace(output=said))
    assert (
        invoke(
            "check-card", "--target=npu", "--mode=rehearsal", "--rules-only", "--out=card"
        ).returncode
        == 1
    )
    for name in ("doctor.txt", "rules.json"):
        wanted = "Error on <host> at <address>, in .../x.so: DB_PWD=<hidden>"
        assert wanted in (tmp_path / "card" / name).read_text()
