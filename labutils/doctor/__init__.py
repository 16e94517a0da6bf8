"""Is a card there, and does it work? Decides the mode of every run."""

from dataclasses import dataclass
from pathlib import Path

from labutils import targets
from labutils.doctor.probe import probe
from labutils.doctor.signs import signs
from labutils.errors import BadInput, Unusable, one_of
from labutils.targets import Target

ROOT = Path("/")
"""Where /sys and /dev are looked for."""


@dataclass(frozen=True)
class Decision:
    mode: str
    why: str
    cards: int
    """How many devices answered. Zero in a rehearsal."""


def check_mode(target: Target, mode: object) -> str:
    mode = one_of("mode", mode, targets.MODES)
    if mode == "rehearsal" and not target.stand_in:
        raise BadInput(
            f"Target {target.name} has no rehearsal; only {' and '.join(targets.REHEARSABLE)} do. "
            "Use mode auto or hardware."
        )
    return mode


def decide(target: Target, mode: str, framework: str = "torch") -> Decision:
    """Hardware if the card works, rehearsal if there is no sign of one, else the diagnosis."""
    if check_mode(target, mode) == "rehearsal":
        return Decision("rehearsal", "you asked for it", 0)
    if target.pci_vendor is None:
        return Decision("hardware", "the plain CPU", 1)

    seen = signs(target, ROOT)
    result = probe(target, framework, card_seen=bool(seen))
    if result.cards:
        return Decision("hardware", result.detail, result.cards)
    if not seen and mode == "auto" and target.stand_in:
        return Decision("rehearsal", f"no {target.title} card was found", 0)

    if not seen:
        state = f"There is no sign of any {target.title} card on this machine"
        advice = ""
    elif any(sign in result.detail for sign in target.busy_signs):
        state = f"The {target.title} card is there ({seen[0]}), but it is busy"
        advice = f"Shut down the kernel or job that holds it; `{target.status_tool}` may list it. "
    else:
        state = f"The {target.title} card is there ({seen[0]}), but its software is broken"
        advice = f"Start with `{target.status_tool}`; lesson 01 walks the layers. "
    instead = "mode rehearsal" if target.stand_in else "target cpu"
    raise Unusable(f"{state}: {result.detail}\n{advice}To go on without it, use {instead}.")


def found() -> str | None:
    """The target whose card is in this machine."""
    for target in targets.TARGETS.values():
        # Many laptops have an NVIDIA chip for the display alone, so that one must also work.
        if signs(target, ROOT) and (target.stand_in or probe(target, "torch", True).cards):
            return target.name
    return None
