"""TRANSITION: delete this module."""

from labutils.porting.spans import NEWLINE

__all__ = ["NEWLINE"]
