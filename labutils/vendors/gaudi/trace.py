"""Gaudi's events in PyTorch's trace. docs/profile.md gives the sources."""

import re

from labutils.profiling.dialects import COLLECTIVE, OPERATORS, Dialect, Kind, Lane

_PROCESS = re.compile(r"\bHPU\b")


def _classify_engine(lane: Lane, name: str) -> Kind:
    if "NIC" in lane.thread or COLLECTIVE.search(name):
        return Kind.COLLECTIVE
    if lane.category == "kernel" or name == "DmaTranspose" or re.search("MME|TPC", lane.thread):
        return Kind.COMPUTE
    if "DMA" in lane.thread or "mem" in lane.category:
        return Kind.COPY
    return Kind.UNKNOWN


def _owns(lane: Lane) -> bool:
    return bool(_PROCESS.search(lane.process)) or lane.category == "hpu_op"


def _classify(lane: Lane, name: str) -> Kind | None:
    if lane.category in OPERATORS or not _owns(lane):
        return None
    if _PROCESS.search(lane.process) or re.search(r"MME|TPC|NIC|DMA", lane.thread):
        return _classify_engine(lane, name)
    return Kind.RUNTIME


DIALECT = Dialect(
    _owns, _classify, note="The Gaudi reader follows Intel's source, and has met no real trace."
)
