"""Find the code that is fast on CUDA, and that a card does not run as it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labutils.plan.evidence import locate
from labutils.porting.stored import StoredFinding, StoredPlace
from labutils.system.enums import StrEnum


class FastPath(StrEnum):
    """A value is a key of a vendor's `fast_paths` table, and a title on the page."""

    FLASH_ATTENTION = "Flash attention"
    TRITON = "Triton"
    GRAPHS = "CUDA graphs"
    INDUCTOR = "Inductor (torch.compile)"


@dataclass(frozen=True)
class Replacement:
    text: str
    source: str


_BY_RULE = {
    "flash-attn": FastPath.FLASH_ATTENTION,
    "flash-attention-option": FastPath.FLASH_ATTENTION,
    "attention-backend": FastPath.FLASH_ATTENTION,
    "flex-attention": FastPath.FLASH_ATTENTION,
    "triton": FastPath.TRITON,
    "compile": FastPath.INDUCTOR,
    "compile-option": FastPath.INDUCTOR,
}
_GRAPH_CALL = re.compile(r"(?i)cuda\.?\w*graph")
_GRAPH_MODE = re.compile(r"""reduce-overhead|["'](max-autotune|cudagraphs)["']""")


def _classify(found: StoredFinding) -> Iterator[FastPath]:
    if found.rule in _BY_RULE:
        yield _BY_RULE[found.rule]
    # An earlier release stored no name. A package's name, such as cugraph, does not count.
    is_graph = "graph" in found.name.lower() if found.name else _GRAPH_CALL.search(found.code)
    is_cuda_name = found.rule.startswith(("cuda-call", "cuda-import"))
    if (is_graph and is_cuda_name) or _GRAPH_MODE.search(found.code):
        yield FastPath.GRAPHS


def find_fast_paths(
    findings: Sequence[StoredFinding], compiled: Sequence[StoredPlace]
) -> dict[FastPath, list[StoredPlace]]:
    places: dict[FastPath, list[StoredPlace]] = {path: [] for path in FastPath}
    for found in findings:
        for path in _classify(found):
            places[path].append(locate(found))
    places[FastPath.INDUCTOR] += compiled
    return {path: list(dict.fromkeys(found)) for path, found in places.items() if found}
