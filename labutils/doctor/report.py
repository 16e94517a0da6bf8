"""A diagnosis and a status table, as plain text for one screen."""

import platform
from collections import Counter
from collections.abc import Iterable

from labutils import targets
from labutils.doctor.layers import CardState, Diagnosis, Fault, Health, LayerResult
from labutils.doctor.status_table import StatusTable
from labutils.system.text import format_count, wrap


def _format_verdict(diagnosis: Diagnosis) -> str:
    if diagnosis.usable:
        return f"usable: {diagnosis.layers[0 if diagnosis.name == 'cpu' else -1].detail}"
    if diagnosis.state is CardState.ABSENT:
        return "absent: no card was found"
    if not diagnosis.failed:
        return "broken"
    if diagnosis.state is CardState.BUSY:
        return "busy: another process uses the card"
    return f"broken at the {diagnosis.failed.name} layer"


def _format_layer(layer: LayerResult, max_lines: int | None = 3) -> list[str]:
    status = layer.status.upper() if layer.status is Health.FAILED else layer.status
    return wrap(f"  {status:8}{layer.name:16}", layer.detail, max_lines)


def _format_stack(diagnosis: Diagnosis, in_full: bool, shown: set[str]) -> list[str]:
    """`shown` holds the details that other stacks have printed, and gains this one's."""
    failed, computation = diagnosis.failed, diagnosis.computation
    is_optional = not in_full and diagnosis.name in targets.REWRITES
    if is_optional and failed and failed.fault is Fault.NOT_INSTALLED:
        return wrap(f"{diagnosis.name:10}", "not installed")  # no fault, for a user of PyTorch
    lines = wrap(f"{diagnosis.name:10}", f"{diagnosis.title}, {_format_verdict(diagnosis)}")
    if in_full:
        for layer in diagnosis.layers:
            lines += _format_layer(layer, None if layer in (failed, computation) else 2)
        doubtful = (Health.WARNING,) if diagnosis.usable else (Health.WARNING, Health.ABSENT)
        failed = failed or next(
            (x for x in diagnosis.layers if x.fix and x.status in doubtful), None
        )
    elif not failed:
        doubt = next((layer for layer in diagnosis.layers if layer.status is Health.WARNING), None)
        if doubt and doubt.detail not in shown:
            lines += _format_layer(doubt)
            shown.add(doubt.detail)
    elif failed.detail not in shown:
        lines += _format_layer(failed, None)
        if computation.status is Health.FAILED and computation.detail not in failed.detail:
            lines += _format_layer(computation)
    if failed and failed.fix and failed.detail not in shown:
        lines += wrap("  Fix: ", failed.fix)
        shown.add(failed.detail)
    return lines


def format_diagnoses(found: Iterable[Diagnosis], heading: str | None = None) -> str:
    """Show every layer of the first stack that has a card, and a verdict for each other one."""
    found = list(found)
    cards = [diagnosis for diagnosis in found if diagnosis.signs and diagnosis.name != "cpu"]
    chosen = found[0] if len(found) == 1 else cards[0] if cards else None
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    lines = [heading or f"labutils doctor: {system}"]
    shown: set[str] = set()
    for diagnosis in sorted(found, key=lambda diagnosis: diagnosis is not chosen):
        lines += _format_stack(diagnosis, diagnosis is chosen, shown)
    if len(found) > 1:
        lines.append("To see every layer of one stack, run: labutils doctor --require NAME")
    return "\n".join(lines)


def format_refusal(target: targets.Target, found: Diagnosis) -> str:
    """Say why a run cannot use the card."""
    if found.state is CardState.ABSENT:
        state = f"There is no sign of any {target.title} card on this machine"
    else:
        trouble = "it is busy" if found.state is CardState.BUSY else "its software is broken"
        state = f"The {target.title} card is there ({found.signs[0]}), but {trouble}"
    lines = [f"{state}: {found.outcome}" if found.outcome else f"{state}."]
    if layer := found.failed:
        evidence = "" if layer.detail in found.computation.detail else f" ({layer.detail})"
        lines.append(f"First failing layer: {layer.name}{evidence}. {layer.fix or ''}".strip())
    instead = "mode rehearsal" if target.stand_in else "target cpu"
    command = f"labutils doctor --require {found.name}"
    return "\n".join(
        [*lines, f"`{command}` shows every layer. To continue without the card, use {instead}."]
    )


def format_status_table(found: StatusTable) -> str:
    chips = len(found.devices)
    count = format_count(found.cards, "card")
    count += f" with {chips} chips" if chips != found.cards else ""
    cuda = f" (up to CUDA {found.cuda})" if found.cuda else ""
    lines = [f"{found.tool or 'Status table'}: {count}, driver {found.driver or 'not shown'}{cuda}"]
    for device in found.devices:
        number = ".".join(str(n) for n in (device.index, device.chip) if n is not None)
        memory = "memory not shown"
        if device.memory_total_mib is not None:
            used = "" if device.memory_used_mib is None else f", {device.memory_used_mib} used"
            memory = f"{device.memory_total_mib} MiB{used}"
        module = "" if device.module_id is None else f", module id {device.module_id}"
        lines.append(f"  {number:>4}  {device.name or 'name not shown'}: {memory}{module}")
    families = Counter(f"{d.name}: {d.family}." for d in found.devices if d.family)
    for note in [*families, *found.notes, *(f"Missing: {what}." for what in found.missing)]:
        lines += wrap("", note)
    return "\n".join(lines)
