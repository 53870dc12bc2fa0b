"""Records the times of many Plans on a GPU, and fits the cost model to them."""
