"""A schedule's decisions as plain data."""
