"""The shapes of the vendors' tables that a rehearsal reads, and the kinds that they name.

They are read at a child's start-up, so a test validates them, and the child does not.
"""

from typing import TypedDict

from labutils.system.enums import StrEnum

ANY_NAME = "*"
"""In api.json, it marks a compiled or closed module, whose names we cannot know."""


class SupportStatus(StrEnum):
    KERNEL = "kernel"
    COMPOSITE = "composite"
    FALLBACK = "fallback"
    DISPUTED = "disputed"
    UNDOCUMENTED = "undocumented"
    REFUSED = "refused"
    UNKNOWN = "unknown"


class FindingKind(StrEnum):
    """docs/rehearsal.md explains each kind. The values appear in reports."""

    CHANGING_SHAPES = "changing-shapes"
    CHILD_FAILED = "child-failed"
    CPU_FALLBACK = "cpu-fallback"
    CPU_TRAINING = "cpu-training"
    CPU_WORK = "cpu-work"
    CUDA_CALL = "cuda-call"
    DEVICE_UNUSED = "device-unused"
    FLOAT64 = "float64"
    GRAD_SCALER = "grad-scaler"
    HOST_SYNC = "host-sync"
    INT64_CUT = "int64-cut"
    NOT_FINITE = "not-finite"
    OTHER_FORMULA = "other-formula"
    STALE_GRADIENTS = "stale-gradients"
    SWALLOWED_ERROR = "swallowed-error"
    TRITON_KERNEL = "triton-kernel"
    UNSUPPORTED = "unsupported"


class _PublishedFacts(TypedDict):
    format: int
    release: str
    source: str


class ApiFacts(_PublishedFacts):
    """api.json: the plugin's real names."""

    names: dict[str, str]
    """For each module, its names, split by spaces."""
    added_to_torch: dict[str, str]
    """For some of PyTorch's modules and classes, the names that importing the plugin adds."""
    parameters: dict[str, str]
    """For the functions, classes and methods of the modules that we model."""


class OperatorFacts(_PublishedFacts):
    """operators.json, which tools/operator_tables.py writes."""

    torch: str
    operators: dict[str, dict[str, str]]
    """For each overload of each operator: "kernel", "composite", or the one that falls back."""
    dtypes: dict[str, str]
    ranks: dict[str, int]


class _Ruling(TypedDict):
    status: SupportStatus
    says: str


class DtypeRule(_Ruling):
    dtypes: str


class LimitRule(_Ruling, total=False):
    """A rule for the calls that meet all of its conditions. Lists are split by spaces."""

    operators: str
    except_for: str
    dtypes: str
    rank_over: int
    when: str
    """A key of `Card.conditions`."""
    source: str
    kind: FindingKind
    error: str
    silent: bool


class DisputedOperators(TypedDict):
    operators: str
    says: str


class NoFallbackSwitch(TypedDict):
    env: dict[str, str]
    error: str


class UnsupportedFacts(TypedDict):
    """unsupported.yaml: what only the vendor's code or a user's report shows."""

    plugin: str
    source: str
    layers: str
    names: dict[str, list[str]]
    no_fallback: NoFallbackSwitch
    also_present: str
    whole: str
    disputed: list[DisputedOperators]
    other_dtypes: DtypeRule
    limits: list[LimitRule]
