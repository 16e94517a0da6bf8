"""Reading the host's side of a trace. The traces written here are synthetic."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labutils.errors import BadInput
from labutils.profiling import host, summary, trace


def write(path, spans, huawei=False):
    events = [
        {"ph": "X", "cat": "cpu_op", "name": name, "ts": str(ts) if huawei else ts, "dur": dur}
        for name, ts, dur in spans
    ]
    path.write_text(json.dumps(events if huawei else {"traceEvents": events}))
    return path


@pytest.mark.parametrize("huawei", [False, True])
def test_phases_and_counts(tmp_path, huawei):
    spans = [
        ("aten::early", 0, 500),
        ("ProfilerStep#5", 1000, 10000),
        ("enumerate(DataLoader)#next", 1000, 4000),
        ("aten::std", 1100, 300),
        ("aten::nested", 1200, 100),
        ("aten::stack", 2000, 300),
        ("aten::conv2d", 5000, 1000),
        ("autograd::engine::evaluate_function: Mul", 6000, 2000),
        ("Optimizer.step#AdamW.step", 8000, 1000),
        ("aten::item", 8100, 10),
        ("aten::item", 9000, 300),
        ("aten::is_nonzero", 9300, 200),  # `if tensor`
        ("aten::item", 9350, 100),
    ]
    profile = host.read(write(tmp_path / "t.json", spans, huawei))
    assert list(profile.milliseconds().values()) == [4, 1, 2, 1, 0.5, 1.5]
    assert (profile.loader_operators, profile.reads, profile.rehearsal) == (2, 2, False)
    assert profile.operators == 4  # the convolution, and three reads


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50))))
def test_overlapping_work_is_counted_once(tmp_path_factory, work):
    spans = [("aten::op", start, length) for start, length in work] + [("ProfilerStep#1", 0, 100)]
    times = host.read(write(tmp_path_factory.getbasetemp() / "t.json", spans)).milliseconds()
    covered = {tick for start, length in work for tick in range(start, start + length)}
    assert times["forward, copies"] == pytest.approx(len(covered) / 1000)
    assert sum(times.values()) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ('[{"ph"', "cut short"),
        ('{"a": 1}', "not a profiler"),
        ("[]", "no steps"),
    ],
)
def test_a_bad_trace_names_its_fault(tmp_path, text, cause):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(BadInput, match=cause):
        host.read(tmp_path / "t.json")


def test_an_empty_folder(tmp_path):
    with pytest.raises(BadInput, match="contains no trace"):
        host.read(tmp_path)


@pytest.mark.parametrize("target", ["hpu", "npu"])
def test_a_rehearsals_trace_is_marked_and_has_no_device_events(rehearse, tmp_path, target):
    rehearse(
        target,
        f"""
        import torch
        from {"torch_npu" if target == "npu" else "torch"} import profiler as p
        with p.profile(
            activities=[p.ProfilerActivity.CPU, p.ProfilerActivity.{target.upper()}],
            schedule=p.schedule(wait=0, warmup=1, active=2),
            on_trace_ready=p.tensorboard_trace_handler("trace"),
        ) as running:
            for _ in range(3):
                torch.ones(2, device="{target}").sum().item()
                running.step()
        """,
    )
    profile = host.read(tmp_path / "trace")
    assert (profile.rehearsal, len(profile.steps), profile.reads) == (True, 2, 1)
    (file,) = (tmp_path / "trace").rglob("*.json")
    assert '"kernel"' not in file.read_text().lower() and "aten::set_" not in file.read_text()
    summed = summary.summarize(trace.read(file))
    assert (summed.mode, summed.idle_us) == ("rehearsal", None) and "rehearsal" in summed.notes[0]
    assert [(one.kind, one.at_stake_us) for one in summed.advice] == [("synchronisation", None)]


@pytest.mark.skipif("LABUTILS_SAMPLES" not in os.environ, reason="LABUTILS_SAMPLES is not set")
def test_real_traces():
    samples = Path(os.environ["LABUTILS_SAMPLES"], "profiles")
    ascend = host.read(samples / "level1_rank0_ascend_pt")
    assert len(ascend.steps) == 1 and not ascend.rehearsal and ascend.milliseconds()["backward"] > 0
    assert len(host.read(samples / "cuda_a100_ddp.json.gz").steps) == 3


def test_a_mask_is_a_read_and_a_view_is_no_operator(tmp_path):
    spans = [
        ("ProfilerStep#1", 0, 100),
        ("enumerate(DataLoader)#next", 0, 30),
        ("aten::select", 1, 2),
        ("aten::nonzero", 10, 5),  # of a CPU tensor
        ("aten::slice", 40, 2),
        ("aten::index", 50, 20),
        ("aten::nonzero", 55, 5),
    ]
    profile = host.read(write(tmp_path / "t.json", spans))
    assert (profile.loader_operators, profile.operators, profile.reads) == (1, 1, 1)
