"""Scans and runs as one page, for whoever decides on a move. See docs/plan.md."""
