"""The page that `labutils report` makes from scans and runs."""

import json
import re
from pathlib import Path

import pytest

from labutils import targets
from labutils.errors import BadInput
from labutils.fleet.report import write_report
from labutils.plan.evidence import Evidence, weigh_findings
from labutils.plan.fast_paths import FastPath, Replacement, find_fast_paths
from labutils.porting.catalogue import Level
from labutils.porting.stored import StoredFinding, StoredPlace
from labutils.run.reach import Reach
from labutils.run.stored import StoredReach, StoredRun
from labutils.targets import Mode

RELEASED = Path(__file__).parents[1] / "released"
CODE = "x.double()"
FINDING = {"path": "a.py", "line": 1, "rule": "float64", "code": CODE, "fix": "manual"}
FINDING |= {"message": "", "remedy": "Use float32."}


def make_scan(*changes, target="any", **keys):
    findings = [FINDING | change for change in changes]
    return {"format": 1, "target": target, "files": 3, "findings": findings, **keys}


def make_run(**keys):
    return {"format": 1, "target": "hpu", "mode": "rehearsal", "cannot_tell": [], **keys}


def read_words(html):
    return " ".join(re.sub(r"<[^>]*>", " ", html).split())


@pytest.fixture
def make_page(tmp_path):
    def make(*inputs):
        paths = []
        for number, given in enumerate(inputs):
            paths.append(given if isinstance(given, Path) else tmp_path / f"{number}.json")
            if not isinstance(given, Path):
                content = given if isinstance(given, bytes) else json.dumps(given).encode()
                paths[-1].write_bytes(content)
        write_report(paths, tmp_path / "page.html")
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return make


def test_each_card_has_its_own_jobs(make_page):
    only_gaudi = {"rule": "complex", "path": "b.py", "cards": ["hpu"]}
    words = read_words(make_page(make_scan({"fix": "safe"}, only_gaudi)))
    assert "Gaudi needs 2 jobs, with 1 blocker: Keep complex numbers off the card." in words
    assert "Ascend needs 1 job, with no blocker. The Python needs edits, and labutils port" in words
    assert words.count("edits by hand") == words.count("Not needed.") == 1
    assert "Nothing was run." in words


def test_what_was_not_scanned_or_read_is_not_called_clean(make_page):
    scan = make_scan(target="npu", errors=[{"path": "b.py", "line": None}])
    words = read_words(make_page(scan))
    assert "Gaudi was not scanned" in words and "could not read 1 file" in words


@pytest.mark.parametrize(
    ("keys", "machine", "unused"),
    [
        ({"steps": 5}, "rehearsal of Intel Gaudi, on a CPU", "Intel Gaudi or Huawei"),
        ({"mode": "hardware", "steps": 0}, "hardware, with no work seen", "Intel Gaudi or Huawei"),
        ({"mode": "hardware", "steps": 5}, "hardware, on Intel Gaudi", "Huawei Ascend."),
    ],
)
def test_only_measured_work_counts_as_a_real_card(make_page, keys, machine, unused):
    words = read_words(make_page(make_run(verdict="go", **keys)))
    assert f"1 run ({machine}" in words and f"was seen to use a real {unused}" in words


def test_runs_alone_list_what_none_of_them_reached(make_page):
    def make(*states):
        entries = [
            FINDING | {"line": line, "code": f"line{line}", "state": state}
            for line, state in enumerate(states, 1)
        ]
        return make_run(files_run=["a.py"], scan=entries)

    words = read_words(make_page(make("cleared", "not-reached"), make(*["not-reached"] * 2)))
    assert "reached the line 1 finding a.py:1" in words
    assert "the line did not 1 finding a.py:2" in words


@pytest.mark.parametrize(
    ("scanned", "ran", "expected"),
    [
        (["a.py:1"], ["port/a.py:9"], ["REACHED"]),
        (["src/a.py:1"], ["a.py:9"], ["REACHED"]),
        (["src/a.py:1"], [".../a.py:9"], ["REACHED"]),
        (["a.py:1", "a.py:2"], ["a.py:10 missed", "a.py:9"], ["REACHED", "LINE_NOT_RUN"]),
        (["a.py:1", "a.py:2"], ["a.py:2"], ["UNCLEAR", "UNCLEAR"]),
        (["x/a.py:1", "y/a.py:1"], ["a.py:1"], ["UNCLEAR", "UNCLEAR"]),
        (["x/a.py:1", "y/a.py:1"], ["y/a.py:1"], ["FILE_NOT_RUN", "REACHED"]),
        (["data.py:1"], ["a.py:1"], ["FILE_NOT_RUN"]),
        (["a.py:1"], ["a.py:1 edited"], ["CHANGED"]),
        (["run.sh:1"], ["a.py:1"], ["NOT_PYTHON"]),
    ],
)
def test_a_finding_is_reached_only_with_evidence(scanned, ran, expected):
    def parse(text):
        path, line, remark = re.fullmatch(r"(.*):(\d+) ?(.*)", text).groups()
        state = Reach.NOT_REACHED if remark == "missed" else Reach.CLEARED
        return StoredReach("float64", path, int(line), state, code="y" * (remark == "edited"))

    entries = list(map(parse, ran))
    run = StoredRun("hpu", Mode.REHEARSAL, files_run=[one.path for one in entries], scan=entries)
    weighed = weigh_findings(list(map(parse, scanned)), [run], str)
    assert [evidence for _, evidence in weighed] == [Evidence[name] for name in expected]


@pytest.mark.parametrize(
    ("rule", "name", "code", "expected"),
    [
        ("flex-attention", "", "", [FastPath.FLASH_ATTENTION]),
        ("triton", "triton", "import do_bench_cudagraph", [FastPath.TRITON]),
        ("cuda-call", "graph_pool_handle", "", [FastPath.GRAPHS]),
        ("cuda-call-differs", "", "g = torch.cuda.CUDAGraph()", [FastPath.GRAPHS]),
        ("compile", "", 'mode="reduce-overhead"', [FastPath.GRAPHS, FastPath.INDUCTOR]),
        ("compile", "", 'fullgraph=True, mode="max-autotune-no-cudagraphs"', [FastPath.INDUCTOR]),
        ("nvidia-library", "cugraph", "import cugraph", []),
    ],
)
def test_fast_paths(rule, name, code, expected):
    found = StoredFinding("a.py", 1, rule, code, "", "", Level.REVIEW, name=name)
    assert list(find_fast_paths([found], [])) == expected


def test_a_compile_call_counts_once_whether_or_not_it_is_ported():
    found = StoredFinding("a.py", 1, "compile", "", "", "", Level.REVIEW)
    places = [StoredPlace("a.py", 1), StoredPlace("b.py", 2)]
    assert find_fast_paths([found], places) == {FastPath.INDUCTOR: places}


@pytest.mark.parametrize("card", targets.REHEARSABLE)
def test_each_vendor_has_a_replacement_for_each_fast_path(card):
    table = targets.get(card).load_facts("fast_paths", dict[FastPath, Replacement])
    assert set(table) == set(FastPath) and all(one.source for one in table.values())


def test_the_users_text_stays_text_and_is_scrubbed(make_page, tmp_path):
    text = "<script>`<script>` /home/ann/private/x --token s3cret-value"
    finding = {"path": "/home/ann/private/src/<script>.py", "rule": "nvidia-library"}
    finding |= {"name": text, "code": text, "remedy": text}
    run = make_run(command={"script": text, "arguments": text}, reasons=[text, "second"])
    page = make_page(make_scan(finding, paths=["/home/ann/private"]), run, tmp_path / "gone")
    assert "src/&lt;script&gt;.py:1" in page and "second" not in page
    leaks = ["<script", "private", "s3cret", str(tmp_path), "src=", "href="]
    assert [leak for leak in leaks if leak in page] == []


def test_long_lists_are_folded_or_counted(make_page):
    runs = [make_run(verdict="go")] * 14
    words = read_words(make_page(make_scan(*({"line": n} for n in range(1, 41))), *runs))
    assert "a.py:30" in words and "a.py:31" not in words and "And 10 more." in words
    assert "14 go." in words and "2 more runs" in words


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same_page(make_page, encoding):
    inputs = [make_scan({"code": "昇腾"}), make_run()]
    texts = [json.dumps(one, indent=1, ensure_ascii=False).replace("\n", "\r\n") for one in inputs]
    assert make_page(*(text.encode(encoding) for text in texts)) == make_page(*inputs)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (RELEASED / "format1/rules.json", "is not from `scan --json`"),
        (RELEASED / "format1/run/results.json", "give their folder"),
        (RELEASED / "gone.json", "gone.json: No such file"),
        (b"[1]", 'no "format" key'),
        (b'{"format": 1, "fil', "cut short"),
        (make_run(verdict="fine"), "damaged"),
        (make_scan(target="mindspore"), "is a scan for mindspore"),
        (make_scan(files=0), "read no file"),
    ],
)
def test_a_wrong_input_is_named_and_left_out(make_page, given, message):
    with pytest.raises(BadInput, match=message):
        make_page(given)
    assert make_page(make_run(), given).count("Left out.") == 1


def test_a_second_scan_for_a_card_is_left_out(make_page):
    assert "is a second scan for hpu" in make_page(make_scan(), make_scan(target="hpu"))


def test_earlier_releases_reports_open_beside_a_folder(make_page):
    page = make_page(make_scan({}), *RELEASED.glob("*/report.json"), RELEASED / "format1/run")
    words = read_words(page)
    assert "1 unknown, 1 without a verdict." in words and "03_port_to_gaudi" in words
    assert "do not identify the line – 1 finding" in words and "reached the line" not in words


@pytest.mark.slow
def test_a_scan_and_a_run_of_its_port_in_another_folder(labutils, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/other.py").write_text("import triton\n")
    (tmp_path / "project/train.py").write_text(
        "import torch\n"
        "def never(x):\n"
        "    x = x.double()\n"
        "x = torch.ones(2).cuda() + 1\n"
        "x = x.double()\n"
    )
    scan = labutils("scan", tmp_path / "project", "--to", "any", "--json")
    (tmp_path / "scan.json").write_text(scan.stdout)
    labutils("port", "project", "--to", "any", "--out", "port")
    options = ["--as", "npu", "--steps", "3", "--report", "run.json"]
    labutils("rehearse", *options, tmp_path / "port/train.py", "--token", "s3cret-value")
    stored = (tmp_path / "run.json").read_text()
    assert str(tmp_path) not in stored and "s3cret" not in stored

    done = labutils("report", "scan.json", "run.json", "--out", "page.html")
    assert (done.returncode, done.stderr) == (0, "")
    words = read_words((tmp_path / "page.html").read_text())
    assert ".../train.py --token &lt;hidden&gt; , at most 3 steps rehearsal of Huawei" in words
    assert "reached the line – 1 finding train.py:5" in words
    assert "the line did not – 1 finding train.py:3" in words
    assert "ported or edited – 1 finding train.py:4" in words
    assert "the file did not run – 1 finding other.py:1" in words
    assert "Triton-Ascend" in words and str(tmp_path) not in words
