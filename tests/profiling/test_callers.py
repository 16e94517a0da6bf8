"""Operator types, and the operator and line behind each piece of advice.

The traces written here are synthetic, except one that PyTorch records on the CPU.
"""

import csv
import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from labutils.profiling import frames, report, summary, trace
from labutils.profiling.callers import Caller, FrameLocation
from labutils.vendors.ascend.trace import DIALECT as ASCEND

SAMPLES = Path(os.environ.get("LABUTILS_SAMPLES", ""), "profiles")
LEVEL1 = SAMPLES / "level1_rank0_ascend_pt/ASCEND_PROFILER_OUTPUT"
needs_samples = pytest.mark.skipif(
    "LABUTILS_SAMPLES" not in os.environ, reason="LABUTILS_SAMPLES is not set"
)


def summarize(path, events=None):
    if events:
        path.write_text(json.dumps(events))
    result = summary.summarize(trace.read(path))
    return result, {one.kind: one for one in result.advice}


def read_table(name):
    with open(LEVEL1 / name, newline="") as file:
        return list(csv.DictReader(file))


def span(category, name, start, length, tid=1, **args):
    where = {"pid": 0 if tid == 7 else 1, "tid": tid, "args": args}
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, **where}


def flow(category, number, source, destination):
    return [
        {"ph": phase, "cat": category, "id": number, "tid": tid, "ts": moment}
        for phase, (tid, moment) in (("f", destination), ("s", source))
    ]


@needs_samples
def test_types_are_those_of_huaweis_own_table():
    theirs = {row["OP Type"]: row for row in read_table("op_statistic.csv")}
    ours = summarize(LEVEL1)[0].operator_types
    assert [one.name for one in ours] == list(theirs)
    for one in ours:
        assert one.count == int(theirs[one.name]["Count"])
        assert one.total_us == pytest.approx(float(theirs[one.name]["Total Time(us)"]), abs=0.02)
    # The same step at level 0, whose tables have no types.
    level0 = summarize(SAMPLES / "level0_rank0_ascend_pt")[0].operator_types
    assert {one.name: one.count for one in level0} == {one.name: one.count for one in ours}


@needs_samples
def test_the_layout_conversions_of_a_real_ascend_trace():
    result, advice = summarize(LEVEL1)
    layout = advice["layout_conversion"]
    assert layout.at_stake_us == pytest.approx(1423.2, abs=0.1)
    assert "57 call(s) of TransData take 16% of compute" in layout.message
    assert "1.423 ms     57 x   16%  TransData" in report.format_summary(result)
    # Huawei's names tell those of the two pooling operators from the rest.
    names = Counter(
        row["Name"].partition("_TransData")[0] for row in read_table("kernel_details.csv")
    )
    counts = {one.operator: one.count for one in layout.callers}
    assert counts["aten::max_pool2d"] == names["aclnnMaxPool2dWithMask"]
    assert (
        counts["aten::max_pool2d_with_indices_backward"] == names["aclnnMaxPool2dWithMaskBackward"]
    )
    assert counts["aten::conv2d"] + counts["aten::convolution_backward"] == names["trans"]
    (at,) = {one.location for one in layout.callers}
    rows = [row for row in read_table("operator_details.csv") if row["Name"] == "aten::conv2d"]
    assert at.is_exact and f"{at.path}({at.line}): train;" in rows[0]["Call Stack"]


@needs_samples
def test_cuda_types_follow_the_ids_that_we_do_not_read():
    path = SAMPLES / "cuda_a100_ddp.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    operators = {e["args"]["External id"]: e["name"] for e in events if e.get("cat") == "cpu_op"}
    kernels = [e for e in events if e.get("cat") == "kernel"]
    theirs = Counter(operators.get(e["args"]["External id"]) for e in kernels)
    ours = {one.name: one.count for one in summarize(path)[0].operator_types}
    assert ours["aten::convolution_backward"] == theirs["aten::convolution_backward"]
    assert ours["aten::conv2d"] == theirs["aten::cudnn_convolution"]
    assert ours["aten::relu_"] == theirs["aten::clamp_min_"]


@needs_samples
def test_an_early_cuda_trace_and_a_mindspore_one():
    advice = summarize(SAMPLES / "cuda_v100_slow_loader.json.gz")[1]
    (loader,) = advice["input_starvation"].callers
    assert loader.location == FrameLocation("resnet50_profiler_api.py", 42, "<module>", True)
    advice = summarize(SAMPLES / "mindspore_ascend_msprof.json")[1]
    assert advice["ai_cpu"].message.startswith("2 call(s) of DropoutGenMask")
    assert advice["layout_conversion"].message.startswith("18 call(s) of TransData")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("trans_TransData_12", "TransData"),
        ("trans_TransData_12_MemSet", "MemSet"),
        ("atomic_memset-1_146_2208226_8_0", "MemSet"),
        ("Conv2D10", "Conv2D"),
        ("GatherV2", "GatherV2"),
        ("GatherV215", "GatherV2"),
        ("aclnnMm_MatMulCommon_MatMulV2", "MatMulV2"),
        ("Default/fc3-Dense/FusionOp_MatMul_Relu-op81", "FusionOp_MatMul_Relu"),
    ],
)
def test_an_ascend_kernels_type(name, kind):
    assert ASCEND.parse_operator_type(name) == kind


def test_a_kernel_is_followed_to_its_operator_and_to_the_forward_line(tmp_path):
    convert = "void cudnn::nchwToNhwcKernel<float>(int)"
    events = [
        span("python_function", "train.py(3): main", 0, 100),
        span("python_function", "models/net.py(20): forward", 1, 20),
        span("python_function", "torch/nn/modules/conv.py(450): forward", 2, 18),
        span("cpu_op", "aten::conv2d", 3, 10),
        span("cpu_op", "aten::cudnn_convolution", 4, 8),
        span("cpu_op", "ConvolutionBackward0", 40, 20, tid=2),
        span("cpu_op", "aten::convolution_backward", 41, 10, tid=2),
        span("cpu_op", "aten::add", 42, 5),  # at the same moment, on another thread
        span("kernel", convert, 30, 10, tid=7),
        span("kernel", convert, 60, 20, tid=7),
        span("kernel", convert, 90, 5, tid=7),  # launched before the recording
        *flow("ac2g", 1, (1, 5), (7, 30)),
        *flow("ac2g", 2, (2, 43), (7, 60)),
        *flow("fwdbwd", 1, (1, 3), (2, 40)),
    ]
    result, advice = summarize(tmp_path / "t.json", events)
    forward = FrameLocation("models/net.py", 20, "forward", is_exact=False)
    assert advice["layout_conversion"].callers == [
        Caller("aten::convolution_backward", forward, 1, 20),
        Caller("aten::conv2d", forward, 1, 10),
        Caller(None, None, 1, 5),
    ]
    types = [one.name for one in result.operator_types]
    assert types == ["aten::convolution_backward", "aten::conv2d", "cudnn::nchwToNhwcKernel"]
    words = " ".join(report.format_summary(result).split())
    assert "aten::conv2d inside forward (models/net.py:20)" in words


@pytest.mark.parametrize(
    ("kind", "category", "name", "inside"),
    [
        ("input_starvation", "cpu_op", "enumerate(DataLoader)#next", []),
        ("synchronisation", "cpu_op", "aten::item", ["aten::_local_scalar_dense"]),
        ("recompilation", "cpu_op", "compile_graph", []),
        ("cpu_fallback", "cpu_op", "aten::digamma", ["aten::_to_cpu"]),
        ("start_up", "cuda_runtime", "cudaLaunchKernel", []),
    ],
)
def test_a_cause_on_the_host_counts_once_at_its_line(tmp_path, kind, category, name, inside):
    stack = (
        "/env/lib/python3.9/site-packages/a/b.py(1): f;\r\n/job/a.py(8): step;\r\n/job/a.py(2): g"
    )
    events = [span("kernel", "gemm", start, 10, tid=7) for start in (0, 300_010)]
    events += [span(category, name, 10, 300_000, **{"Call stack": stack})]
    events += [span("cpu_op", inner, 20, 100) for inner in inside]
    (caller,) = summarize(tmp_path / "t.json", events)[1][kind].callers
    assert caller.location == FrameLocation("/job/a.py", 8, "step", is_exact=True)
    assert (caller.count, caller.total_us) == (1, 300_000)


def test_ai_cpu_operators_and_layout_conversions_are_judged_against_compute(tmp_path):
    def run(matmul):
        tasks = [("MatMul1", 100, matmul, "AI_CORE"), ("trans_TransData_1", 50, 10, "AI_CORE")]
        tasks += [("trans_TransData_1_MemSet", 45, 5, "AI_CORE")]
        tasks += [("aclnnIndexPutImpl_IndexPut_IndexPut", 20, 20, "AI_CPU")]
        events = [span(None, *task, tid=7, **{"Task Type": core}) for *task, core in tasks]
        events += [span("cpu_op", "ProfilerStep#1", 0, 10**5)]
        events += [span("cpu_op", "aten::index_put_", 1, 5), *flow("async_npu", 9, (1, 1), (7, 20))]
        return summarize(tmp_path / "t.json", events)[1]

    advice = run(matmul=65)
    assert advice["ai_cpu"].callers == [Caller("aten::index_put_", None, 1, 20)]
    assert "of IndexPut take 20% of compute" in advice["ai_cpu"].message
    assert advice["layout_conversion"].at_stake_us == 10
    assert list(run(matmul=1000)) == ["host_bound_launches"]


@pytest.mark.parametrize(
    ("frame", "is_readers"),
    [
        ("train.py(6): forward", True),
        ("/home/me/torch/my (2).py(6): <module>", True),
        ("torch_npu/utils/_optim.py(1): f", False),
        ("multiprocessing/queues.py(1): get", False),
        ("typing.py(359): inner", False),
        ("click/core.py(1): main", False),  # known only because it is installed
        (r"C:\env\Lib\site-packages\other\a.py(1): f", False),
        ("<frozen os>(674): __getitem__", False),
        ("nn.Module: Linear_0", False),
    ],
)
def test_whose_frame_it_is(frame, is_readers):
    assert frames.is_readers_frame(frame) == is_readers


@pytest.mark.parametrize("verbose", [False, True])
def test_what_pytorch_really_writes_names_the_function_and_not_the_line(tmp_path, verbose):
    (tmp_path / "train.py").write_text(f"""from torch import ones, profiler as p
def log(loss):
    doubled = 2 * loss
    return doubled.item()
with p.profile(
    with_stack=True,
    experimental_config=p._ExperimentalConfig(verbose={verbose}),
    schedule=p.schedule(wait=0, warmup=1, active=2),
    on_trace_ready=lambda done: done.export_chrome_trace("t.json"),
) as running:
    for _ in range(3):
        log(ones(1))
        running.step()
""")
    subprocess.run([sys.executable, "train.py"], cwd=tmp_path, check=True)
    (caller,) = summarize(tmp_path / "t.json")[1]["synchronisation"].callers
    assert (caller.operator, caller.count) == ("aten::item", 2)
    assert caller.location == FrameLocation("train.py", 2, "log", is_exact=False)
