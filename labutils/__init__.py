"""Helpers for the Beyond CUDA course. Importing this package never imports torch."""
