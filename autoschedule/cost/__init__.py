"""Predicts a kernel's time from its loop tree."""
