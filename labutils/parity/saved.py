# TRANSITION
from labutils.parity.reference_file import read, write

__all__ = ["read", "write"]
_SCHEMA: dict[str, object] = {}  # the records are their own schema now
