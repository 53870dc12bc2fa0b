"""The names of the table's columns."""

from autoschedule.runtime.build import jobs

OURS = "ours"
ANY_DEVICE = "any-device"  # ours, with device=None
SINGLE_LEVEL = "single-level"
HAND = jobs.HAND  # a generator's own schedule
STOCK = ("Mullapudi2016", "Li2018", "Anderson2021")
CUPY = "CuPy"
PYTORCH = "PyTorch"
COPY = "copy"

ALL_OURS = (OURS, ANY_DEVICE, SINGLE_LEVEL)
ALL = (*ALL_OURS, HAND, *STOCK, CUPY, PYTORCH, COPY)
