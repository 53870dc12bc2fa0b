"""Builds, times and reports our schedules beside those of other schedulers."""
