"""`scan` and `port` as a user meets them."""

import json
import resource
import signal
import subprocess
import sys

import pytest

CUDA = "import torch\nx = torch.ones(1).cuda()\n"


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    (root / "sub").mkdir(parents=True)
    (root / "train.py").write_text(CUDA + "open('executed', 'w')\n")
    (root / "train.py").chmod(0o750)
    (root / "sub/data.txt").write_text("cuda")
    return root


def test_scan_reports_and_never_executes(labutils, project, tmp_path):
    done = labutils("scan", "project", "--to", "npu", "--json")
    (finding,) = json.loads(done.stdout)["findings"]
    assert done.returncode == 1 and not (tmp_path / "executed").exists()
    assert [finding[key] for key in ("path", "line", "rule", "fix")] == [
        "project/train.py",
        2,
        "cuda-method",
        "safe",
    ]


def test_the_diff_is_a_patch_and_write_keeps_the_mode(labutils, project, tmp_path):
    script = project / "train.py"
    before = script.read_text()
    done = labutils("port", "project", "--to", "hpu")
    assert done.returncode == 0 and script.read_text() == before
    subprocess.run(["git", "apply", "-p0"], input=done.stdout, text=True, cwd=tmp_path, check=True)
    patched = script.read_text()
    script.write_text(before)
    script.chmod(0o750)
    assert labutils("port", "project", "--to", "hpu", "--write").returncode == 0
    assert script.read_text() == patched != before and script.stat().st_mode & 0o777 == 0o750
    assert labutils("scan", "project", "--to", "hpu").returncode == 0


def test_out_is_a_whole_copy_and_refuses_other_work(labutils, project):
    command = ["port", "project", "--to", "npu", "--out", "project/npu"]
    assert [labutils(*command).returncode for _ in range(2)] == [0, 0]
    assert (project / "npu/sub/data.txt").read_text() == "cuda" and not (
        project / "npu/npu"
    ).exists()
    (project / "npu/train.py").write_text("mine")
    done = labutils(*command)
    assert done.returncode == 2 and "other files" in done.stderr
    assert (project / "npu/train.py").read_text() == "mine"


def test_bad_files_are_named_and_the_rest_go_on(labutils, project, tmp_path):
    (project / "broken.py").write_text("x = 1\ndef (\n")
    (project / "huge.py").write_text("x = 1\n" * 400_000)
    (project / "deep.py").write_text("x = " + "(" * 500 + ")" * 500)
    (project / "wide.py").write_text(CUDA, encoding="utf-16")
    (project / "cut.ipynb").write_text('{"cells": [')
    (project / "sub/loop").symlink_to(project)
    (project / "self.py").symlink_to("self.py")
    (project / "outside.py").symlink_to(tmp_path / "elsewhere.py")
    (tmp_path / "elsewhere.py").write_text(CUDA)
    for skipped in ("env", ".git"):
        (project / skipped).mkdir()
        (project / skipped / "lib.py").write_text(CUDA)
    (project / "env/pyvenv.cfg").touch()

    done = labutils("port", "project", "--to", "hpu", "--write")
    assert done.returncode == 1 and "1 file changed" in done.stdout
    for named in ("broken.py:2:", "over 2 MiB", "deep.py", "UTF-16", "cut.ipynb:1:", "outside.py"):
        assert named in done.stderr
    assert (tmp_path / "elsewhere.py").read_text() == (project / "env/lib.py").read_text() == CUDA


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scan nowhere --to hpu", "does not exist"),
        ("scan project --to gaudi", "Choose from"),
        ("scan project/sub --to hpu", "no Python file"),
        ("port project --to mindspore", "rewrite"),
        ("port project --to hpu --write --out x", "not both"),
        ("port project --to hpu --out .", "contains the original"),
    ],
)
def test_bad_usage(labutils, project, arguments, cause):
    done = labutils(*arguments.split())
    assert done.returncode == 2 and cause in done.stderr


def test_a_waiver_holds_for_its_rule_and_line(labutils, project):
    (project / "train.py").write_text(
        "import torch\n"
        "a = x.double().cuda()  # labutils: ignore[float64, cuda-method] both stay\n"
        "# labutils: ignore[float64]\n"
        "b = x.double()\n"
        "c = x.double()  # labutils: ignore[compile]\n"
    )
    found = json.loads(labutils("scan", "project", "--to", "npu", "--json").stdout)
    assert [finding["line"] for finding in found["findings"]] == [5]
    assert sorted(finding["line"] for finding in found["waived"]) == [2, 2, 4]
    done = labutils("port", "project", "--to", "npu", "--write")
    assert "0 files changed" in done.stdout and "Manual: 1. Waived: 3." in done.stdout


def test_a_waiver_with_a_wrong_name_is_an_error(labutils, project):
    (project / "train.py").write_text("x = 1  # labutils: ignore[flaot64]\n")
    done = labutils("scan", "project", "--to", "npu")
    assert done.returncode == 1 and "train.py:1" in done.stderr and "flaot64" in done.stderr


def test_a_team_can_fail_on_manual_findings_only_and_leave_folders_out(labutils, project):
    (project / "sub/old.py").write_text("import apex\n" + CUDA)
    scan = ["scan", "project", "--to", "any", "--fail-on", "manual"]
    assert labutils(*scan).returncode == 1
    done = labutils(*scan, "--exclude", "sub")
    assert done.returncode == 0 and "1 safe" in done.stdout and "1 excluded folder" in done.stdout
    done = labutils("port", "project", "--to", "npu", "--out", "out", "--exclude", "sub/*.py")
    assert done.returncode == 0
    assert (project.parent / "out/sub/old.py").read_text() == "import apex\n" + CUDA


def test_no_finding_is_not_claimed_for_what_was_not_read(labutils, project):
    (project / "train.py").write_text("import torch\n")
    done = labutils("scan", "project", "--to", "npu")
    assert done.returncode == 0 and "Not read, by kind: 1 .txt." in done.stdout
    assert "0 findings" not in done.stdout and "mention CUDA: project/sub/data.txt" in done.stdout
    (project / "new.py").write_text("def (")
    done = labutils("scan", "project", "--to", "npu", "--fail-on", "manual")
    assert done.returncode == 1 and "0 findings" not in done.stdout and "Unknown" in done.stdout


def with_little_room(folder, *arguments):
    """A limit on the size of a file fails a write half way, as a full disk does."""
    return subprocess.run(
        [sys.executable, "-B", "-m", "labutils", *arguments],
        cwd=folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        text=True,
    )


def test_a_full_disk_leaves_nothing_that_blocks_a_second_try(labutils, project, tmp_path):
    (project / "weights.bin").write_bytes(bytes(100_000))
    command = ["port", "project", "--to", "npu", "--out", "out"]
    done = with_little_room(tmp_path, *command)
    assert done.returncode == 2 and "File too large" in done.stderr
    assert labutils(*command).returncode == 0
    assert (tmp_path / "out/weights.bin").stat().st_size == 100_000


def test_a_full_disk_leaves_no_half_port(project, tmp_path):
    (project / "zoo.py").write_text(CUDA + "# long\n" * 2000)
    before = (project / "train.py").read_text()
    done = with_little_room(tmp_path, "port", "project", "--to", "npu", "--write")
    assert done.returncode == 2 and "No file was changed" in done.stderr
    assert (project / "train.py").read_text() == before


# The command, with a pause after its third file, where the test can act.
PAUSING = """import sys
from labutils.cli import main
from labutils.porting import saving
write, written = saving._write, []
def write_and_pause(changed):
    write(changed)
    written.append(changed)
    if len(written) == 3:
        print("paused", flush=True)
        sys.stdin.readline()
saving._write = write_and_pause
main()"""


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def paused(project):
    """A `port --write` that is part of the way through, and the files as they were before it."""
    for number in range(6):
        (project / f"sub/m{number}.py").write_text(f"import train\n{CUDA}")
    before = contents(project)
    command = [sys.executable, "-c", PAUSING, "port", project, "--to", "any", "--write"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as port:
        assert port.stdout.readline() == "paused\n" and contents(project) != before
        yield port, before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_half_port(project, paused, number):
    port, before = paused
    port.send_signal(number)
    assert port.communicate("\n")[1] == "Interrupted. No file was changed.\n"
    assert port.returncode == 130 and contents(project) == before


@pytest.mark.parametrize("other", ["project", "project/sub", "project/sub/m5.py", "."])
def test_of_two_ports_at_once_one_refuses(labutils, project, paused, other):
    done = labutils("port", other, "--to", "hpu", "--write")
    assert done.returncode == 2 and "Another port is writing" in done.stderr
    assert "8 files changed in place" in paused[0].communicate("\n")[0]


def test_a_port_of_another_project_is_not_held_up(labutils, paused, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other/train.py").write_text(CUDA)
    assert labutils("port", "other", "--to", "hpu", "--write").returncode == 0


def test_an_edit_that_is_saved_during_a_port_is_not_lost(project, paused):
    port, before = paused
    edited = project / "sub/m5.py"
    edited.write_text("mine")
    assert "m5.py: it has changed since the port read it" in port.communicate("\n")[1]
    assert contents(project) == {**before, edited: b"mine"}


def test_out_keeps_empty_folders(labutils, project):
    (project / "checkpoints/run").mkdir(parents=True)
    for _ in range(2):
        assert labutils("port", "project", "--to=npu", "--out=project/build/npu").returncode == 0
        out = project / "build/npu"
        folders = {str(path.relative_to(out)) for path in out.rglob("*") if path.is_dir()}
        assert folders == {"sub", "checkpoints", "checkpoints/run"}
