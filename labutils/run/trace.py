"""Small summaries of what a process computed, from which two runs can be compared.

They hold no data, weights or environment. A child imports this at start-up, so it needs no package.
"""

from dataclasses import dataclass, field
from typing import Literal

from labutils.targets import Mode

PROJECTIONS = 8


@dataclass(frozen=True)
class Summary:
    """The norm of some tensors, and a few fixed random projections of them.

    Two summaries are about as far apart as their tensors are, and the tensors cannot be recovered.
    """

    norm: float
    projections: list[float]
    """Empty if a number was NaN, which JSON cannot hold."""


@dataclass(frozen=True)
class RandomState:
    """Checksums of the random number generators. Equal ones have drawn the same numbers."""

    host: int
    device: int | None = None
    """None until a number is drawn on a real device. A rehearsal draws from the host's stream."""


@dataclass(frozen=True)
class StepSummary:
    """One step of one optimizer, or one call of a model outside training.

    In a script with no optimizer, each backward pass is a step.
    """

    number: int
    """Of the step, from 1. For a call, that of the step before it."""
    random_state: RandomState
    skipped: int = 0
    """How many steps a gradient scaler had skipped by then."""
    input: Summary | None = None
    mode: Literal["train", "eval"] | None = None
    output: Summary | None = None
    loss: float | None = None
    gradient: Summary | None = None
    settings: dict[str, float] = field(default_factory=dict)
    """The learning rate and the like, as a mean over the weights."""
    update: Summary | None = None
    """The change of the weights since this optimizer's last step."""


@dataclass
class Trace:
    first_weights: Summary | None = None
    first_output: Summary | None = None
    """Of the first call in training. It shows whether two runs round in the very same way."""
    steps: list[StepSummary] = field(default_factory=list)
    calls: list[StepSummary] = field(default_factory=list)
    dtype: Literal["float32", "float16", "bfloat16"] = "float32"
    """The least precise one that the model computed in."""


@dataclass(frozen=True)
class Recording:
    """All that a comparison needs of a run. A report stores it."""

    target: str
    mode: Mode
    traces: list[Trace]
    """Of each process that ran a model, by rank."""
    steps: int
    """The run's whole count. A trace holds only the first ones."""
    ran_to_end: bool
    has_device_generator: bool = False
    """The script made a generator of its own for the device, which `RandomState` cannot see."""

    @property
    def is_on_cpu(self) -> bool:
        """Whether the CPU did the arithmetic, and drew the random numbers."""
        return self.target == "cpu" or self.mode is Mode.REHEARSAL
