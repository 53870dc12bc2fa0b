"""Builds the loop tree that a Plan describes, and verifies it."""
