"""Searches for schedules by measurement, starting from the cost model's choice.

`board` and what it imports run without Halide, so this file imports nothing.
"""
