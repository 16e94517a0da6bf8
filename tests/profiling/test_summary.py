"""`labutils profile`. The traces written here are synthetic; the real ones are other people's."""

import contextlib
import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from labutils.cli import main
from labutils.course.views import timeline
from labutils.errors import BadInput
from labutils.profiling import report, stream, summary, synthetic, trace


def event(category, name, start, length, pid=1, tid=1, **args):
    where = {"pid": pid, "tid": tid, "args": args}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, **where}


def host(name, start, length, **args):
    return event("cpu_op", name, start, length, **args)


def kernel(name, start, length):
    return event("kernel", name, start, length, pid=0, tid=7)


def named(what, name, pid, tid=0):
    return {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": tid, "args": {"name": name}}


def totals(s):
    return s.kernel_count, s.compute_us, s.communication_us, s.exposed_communication_us


@pytest.fixture(scope="module")
def summarize(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "t.json"

    def run(content):
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return summary.summarize(trace.read(path))

    return run


@pytest.mark.skipif("LABUTILS_SAMPLES" not in os.environ, reason="LABUTILS_SAMPLES is not set")
@pytest.mark.parametrize(
    ("name", "steps", "listed", "first"),
    [
        ("cuda_a100_ddp.json.gz", 3, (2700, 115656, 46876, 39559), "host_bound_launches"),
        ("cuda_a100_no_steps.json.gz", 0, (79, 10630, 0, 0), "start_up"),
        ("cuda_v100_slow_loader.json.gz", 6, (8772, 591532, 0, 0), "input_starvation"),
        ("level0_rank0_ascend_pt", 1, (191, 8827, 85517, 81516), "exposed_communication"),
        ("level1_rank0_ascend_pt", 1, (191, 8874, 105992, 101963), "exposed_communication"),
        ("mindspore_ascend_msprof.json", 1, (140, 5915, 41534, 41534), "exposed_communication"),
    ],
)
def test_real_traces(summarize, name, steps, listed, first):
    recorded = trace.read(Path(os.environ["LABUTILS_SAMPLES"], "profiles", name))
    result = summary.summarize(recorded)
    assert totals(result) == pytest.approx(listed, abs=1)
    assert (len(result.steps), result.advice[0].kind) == (steps, first)
    if result.device == "npu":  # the same from the one file, without Huawei's own analysis
        assert list(result.vendor_totals.values()) == pytest.approx(listed[1:], abs=1)
        events = json.loads(recorded.path.read_bytes())
        (pid,) = {e["pid"] for e in events if e.get("args") == {"name": "Overlap Analysis"}}
        assert totals(summarize([e for e in events if e["pid"] != pid])) == totals(result)


SPANS = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 20)), max_size=8)


@given(SPANS, SPANS, SPANS, SPANS, SPANS)
def test_totals_are_those_of_counting_each_tick(summarize, work, talk, copies, loads, reads):
    def ticks(spans):
        return {tick for start, length in spans for tick in range(start, start + length)}

    events = [host("ProfilerStep#1", 0, 100), kernel("first", 0, 0)]
    events += [kernel("gemm", *span) for span in work]
    events += [kernel("ncclDevKernel_AllReduce", *span) for span in talk]
    events += [event("gpu_memcpy", "Memcpy HtoD", *span, pid=0) for span in copies]
    events += [host("enumerate(DataLoader)#next", *span) for span in loads]
    events += [host("aten::item", *span) for span in reads]
    events += [event("gpu_user_annotation", "ProfilerStep#1", 0, 100, pid=0)]
    result = summarize({"traceEvents": events})
    count, exposed = 1 + len(work) + len(talk), ticks(talk) - ticks(work)
    assert totals(result) == (count, len(ticks(work)), len(ticks(talk)), len(exposed))
    assert (result.idle_us, len(result.steps)) == (100 - len(ticks(work + talk + copies)), 1)
    stakes = [advice.at_stake_us for advice in result.advice]
    assert stakes == sorted(stakes, reverse=True) and sum(stakes) <= result.idle_us + len(exposed)


@pytest.mark.parametrize("kineto", [False, True])
def test_both_of_gaudis_dialects(summarize, kineto):
    compute, other = ("hpu_op", "hpu_op") if kineto else ("Kernel", "Runtime")
    engines = ["[D0] MME 0", "[D0] TPC 3", "NIC Internal 1", "PDMA 0"]
    result = summarize(
        [
            event(compute, "GEMM", 0, 10, pid=9, tid=0),
            event(compute, "relu_fwd_bf16", 5, 10, pid=9, tid=1),
            event(other, "send", 10, 20, pid=9, tid=2),
            event(other, "DmaMemcpy", 30, 10, pid=9, tid=3),
            event(other, "compileGraph", 40, 60),
            host("ProfilerStep#1", 0, 100),
            named("process", "/device:HPU:0", 9),
            *(named("thread", name, 9, tid) for tid, name in enumerate(engines)),
        ]
    )
    assert (result.device, totals(result), result.copy_us) == ("hpu", (3, 15, 20, 15), 10)
    assert (result.advice[0].kind, result.advice[0].at_stake_us) == ("recompilation", 60)
    assert any("no real trace" in note for note in result.notes)


def test_a_newer_ascend_trace_keeps_its_nanoseconds(summarize):
    def task(name, start, length, kind, pid=2):
        stamp = f"{1736405443863000 + start}.001"
        return event(None, name, stamp, length, pid=pid, **({"Task Type": kind} if kind else {}))

    result = summarize(
        [
            task("MatMul", 0, 0.1, "KERNEL_AICORE"),
            task("Index", 10, 30, "KERNEL_AICPU"),
            task("NOTIFY_WAIT", 0, 90, "NOTIFY_WAIT_SQE"),
            task("hcom_allReduce_", 51, 8, "KERNEL_AIVEC"),
            task("hcom_allReduce__1_0_1", 50, 10, None, pid=3),
            named("process", "Ascend Hardware", 2),
            named("process", "Communication", 3),
        ]
    )
    assert totals(result) == (3, 30.1, 10, 10)
    assert result.advice[0].kind == "ai_cpu" and "Index" in result.advice[0].message


ASCEND = [
    named("process", "Ascend Hardware", 2),
    named("thread", "Step Trace(Model ID:1)", 2, 9),
    named("process", "Overlap Analysis", 3),
    event("Iteration Time", "Iteration 1", 0, 1000, pid=2, tid=9),
    event("FP_BP Time", "FP_BP Time 1", 0, 900, pid=2, tid=9),
    event(None, "MatMul", 0, 100, pid=2, **{"Task Type": "AI_CORE"}),
    event(None, "trans_Cast_1", 100, 100, pid=2, **{"Task Type": "Other"}),
    event(None, "NOTIFY_WAIT", 0, 1000, pid=2, **{"Task Type": "NOTIFY_WAIT"}),
]


@pytest.mark.parametrize("task", [{}, {"Task Type": "NEW_SQE"}])
def test_only_what_is_known_to_be_work_is_counted(summarize, task):
    result = summarize([*ASCEND, event(None, "Mystery", 150, 850, pid=2, **task)])
    assert (totals(result), result.idle_us) == ((2, 200, 0, 0), 800)
    assert [(step.name, step.duration_us) for step in result.steps] == [("Iteration 1", 1000)]
    assert result.left_out == summary.LeftOut(2, 1, 800, ["Mystery"])
    assert "0.800 ms" in " ".join(result.notes) and result.advice == []
    assert "No advice." not in report.format_summary(result)


@pytest.mark.parametrize(("theirs", "words"), [(200, "agree"), (201, "agree"), (700, "DISAGREE")])
def test_the_vendors_own_totals_are_compared(summarize, theirs, words):
    result = summarize([*ASCEND, event(None, "Computing", 0, theirs, pid=3)])
    assert (result.compute_us, result.vendor_totals["compute_us"]) == (200, theirs)
    assert words in result.notes[1] and result.is_understood == (words == "agree")
    assert bool(result.advice) == (words == "agree")
    assert ("No advice is given" in report.format_summary(result)) == (words == "DISAGREE")


@pytest.mark.parametrize(
    ("wrong", "kept"),
    [
        ("Computing", {"cpu_fallback": None}),
        ("Communication(Not Overlapped)", {"layout_conversion": 100, "cpu_fallback": None}),
        ("Communication", None),  # no advice rests on the overlapped part
    ],
)
def test_advice_from_totals_that_disagree_is_withheld(summarize, wrong, kept):
    def run(**changed):
        theirs = {"Computing": 300, "Communication": 90, "Communication(Not Overlapped)": 90}
        work = [
            event(None, "trans_TransData_1", 200, 100, pid=2, **{"Task Type": "AI_CORE"}),
            event(None, "hcom_allReduce_", 300, 90, pid=2, **{"Task Type": "HCCL"}),
            host("aten::digamma", 400, 50),
            host("aten::_to_cpu", 401, 2),
        ]
        lane = [event(None, name, 0, time, pid=3) for name, time in (theirs | changed).items()]
        return summarize(ASCEND + work + lane)

    agreeing, result = run(), run(**{wrong: 500})
    everything = {
        "host_bound_launches": 560,
        "layout_conversion": 100,
        "exposed_communication": 90,
        "cpu_fallback": 50,
    }
    assert {one.kind: one.at_stake_us for one in agreeing.advice} == everything
    assert {one.kind: one.at_stake_us for one in result.advice} == (kept or everything)
    assert ("is withheld" in " ".join(result.notes)) == bool(kept)
    assert summary.compare(agreeing, result).advice_gone == []  # withheld is not cured
    assert summary.compare(result, agreeing).advice_new == []


def test_an_unknown_device_is_not_called_the_cpu(summarize):
    label = {"ph": "M", "name": "process_labels", "pid": 5, "args": {"labels": "MTIA 0"}}
    result = summarize([host("aten::add", 0, 10), event("new", "add", 2, 5, pid=5), label])
    assert result.compute_us is None and "does not know" in result.notes[0]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("input_starvation", [host("enumerate(DataLoader)#next", 50, 40)]),
        ("exposed_communication", [kernel("ncclKernel_AllReduce", 50, 40)]),
        ("synchronisation", [event("cuda_runtime", "cudaStreamSynchronize", 5, 45)]),
        ("recompilation", [host("_compile.compile_inner (dynamo_timed)", 50, 40)]),
        ("cpu_fallback", [host("aten::digamma", 50, 40), host("aten::_to_cpu", 51, 2)]),
        ("host_bound_launches", [host("Optimizer.step", 5, 85), host("aten::item", 6, 80)]),
    ],
)
def test_a_gap_goes_to_its_cause(summarize, kind, cause):
    busy = [host("ProfilerStep#1", 0, 100), kernel("gemm", 0, 50), kernel("gemm", 90, 10)]
    assert [(a.kind, a.at_stake_us) for a in summarize(busy + cause).advice] == [(kind, 40)]
    assert summarize([*busy, kernel("gemm", 50, 40)]).advice == []


@pytest.mark.parametrize(("sizes", "new"), [([8, 8, 8, 5], 1), ([8, 7, 8, 5], 2)])
def test_ragged_shapes_but_not_one_short_batch(summarize, sizes, new):
    events = []
    for step, size in enumerate(sizes):
        linear = host("aten::linear", 10 * step + 1, 5, **{"Input Dims": [[size, 4]]})
        events += [host(f"ProfilerStep#{step}", 10 * step, 10), linear]
    result = summarize(events)
    assert result.steps_with_new_shapes == new
    assert [advice.kind for advice in result.advice] == ["recompilation"] * (new > 1)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [([], "on the CPU"), ([event("cuda_runtime", "cudaLaunchKernel", 2, 1)], "recorded none")],
)
def test_no_device_events_is_not_an_idle_device(summarize, extra, cause):
    result = summarize([host("aten::linear", 0, 10), host("aten::addmm", 1, 7), *extra])
    assert (*totals(result), result.idle_us) == (None,) * 5 and cause in result.notes[0]
    own = [(operator.name, operator.total_us) for operator in result.top_operators]
    assert own == [("aten::addmm", 7), ("aten::linear", 3)]


VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | st.text('}],{"\\é😀 a'),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "traceEvents"]), inner),
    max_leaves=5,
)


@given(st.lists(VALUES), VALUES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.data())
def test_streaming_gives_what_json_does(tmp_path_factory, events, other, encoding, data):
    path = tmp_path_factory.getbasetemp() / "stream.json"
    content = {"pad": "x" * 500, "before": other, "traceEvents": events, "after": other}
    whole = json.dumps(content, indent=data.draw(st.sampled_from([None, 1])), ensure_ascii=False)
    saved = whole.replace("\n", "\r\n").encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "CHUNK_BYTES", data.draw(st.integers(1, 9)))
        path.write_bytes(gzip.compress(saved) if data.draw(st.booleans()) else saved)
        assert list(stream.read_events(path, {})) == events
        path.write_text(whole[: data.draw(st.integers(1, len(whole) - 1))], encoding)
        with pytest.raises(BadInput, match="cut short"):
            list(stream.read_events(path, {}))


GOOD = json.dumps([kernel("gemm", 0, 5)] * 3).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b'{"traceEvents": []}', "no events"),
        (gzip.compress(GOOD)[:-20], "cut short"),
        (gzip.compress(GOOD)[:-8] + bytes(8), "damaged gzip"),
        (GOOD.replace(b":", b";", 1), "damaged.*character 6"),
        (GOOD + GOOD, "joined"),
        (b"[" * 100_000, "damaged"),
        (b"Name,Duration(us)\n", "not a JSON object"),
        (b"SQLite format 3\0", "SQLite"),
        (b'{"cells": []}', 'no "traceEvents"'),
        (b'[1, "a", {"ph": "X"}]', "none of its entries"),
        ([event("blink", "Paint", 0, 5)], "none of its entries"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_fault(summarize, content, cause):
    with pytest.raises(BadInput, match=cause):
        summarize(content)


def test_bad_events_are_counted_and_names_stay_text(summarize):
    events = [kernel("\x1b[2Jgemm", 0, 5), kernel("a", "soon", 1), kernel("b", 1, -1), None]
    result = summarize(events)
    assert result.kernel_count == 1 and "Left out 3" in result.notes[0]
    assert "\x1b" not in report.format_summary(result)


def test_huaweis_raw_folder_says_what_to_run(tmp_path):
    (tmp_path / "PROF_000001").mkdir()
    with pytest.raises(BadInput, match="analyse"):
        trace.read(tmp_path)


def test_the_command_shows_what_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = CliRunner().invoke
    synthetic.write(tmp_path / "a.json", tuned=False)
    synthetic.write(tmp_path / "b.json", tuned=True)
    result = json.loads(run(main, "profile a.json b.json --json").stdout)
    assert (result["format"], result["mode"], len(result["other"]["steps"])) == (1, "synthetic", 4)
    changes = result["changes"]
    assert changes["figures"]["exposed_communication_us"] == {"before": 4800, "after": 1200}
    assert changes["advice_gone"] == ["input_starvation", "synchronisation"]
    assert "20.512 ms" in run(main, "profile a.json b.json").stdout  # the parts' own sum
    (tmp_path / "b.json").write_text("")
    done = run(main, "profile a.json b.json")
    assert (done.exit_code, done.stdout) == (2, "") and "b.json is empty" in done.stderr


def test_a_terminal_gets_a_progress_bar(tmp_path):
    synthetic.write(tmp_path / "a.json", tuned=False)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "labutils", "profile", "--json", tmp_path / "a.json"]
    env = {**os.environ, "TERM": "xterm"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"100%" in shown and json.loads(done.stdout)["kernel_count"] == 88


def test_the_timeline_follows_its_slider(tmp_path):
    synthetic.write(tmp_path / "a.json", tuned=False)
    slider, picture = timeline.build_widget(trace.read(tmp_path / "a.json")).children
    first = bytes(picture.value)
    slider.value = 4
    assert slider.label == "the whole trace" and bytes(picture.value) != first


@pytest.mark.slow
def test_what_mindspore_really_writes(tmp_path):
    code = """if __name__ == "__main__":
        import mindspore as ms
        from mindspore import profiler as p
        x = ms.ops.ones((4, 4))
        handler = p.tensorboard_trace_handler("out")
        with p.profile(activities=[p.ProfilerActivity.CPU], on_trace_ready=handler):
            for _ in range(3):
                ms.ops.matmul(x, x).asnumpy()
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    result = summary.summarize(trace.read(tmp_path / "out"))
    assert result.compute_us is None
    assert [one.count for one in result.top_operators if "MatMul" in one.name] == [3]


def test_tables_fit_half_a_window_and_keep_a_long_name(tmp_path):
    name, path = "ampere_" + "x" * 60, tmp_path / "t.json"
    path.write_text(json.dumps([host("ProfilerStep#1", 0, 9e7), kernel(name, 0, 8e7)]))
    found = summary.summarize(trace.read(path))
    text = f"{report.format_summary(found)}\n{report.format_changes(found, found)}"
    assert max(len(line) for line in text.splitlines() if "  " in line) <= 68
    assert name in "".join(text.split())
