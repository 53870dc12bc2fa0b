"""Times forward and backward passes of image layers, beside PyTorch."""
