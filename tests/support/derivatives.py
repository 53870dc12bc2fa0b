"""Runs derived passes on the CPU with no schedule, which is far quicker than compiling them."""
