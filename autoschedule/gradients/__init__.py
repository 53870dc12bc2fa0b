"""Differentiates a pipeline, and writes the result as another pipeline. It needs no PyTorch.

Halide's `propagate_adjoints` refuses a running maximum, reads past the ends of its inputs, and
turns a boundary condition into a scatter of the whole image. So the adjoint is formed here, under
one rule: an adjoint may be read anywhere, and is zero wherever the value was not used.
"""
