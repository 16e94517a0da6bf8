"""Huawei's traces, from torch_npu and from MindSpore. docs/profile.md gives the sources."""

import re
from pathlib import Path

from labutils.errors import BadInput
from labutils.profiling.dialects import COLLECTIVE, OPERATORS, Dialect, Kind, Lane

_PROCESSES = ("Ascend Hardware", "CANN", "HCCL", "Overlap Analysis")
_OWN_COLLECTIVE = re.compile(r"^(void )?hcom|^AivKernel", re.I)
_COLLECTIVE_TASK = re.compile(r"(reduce|gather|scatter|cast|toall|send|recv)v?AicpuKernel", re.I)
_KERNEL = re.compile(r"AI_?(CORE|VEC)|AI[CV](_SQE)?$|^KERNEL|^DSA|^FFTS|^DVPP")
_CONTROL = re.compile(r"(EVENT|NOTIFY|PROFILING|MODEL|STREAM|WRITE|PLACE|LABEL)[_ ]", re.I)
_OPERATOR_NAME = re.compile(r"^aclnn|-op\d+$")


def _classify_task(lane: Lane, name: str) -> Kind:
    if (
        lane.task in ("HCCL", "COMMUNICATION", "HCCL_AI_CPU")
        or _is_collective(name)
        or _COLLECTIVE_TASK.search(name)
    ):
        return Kind.COLLECTIVE_PART
    if re.search("AI_?CPU", lane.task):
        return Kind.AI_CPU
    if _KERNEL.search(lane.task):
        return Kind.COMPUTE
    if name.upper().startswith(("MEMCPY", "MEMSET_ASYNC")) or "DMA" in lane.task:
        return Kind.COPY
    if _CONTROL.match(lane.task) or _CONTROL.match(name):
        return Kind.MARKER
    # Some releases call every kernel's type "Other". The runtime's own tasks are in capitals.
    if (lane.task == "Other" and not name.isupper()) or _OPERATOR_NAME.search(name):
        return Kind.COMPUTE
    return Kind.UNKNOWN


def _is_collective(name: str) -> bool:
    return bool(COLLECTIVE.search(name) or _OWN_COLLECTIVE.search(name))


def _owns(lane: Lane) -> bool:
    return bool(lane.task) or lane.process.startswith(_PROCESSES)


def _classify(lane: Lane, name: str) -> Kind | None:
    if lane.process.startswith("Overlap Analysis"):
        return Kind.VENDOR_TOTAL
    if lane.thread.startswith("Step Trace"):
        return Kind.STEP if re.fullmatch(r"Iteration \d+", name) else Kind.MARKER
    if lane.task or lane.process.startswith("Ascend Hardware"):
        return _classify_task(lane, name)
    if lane.process.startswith(("HCCL", "Communication")):
        # Its "Plane" threads break each collective into waits and copies.
        if lane.thread.startswith("Plane"):
            return Kind.MARKER
        whole = "Communication" in lane.thread or _is_collective(name)
        return Kind.COLLECTIVE if whole else Kind.UNKNOWN
    if lane.process.startswith(("CPU OP", "MindSpore")):
        return Kind.OPERATOR
    if lane.process.startswith("CANN") and lane.category not in OPERATORS:
        return Kind.RUNTIME
    return None


def _refuse_raw_data(path: Path) -> None:
    if any(path.rglob("PROF_*")) or any(path.rglob("ascend_pytorch_profiler*.db")):
        raise BadInput(
            f"{path} holds no trace_view.json, only Huawei's raw data or database. On the "
            "machine that made it, run torch_npu.profiler.profiler.analyse(folder), with "
            "export_type Text."
        )


DIALECT = Dialect(
    _owns,
    _classify,
    _refuse_raw_data,
    totals={  # in the Overlap Analysis lane
        "compute_us": "Computing",
        "communication_us": "Communication",
        "exposed_communication_us": "Communication(Not Overlapped)",
    },
    slow_cores="the Ascend's slow AI CPU",
)
