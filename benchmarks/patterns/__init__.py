"""Common patterns of work that the suite lacks, which widen the cost model's record."""

from benchmarks.patterns import images, numeric, tensors, vision

PATTERNS = {
    build.__name__: build for module in (images, numeric, vision, tensors) for build in module.ALL
}
