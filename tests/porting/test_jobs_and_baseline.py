"""From findings to jobs, and from one scan to the next."""

import json

import pytest

from labutils.plan.jobs import KINDS, group_into_jobs
from labutils.porting.catalogue import RULES

PROJECT = {
    "setup.py": (
        "from torch.utils.cpp_extension import CUDAExtension\nimport torch\n"
        'CUDAExtension("fast_scan_cuda", ["csrc/scan.cu"])\nnew = torch.version.cuda > "11"\n'
    ),
    "csrc/scan.cu": "",
    "ops.py": "import fast_scan_cuda\nimport torch\ns = torch.cuda.Stream()\n",
    "norm.py": "import triton\nimport torch\nn = torch.cuda.get_device_capability()\n",
    "t.py": "import torch\nx.cuda().double()\nif x.is_cuda:\n    import apex\n",
    "requirements.txt": "triton\nxformers\nnvidia-nccl-cu12\n",
}


@pytest.fixture
def scan(labutils, tmp_path):
    for name, text in PROJECT.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    return lambda *options, path="project": labutils("scan", path, "--to", "npu", *options)


def test_findings_with_one_cause_are_one_job_and_blockers_come_first(scan):
    found = json.loads(scan("--json").stdout)
    jobs = [
        (job["id"], job["blocker"], job["edits_python"], job["findings"]) for job in found["jobs"]
    ]
    assert jobs == [
        ("extension:fast-scan", True, True, 5),
        ("triton", True, True, 3),
        ("apex", False, True, 2),
        ("precision", False, True, 1),
        ("install", False, False, 2),
        ("port", False, True, 1),
    ]
    assert [finding["job"] for finding in found["findings"]].count("triton") == 3
    assert scan().stdout.startswith("Jobs:\n  1. Blocker: Replace the fast-scan kernel (5 findings")


@pytest.mark.parametrize(
    ("files", "is_blocker"),
    [
        ({"a.py": "import apex\n", "b.py": "import a\n"}, True),
        ({"a.py": "import apex\n", "b.py": "def f():\n    import a\n"}, False),
        ({"a.py": "try:\n    import apex\nexcept ImportError:\n    pass\n"}, False),
    ],
)
def test_an_optional_package_is_no_blocker(port_project, files, is_blocker):
    (job,) = group_into_jobs(port_project(files, "npu")[1].to_stored().findings)
    assert (job.id, job.is_blocker) == ("apex", is_blocker)


def test_every_rule_has_a_kind_of_job():
    assert {rule for kind in KINDS for rule in kind.rules} == set(RULES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_fails_only_for_what_is_new(scan, tmp_path, monkeypatch, encoding):
    baseline, script = tmp_path / "project/before.json", tmp_path / "project/t.py"
    baseline.write_text(scan("--json").stdout, encoding=encoding)
    script.write_text(f"# Lines move.\n\n{PROJECT['t.py']}")
    monkeypatch.chdir(tmp_path / "project")
    done = scan("--baseline", baseline, path=".")
    assert done.returncode == 0 and "New since the baseline: 0." in done.stdout

    script.write_text(f"{PROJECT['t.py']}x.cuda().double()\n")  # a second copy of a known line
    done = scan("--baseline", baseline, "--json", path=".")
    new = {(finding["rule"], finding["line"]) for finding in json.loads(done.stdout)["new"]}
    assert done.returncode == 1 and new == {("cuda-method", 5), ("float64", 5)}


def test_a_baseline_knows_which_files_could_not_be_read(scan, tmp_path):
    (tmp_path / "project/old.py").write_text("print 1\n")
    (tmp_path / "before.json").write_text(scan("--json").stdout)
    assert scan("--baseline", "before.json").returncode == 0
    (tmp_path / "project/new.py").write_text("def (")
    assert scan("--baseline", "before.json").returncode == 1


def test_a_scan_of_an_earlier_release_is_a_baseline(scan, tmp_path):
    found = json.loads(scan("--json").stdout)
    keys = "path line cell rule code message remedy source fix silent reached".split()
    old = {key: found[key] for key in ("format", "target", "files", "waived", "errors")}
    old["findings"] = [{key: finding[key] for key in keys} for finding in found["findings"]]
    (tmp_path / "before.json").write_text(json.dumps(old))
    assert scan("--baseline", "before.json").returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Cannot read"),
        ("", "is not JSON"),
        ('{"format": 1, "target": "npu", "verdict": "go"}', "not the output of"),
        ('{"format": 1, "target": "hpu", "files": 1}', "a scan for hpu"),
    ],
)
def test_a_wrong_baseline_is_refused(scan, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "before.json").write_text(content)
    done = scan("--baseline", "before.json")
    assert done.returncode == 2 and cause in done.stderr
