"""Implements `autoschedule.compile`, which makes a function on NumPy, CuPy and PyTorch arrays."""
