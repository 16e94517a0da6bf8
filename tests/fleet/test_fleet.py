"""`report`, `check-card`, the workflow and the Dockerfiles. The runs here are synthetic."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest

from labutils import targets
from labutils.course import lessons
from labutils.fleet import card, rules, sharing

ROOT = Path(__file__).parents[2]
TAG = "<script>alert(1)</script>"


def run_folder(folder, mode, seconds, **lesson):
    """With no `lesson`, it has only the keys of the first release's results.json."""
    folder.mkdir(parents=True)
    entry = {"name": "03_x", "target": "hpu", "mode": mode, "seconds": seconds, "status": "passed"}
    content = {"format": 1, "target": "hpu", "mode": mode, "lessons": [{**entry, **lesson}]}
    (folder / "results.json").write_text(json.dumps(content))


def test_report(labutils, tmp_path):
    runs = [{"name": "fp32", "accuracy": 0.975, "losses": [2.0, None, 0.5]}]
    parity = [{"dtype": "float32", "gap": 3e-4, "allowed": 1e-2}]
    run_folder(tmp_path / "a/card", "hardware", 111, runs=runs, parity=parity)
    run_folder(tmp_path / "b/card", "rehearsal", 222)
    run_folder(tmp_path / "broke", "hardware", 333, status="failed", reason=f"cell 3: {TAG}")
    error = {"output_type": "error", "traceback": [f"\x1b[31mKeyError\x1b[0m: {TAG}"]}
    cells = [
        {"cell_type": "markdown", "source": ["# Title"]},
        {"cell_type": "code", "execution_count": 1, "source": ["a_good_line()"]},
        {"cell_type": "code", "execution_count": 2, "source": ["bad_line()"], "outputs": [error]},
    ]
    (tmp_path / "broke/03_x.ipynb").write_text(json.dumps({"cells": cells}))
    run_folder(tmp_path / "odd", "hardware", "soon")
    (tmp_path / "cut").mkdir()
    (tmp_path / "cut/results.json").write_text('{"format": 1, "les')

    done = labutils("report", "a/card", "b/card", "broke", "odd", "cut", "gone", "--out", "r.html")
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


@pytest.mark.slow
def test_a_teams_script_that_crashes_in_lesson_09_does_not_pass(labutils, tmp_path):
    (tmp_path / "team.py").write_text(f"raise KeyError({TAG!r})")
    options = ["--target", "npu", "--mode", "rehearsal", "--lesson", "09", "--out", "o"]
    done = labutils("run", *options, "-p", "script", tmp_path / "team.py")
    (entry,) = json.loads((tmp_path / "o/results.json").read_text())["lessons"]
    assert (done.returncode, entry["status"], entry["verdict"]["verdict"]) == (1, "failed", "no-go")
    assert "Verdict on team.py: no-go" in done.stdout and "KeyError" in done.stdout
    labutils("report", "o", "--out", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "Verdict on team.py: no-go" in page and "KeyError" in page and "<script" not in page


def test_report_shows_steps_that_did_not_run_and_any_folder_name(labutils, tmp_path):
    runs = [{"name": "fp32", "accuracy": 0.9, "losses": [2.0, 0.5]}]
    skipped = [{"command": "msrun a.py", "reason": "msrun comes with MindSpore"}]
    run_folder(tmp_path / "昇腾机房", "hardware", 1, runs=runs, skipped=skipped)
    done = labutils("report", "昇腾机房", "--out", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert done.stderr == "" and "昇腾机房: hpu (hardware)" in page
    assert "1 of its steps did not run" in page and "msrun a.py" in page
    assert '<td class="partial">' in page and '<td class="passed">' not in page


def test_report_needs_a_run_and_replaces_only_a_report(labutils, tmp_path):
    assert labutils("report", "gone", "--out", "r.html").returncode == 2
    run_folder(tmp_path / "a", "hardware", 1)
    done = labutils("report", "a", "--out", "a/results.json")
    assert done.returncode == 2 and "not a report" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("target", targets.REHEARSABLE)
def test_the_rehearsal_keeps_every_rule_that_a_card_is_asked_about(labutils, tmp_path, target):
    done = labutils("check-card", "--target", target, "--mode=rehearsal", "--rules-only", "--out=o")
    content = json.loads((tmp_path / "o/rules.json").read_text())
    assert [rule for rule in content["rules"] if not rule["agrees"]] == []
    assert done.returncode == 0 and len(content["rules"]) > 25 and content["mode"] == "rehearsal"


@pytest.mark.slow
def test_a_rule_that_does_not_hold_is_reported(monkeypatch):
    wrong = {"code": "torch.ones(1, device=device).item()", "expect": "^2"}
    crash = {"code": "import os; os._exit(9)", "expect": ""}
    monkeypatch.setattr(rules, "_batches", lambda target: [{"wrong": wrong, "crash": crash}])
    assert [rule["agrees"] for rule in rules.check(targets.get("npu"), "rehearsal")] == [
        False,
        None,
    ]


def test_a_check_has_its_folder_to_itself(labutils, monkeypatch, tmp_path):
    options = ["--target", "npu", "--mode", "rehearsal", "--out", "o"]

    def intruded_on(target, mode):
        for command in ("check-card", "run"):
            done = labutils(command, *options)
            assert done.returncode == 2 and "Another run is writing" in done.stderr
        yield {"rule": "a rule", "seen": "1", "agrees": True}

    monkeypatch.setattr(rules, "check", intruded_on)
    monkeypatch.setattr(card.children, "run", lambda *_, **__: SimpleNamespace(output="healthy"))
    assert card.check(targets.get("npu"), "rehearsal", False, tmp_path / "o", print)
    assert sorted(path.name for path in (tmp_path / "o").iterdir()) == ["doctor.txt", "rules.json"]
    done = labutils("check-card", *options)
    assert done.returncode == 2 and "holds other work" in done.stderr


def test_a_card_is_never_checked_in_its_absence(labutils, tmp_path):
    done = labutils("check-card", "--target", "hpu", "--out", "o")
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
def test_no_secret_of_a_lesson_09_run_is_shared(labutils, tmp_path):
    (tmp_path / "team.py").write_text(
        "import os, sys, torch\n"
        "password = 'pa55-in-the-source'; torch.ones(1).cuda()\n"
        "print(sys.argv[2], os.environ['MY_API_KEY'])\n"
        "raise OSError('no login with DB_PWD=' + 'pa55-in-' + 'an-error ' + sys.argv[2])\n"
    )
    options = ["--target=npu", "--mode=rehearsal", "--lesson=09", "--out=o"]
    options += ["-p", "script", "team.py", "-p", "arguments", f"--hub-token {SECRETS[0]} --lr 3"]
    printed = labutils("run", *options, MY_API_KEY=SECRETS[3]).stdout
    labutils("report", "o", "--out", "o/page.html")
    shared = [printed, *(path.read_text() for path in (tmp_path / "o").iterdir())]
    assert len(shared) == 4
    for text in shared:
        assert "OSError: no login with DB_PWD=" in text
        assert [secret for secret in SECRETS if secret in text] == []
    assert not any(str(tmp_path) in text for text in shared)
    parameters = json.loads((tmp_path / "o/results.json").read_text())["parameters"]
    assert parameters == {"script": ".../team.py", "arguments": "--hub-token <hidden> --lr 3"}
    nbformat.validate(nbformat.read(tmp_path / "o/09_port_your_own.ipynb", 4))


def test_the_page_hides_what_an_earlier_release_stored(labutils, tmp_path):
    run_folder(tmp_path / "old", "hardware", 1, status="failed", reason=f"bad {SECRETS[0]}")
    path = tmp_path / "old/results.json"
    given = {"parameters": {"arguments": f"--token={SECRETS[0]}"}}
    path.write_text(json.dumps(json.loads(path.read_text()) | given))
    outputs = [
        {"output_type": "stream", "name": "stdout", "text": ["DB_P"]},
        {"output_type": "stream", "name": "stdout", "text": [f"WD={SECRETS[1]}\n"]},
        {"output_type": "error", "traceback": [f"KeyError: {SECRETS[0]}"]},
    ]
    cells = [{"source": f"login('{SECRETS[0]}')", "outputs": outputs}]
    (tmp_path / "old/03_x.ipynb").write_text(json.dumps({"cells": cells}))
    labutils("report", "old", "--out", "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "KeyError" in page and SECRETS[0] not in page and SECRETS[1] not in page


@pytest.mark.parametrize("lesson", lessons.LESSONS.values(), ids=lessons.LESSONS)
def test_scrubbing_leaves_a_lesson_as_it_is(lesson, monkeypatch):
    monkeypatch.setenv("USER", "torch")
    notebook = json.loads(lesson.path.read_text())
    sharing.scrub_notebook(notebook, sharing.make_scrubber({}, lesson.name))
    assert nbformat.reads(json.dumps(notebook), 4) == nbformat.read(lesson.path, 4)


def test_a_card_checks_folder_is_scrubbed(tmp_path, monkeypatch):
    said = f"Error on {socket.gethostname()} at 10.1.2.3, in /home/alice/x.so: DB_PWD={SECRETS[1]}"
    rule = {"rule": "a", "expected": "b", "seen": said, "agrees": False}
    monkeypatch.setattr(rules, "check", lambda *_: [rule])
    monkeypatch.setattr(card.children, "run", lambda *_, **__: SimpleNamespace(output=said))
    card.check(targets.get("npu"), "rehearsal", False, tmp_path / "card", print)
    for name in ("doctor.txt", "rules.json"):
        wanted = "Error on <host> at <address>, in .../x.so: DB_PWD=<hidden>"
        assert wanted in (tmp_path / "card" / name).read_text()
