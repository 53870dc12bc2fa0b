"""Rewrites change a Func's definitions, but not its values, so that it has a faster schedule.

Each kind of rewrite has two files. Its .py file has `propose`, which says where the rewrite is
worth trying. Its .h file makes the rewrite on the live definition, or declines to.
"""

from autoschedule.rewrite.steps import rewrite

__all__ = ["rewrite"]
