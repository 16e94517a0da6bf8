"""TRANSITION: labutils.run.losses, for tests/parity/test_compare.py."""
