"""Probes watch a program from inside its own processes, without a change to its code.

Each process writes its `ProcessRecord` to a folder that the run shares. This file is the request
for probes, which travels in one environment variable. It does not import torch.
"""

import json
import os
from dataclasses import asdict, dataclass
from functools import cache

from labutils.system.enums import StrEnum

VARIABLE = "LABUTILS_PROBES"


class Probe(StrEnum):
    """`record.ProcessRecord` says which fields each one fills. All of them work on a card."""

    STEPS = "steps"
    """Count the optimizers' steps. Every other probe includes this one."""
    VERDICT = "verdict"
    """Seed the run, and record all that a verdict and a comparison need.

    Only a rehearsal also shows the operators.
    """
    REDIRECTED_CALL = "redirected_call"
    ROWS = "rows"
    READS = "reads"
    WRITES = "writes"
    CARD_INDEX = "card_index"
    WEIGHT_SUM = "weight_sum"
    SCALING = "scaling"
    NO_BFLOAT16 = "no_bfloat16"
    """Make `is_bf16_supported` answer False, as an older chip does. It records nothing."""
    FAST_FLOAT32 = "fast_float32"
    SHARDS = "shards"


@dataclass(frozen=True)
class Request:
    records_folder: str
    target: str
    start_folder: str
    script: str
    probes: list[Probe]
    steps: int | None

    def encode(self) -> str:
        return json.dumps(asdict(self))


@cache
def get_request() -> Request:
    """Return what the parent asked this process to record."""
    fields = json.loads(os.environ[VARIABLE])
    return Request(**{**fields, "probes": list(map(Probe, fields["probes"]))})
