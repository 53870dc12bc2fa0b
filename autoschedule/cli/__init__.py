"""Implements the `autoschedule` command, with a file for each subcommand."""
