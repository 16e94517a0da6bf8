# TRANSITION
from labutils.parity.tf32 import list_tf32_switches as fast_float32

__all__ = ["fast_float32"]
