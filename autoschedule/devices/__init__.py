"""Describes what a GPU allows and how fast it is."""
