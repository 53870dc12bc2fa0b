"""This code needs only Halide. The package calls it, and each generated module holds a copy.

The copy starts after the file's `import halide as hl`, so that must be its last import.
"""
