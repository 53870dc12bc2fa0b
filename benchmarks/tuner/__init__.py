"""Compares the tuner's strategies on recorded timings, with no GPU."""
