"""Common patterns of work that the suite lacks, which widen the cost model's record."""

from benchmarks.patterns import images, numeric

PATTERNS = {build.__name__: build for build in (*images.ALL, *numeric.ALL)}
