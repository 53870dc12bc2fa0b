"""Looks for the Plan to which the model gives the lowest cost."""
