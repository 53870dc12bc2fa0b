"""Measures what a call of a compiled function costs: python -m benchmarks.calls --help."""
