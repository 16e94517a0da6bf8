"""What a diagnosis consists of."""

from dataclasses import dataclass

from labutils.system.enums import StrEnum


class Layer(StrEnum):
    """From the card to PyTorch."""

    PCI = "PCI device"
    DRIVER = "kernel driver"
    NODES = "device nodes"
    CONTAINER = "container"
    TOOL = "status tool"
    RUNTIME = "runtime"
    BUILD = "torch build"
    PLUGIN = "plugin"
    PAIRING = "version pairing"
    VISIBILITY = "visibility"
    COMPUTATION = "computation"


class Health(StrEnum):
    """A layer's status, the worst first."""

    FAILED = "failed"
    WARNING = "warning"
    UNKNOWN = "unknown"
    ABSENT = "absent"
    OK = "ok"


class Fault(StrEnum):
    """The faults that are treated in a way of their own."""

    NOT_INSTALLED = "not installed"
    CUDA_VARIABLE = "CUDA's variable is set in place of the card's"


class CardState(StrEnum):
    USABLE = "usable"
    ABSENT = "absent"
    BROKEN = "broken"
    BUSY = "busy"


@dataclass(frozen=True)
class LayerResult:
    status: Health
    detail: str
    fix: str | None = None
    fault: Fault | None = None
    name: Layer = Layer.COMPUTATION
    """A check need not give this: the diagnosis sets it."""


@dataclass(frozen=True)
class Diagnosis:
    name: str
    title: str
    state: CardState
    layers: list[LayerResult]
    cards: int
    """How many devices answered."""
    signs: list[str]
    outcome: str | None
    """What the computation gave, or what is missing for it. None if there is no card to try."""

    @property
    def usable(self) -> bool:
        return self.state is CardState.USABLE

    @property
    def computation(self) -> LayerResult:
        return self.layers[-1]

    @property
    def failed(self) -> LayerResult | None:
        """The first layer that failed. The later ones may fail only because of it."""
        return next((layer for layer in self.layers if layer.status is Health.FAILED), None)

    @property
    def stops_at(self) -> LayerResult | None:
        """The layer to repair first. None if every layer works."""
        return self.layers[0] if self.state is CardState.ABSENT else self.failed
