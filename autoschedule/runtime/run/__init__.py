"""Calls and times shared libraries. This needs NumPy and a GPU driver, and no Halide."""
