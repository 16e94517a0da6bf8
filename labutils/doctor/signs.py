"""Traces of a card that need no vendor software to see."""

from pathlib import Path

from labutils.targets import Target


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="ascii", errors="replace").strip().lower()
    except OSError:
        return ""


def signs(target: Target, root: Path) -> list[str]:
    seen = []
    for slot in sorted(root.glob("sys/bus/pci/devices/*")):
        if _read(slot / "vendor") == target.pci_vendor:
            model = _read(slot / "device")
            # Huawei's network cards and bridges have the same vendor id as its accelerators.
            if not target.pci_devices or model in target.pci_devices:
                seen.append(f"PCI device {str(target.pci_vendor)[2:]}:{model[2:]}")
    if target.device_nodes:
        seen += [f"/{node.relative_to(root)}" for node in sorted(root.glob(target.device_nodes))]
    return seen
