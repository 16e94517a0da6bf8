"""A rehearsal destroys no file that was there before it."""

import errno
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labutils.run import process, protection
from labutils.run.protection import Change, ProtectedFileError, backup, hooks
from labutils.run.spec import Protection, RunSpec
from labutils.system import files


def kept_in(folder):
    """The content of each kept file, by its path inside its run's folder."""
    found = {}
    for run in sorted(folder.glob(f"{files.KEPT}/*/")):
        for path in run.rglob("*"):
            if path.is_symlink() or path.is_file():
                content = os.readlink(path) if path.is_symlink() else path.read_bytes()
                found.setdefault(str(path.relative_to(run)), []).append(content)
    return found


WRITERS = {
    "a.pt": "torch.save(x, name)",
    "名.pt": "torch.save(obj=x, f=pathlib.Path(name))",
    "old.pt": "torch.save(x, name, _use_new_zipfile_serialization=False)",
    "a.safetensors": "safetensors.torch.save_file({'x': x}, name)",
    "a.npy": "np.save(name, [1])",
    "a.npz": "np.savez(name, [1])",
    "a.raw": "np.ones(1).tofile(name)",
    "a.map": "np.memmap(name, mode='r+')[0] = 0",
    "a.jit": "torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(name)",
    "a.package": "torch.package.PackageExporter(name).close()",
    "a.shared": "torch.from_file(name, True, size=1, dtype=torch.uint8).zero_()",
    "a.json": "tokenizers.Tokenizer(tokenizers.models.BPE()).save(name)",
    "a.txt": "pathlib.Path(name).write_text('new')",
    "a.cut": "os.truncate(name, 1)",
    "a.copy": "shutil.copy('script.py', name)",
    "a.last": "torch.save(x, 'draft'); os.replace('draft', name)",
}


@pytest.mark.slow
def test_every_writer_twice(rehearse, tmp_path):
    code = "import os, pathlib, shutil, numpy as np, safetensors.torch, tokenizers, torch.package\n"
    code += "x = torch.ones(1, device='npu')\n"
    code += "".join(f"name = {name!r}\n{line}\n" for name, line in WRITERS.items())
    old = {name: name.encode().ljust(backup._MOST_COPIED + 1) for name in WRITERS}
    for name in WRITERS:
        (tmp_path / name).write_bytes(old[name])
    inodes = {name: (tmp_path / name).stat().st_ino for name in WRITERS}
    last_lines = rehearse("npu", code, "--report", "report.json").stderr.splitlines()[-7:]
    (run,) = tmp_path.glob(f"{files.KEPT}/2*")
    assert f"{len(WRITERS)} files" in last_lines[0]
    assert last_lines[-1].endswith(f"{len(WRITERS) - 5} more are in {run.relative_to(tmp_path)}")
    assert all((tmp_path / name).read_bytes() != old[name] for name in WRITERS)
    copied = {name for name in WRITERS if (run / name).stat().st_ino != inodes[name]}
    assert copied == {"a.map", "a.cut", "a.shared"}  # only a change in place costs a copy
    rehearse("npu", code)
    assert kept_in(tmp_path) == {name: [old[name]] for name in WRITERS}


def test_a_real_runs_output_is_kept_again_and_a_rehearsals_is_not(rehearse, tmp_path):
    code = "for _ in range(3): open('best.pt', 'w').write('rehearsed')"
    assert "kept" not in rehearse("hpu", code).stderr + rehearse("hpu", code).stderr
    assert sorted(os.listdir(tmp_path)) == ["best.pt", "script.py"]
    for text in ("first run", "other run"):
        (tmp_path / "best.pt").write_text(text)
        (tmp_path / "best.pt").chmod(0o640)
        where = re.search("best.pt is kept as (.*)\n$", rehearse("hpu", code).stderr)[1]
        assert (tmp_path / where).read_text() == text
        assert (tmp_path / "best.pt").stat().st_mode & 0o777 == 0o640
    assert sorted(kept_in(tmp_path)["best.pt"]) == [b"first run", b"other run"]


def test_what_loses_nothing_keeps_nothing(rehearse, tmp_path):
    for name in ("log", "data", "target"):
        (tmp_path / name).write_text("old")
    (tmp_path / "lock").touch()
    lock = (tmp_path / "lock").stat().st_ino
    code = """
        import contextlib, os, tempfile
        open("log", "a").write("new"), open("data", "r+").read(), open("lock", "w")
        with contextlib.suppress(OSError): os.replace("absent", "target")
        with contextlib.suppress(OSError): os.replace("target", "no/folder")
        with tempfile.TemporaryDirectory() as folder: open(folder + "/a", "w").write("a")
        open("/dev/stdout", "w").write("out"), tempfile.TemporaryFile()
    """
    done = rehearse("hpu", code)
    assert done.stdout == "out" and "kept" not in done.stderr
    assert (tmp_path / "log").read_text() == "oldnew" and (tmp_path / "lock").stat().st_ino == lock
    assert not (tmp_path / files.KEPT).exists()


def test_links_trees_and_children(rehearse, tmp_path):
    (tmp_path / "runs/1").mkdir(parents=True)
    for name in ("runs/1/a", "real", "child"):
        (tmp_path / name).write_text(name)
    (tmp_path / "latest").symlink_to("runs/1")
    (tmp_path / "link").symlink_to("real")
    code = """
        import os, shutil, subprocess, sys, time
        os.remove("latest"), shutil.rmtree("runs"), open("link", "w").write("new")
        subprocess.run([sys.executable, "-c", "open('../child', 'w')"], cwd=os.mkdir("in") or "in")
        os.mkdir("signal-15"), time.sleep(60)
    """
    assert "4 files" in rehearse("hpu", code, status=-signal.SIGTERM).stderr
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_text() == "new"
    wanted = {name: [name.encode()] for name in ("runs/1/a", "real", "child")}
    assert kept_in(tmp_path) == {**wanted, "latest": ["runs/1"]}


def test_processes_that_write_together_keep_each_file_once(rehearse, tmp_path):
    for number in range(40):
        (tmp_path / str(number)).write_text("old")
    code = """
        import os
        child = os.fork()
        for number in range(40): open(str(number), "w").write("new")
        if child: assert os.wait()[1] == 0
    """
    rehearse("hpu", code)
    assert kept_in(tmp_path) == {str(number): [b"old"] for number in range(40)}


def test_the_kept_files_cannot_be_removed(rehearse, tmp_path):
    (tmp_path / "a.pt").write_text("old")
    code = "import pathlib\nfor _ in 'ab':\n  for p in pathlib.Path().rglob('*.pt'): p.unlink()"
    assert "Verdict: unknown" in rehearse("hpu", code, "--strict", status=1).stderr
    assert kept_in(tmp_path) == {"a.pt": [b"old"]}


def test_a_log_that_is_already_open_stays_the_scripts(rehearse, tmp_path):
    (tmp_path / "log").write_text("old")
    rehearse("hpu", "log = open('log', 'a'); open('log', 'w').close(); log.write('new')")
    assert (tmp_path / "log").read_text() == "new" and kept_in(tmp_path) == {"log": [b"old"]}


def test_a_script_may_copy_its_project(rehearse, tmp_path):
    (tmp_path / "a").write_text("old")
    code = """
        import shutil, tempfile
        open("a", "w")
        with tempfile.TemporaryDirectory() as folder: shutil.copytree(".", folder + "/copy")
    """
    rehearse("hpu", code)
    assert kept_in(tmp_path) == {"a": [b"old"]}


def test_a_renamed_file_is_pointed_out_and_outlasts_later_rehearsals(rehearse, tmp_path):
    (tmp_path / "a").write_text("old")
    assert "such as a, shares" in rehearse("hpu", "import os; os.rename('a', 'b')").stderr
    assert "shares" not in rehearse("hpu", "open('c', 'w')").stderr
    rehearse("hpu", "open('b', 'w').write('new')")
    assert kept_in(tmp_path) == {"a": [b"old"], "b": [b"old"]}


@pytest.fixture
def guard(tmp_path):
    for name in ("run", "work"):
        (tmp_path / name).mkdir()
    (tmp_path / "work/best.pt").write_text("old")
    journal, start = str(tmp_path / "run/journal"), str(tmp_path / "work")
    return hooks._Guard(protection.ProtectionSettings(journal, start, "now"))


def refuse(*args, **kwargs):
    raise OSError(errno.EPERM, "Not on this disk")


def test_a_disk_without_hard_links(guard, tmp_path, monkeypatch):
    path = tmp_path / "work/best.pt"
    inode = path.stat().st_ino
    monkeypatch.setattr(os, "link", refuse)
    guard.prepare(path, Change.REMOVE)
    path.unlink()
    assert (tmp_path / "work" / files.KEPT / "now/best.pt").stat().st_ino == inode


def test_a_file_that_cannot_be_kept_is_not_changed(guard, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "mkdir", refuse)
    with pytest.raises(ProtectedFileError, match="cannot keep a backup of it: Not on this disk"):
        guard.prepare(tmp_path / "work/best.pt", Change.OVERWRITE)
    assert (tmp_path / "work/best.pt").read_text() == "old"


def test_a_file_on_another_disk_stays_on_it(guard, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        path = Path(folder, "best.pt")
        path.write_bytes(bytes(backup._MOST_COPIED + 1))
        inode = path.stat().st_ino
        monkeypatch.setattr(os, "geteuid", lambda: -1)  # owns no folder above the test's own
        guard.prepare(path, Change.OVERWRITE)
        assert Path(folder, files.KEPT, "now/best.pt").stat().st_ino == inode != path.stat().st_ino


NAMES = st.sampled_from(["a", "b", "d/a", "d/b", "e/a", "new", "d", "e", "f"])
CALLS = st.builds(
    str.format,
    st.sampled_from(
        [
            *(f"open({{0!r}}, {mode!r}).write('#')" for mode in ("w", "a", "r+", "x")),
            *(f"{name}({{0!r}})" for name in ("os.remove", "os.mkdir", "shutil.rmtree")),
            *(f"{name}({{0!r}}, {{1!r}})" for name in ("os.replace", "os.link", "shutil.move")),
            "os.symlink(os.path.abspath({0!r}), {1!r})",
            "os.truncate({0!r}, 2)",
        ]
    ),
    NAMES,
    NAMES,
)
ORIGINALS = ["a", "b", "d/a", "d/b", "e/a"]


@pytest.mark.slow
@settings(max_examples=40)
@given(st.lists(st.lists(CALLS, min_size=4, max_size=14), min_size=2, max_size=2))
def test_no_calls_lose_a_file(tmp_path_factory, runs):
    folder = tmp_path_factory.mktemp("calls")
    for name in ORIGINALS:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(f"<{name}>")
    for calls in runs:
        lines = [f"with contextlib.suppress(OSError, RecursionError): {call}" for call in calls]
        (folder / "s.py").write_text("\n".join(["import contextlib, os, shutil", *lines]))
        spec = RunSpec(process.make_command("s.py"), folder, protection=Protection(folder))
        assert process.run(spec).status == 0
    # Appending is allowed to change a file, since it loses nothing.
    left = {path.read_text().rstrip("#") for path in folder.rglob("*") if path.is_file()}
    assert {f"<{name}>" for name in ORIGINALS} <= left
    shutil.rmtree(folder)
