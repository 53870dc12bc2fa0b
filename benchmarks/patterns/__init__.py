"""Common patterns of work that the suite lacks, which widen the cost model's record."""

from benchmarks.patterns import (
    assorted,
    everyday,
    images,
    mixed,
    numeric,
    sundry,
    tensors,
    unseen,
    various,
    vision,
)

_MODULES = (images, numeric, vision, tensors, everyday, assorted, mixed, sundry, various, unseen)
PATTERNS = {build.__name__: build for module in _MODULES for build in module.ALL}
HELD_OUT = [build.__name__ for build in unseen.ALL]
