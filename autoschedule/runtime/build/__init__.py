"""Compiles pipelines to shared libraries. This needs Halide, and no GPU."""
