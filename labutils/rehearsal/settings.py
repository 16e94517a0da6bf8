"""The environment variables that make a process rehearse."""

from labutils.errors import Unusable

OLDEST_TORCH = (2, 10)
TARGET = "LABUTILS_REHEARSAL"
CARDS = "LABUTILS_REHEARSAL_CARDS"
GROWS = "LABUTILS_REHEARSAL_GROWS"
"""Set where nobody chose the number of cards: each rank or spawned process then gets one."""
MEMORY = "LABUTILS_REHEARSAL_MEMORY"
"""Each card's memory in GiB, where it is not that of the chip which the stand-in plays."""
LOCKS = "LABUTILS_REHEARSAL_LOCKS"


def require_torch(version: str | None = None) -> None:
    """Refuse a torch that lacks the hook which the device is built on."""
    if version is None:
        from importlib import metadata

        try:
            version = metadata.version("torch")
        except metadata.PackageNotFoundError:
            raise Unusable("A rehearsal needs PyTorch, and none is installed.") from None
    if tuple(int(part) for part in version.split(".")[:2]) < OLDEST_TORCH:
        raise Unusable(
            f"A rehearsal needs torch {'.'.join(map(str, OLDEST_TORCH))} or newer, and this is "
            f"{version}. If a vendor's software needs this version, keep it for hardware mode, "
            "and rehearse in another environment."
        )
