"""Common patterns of work that the suite lacks, which widen the cost model's record.

Records of timings refer to a pattern by its name, so its name and definition must not change.
"""

from benchmarks.patterns import (
    convnets,
    filters,
    graphics,
    linear_algebra,
    photography,
    resampling,
    signals,
    simulation,
    statistics,
    transformers,
    unseen,
    vision,
)

_MODULES = (
    filters,
    photography,
    resampling,
    vision,
    graphics,
    convnets,
    transformers,
    linear_algebra,
    simulation,
    signals,
    statistics,
    unseen,
)
PATTERNS = {build.__name__: build for module in _MODULES for build in module.ALL}
HELD_OUT = [build.__name__ for build in unseen.ALL]
